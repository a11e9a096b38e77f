//! Random operations through the public interface, beside a naive model.

use std::fs;
use std::path::Path;

use kinlog::{
    Block, Control, Error, Event, Fact, Filter, Group, Lifecycle, Origin, OriginKind, Page, Role,
    Scope, SessionId, SessionStarted, SpawnedBy, Store, SubagentParent, Turn, Usage,
};
use proptest::prelude::*;

use super::model::Model;
use super::{assert_sound, logged, second};
use crate::support::{id, seeded};

/// Few enough that operations often collide.
const SESSIONS: usize = 8;

#[derive(Debug, Clone)]
enum Operation {
    Append(Vec<Event>),
    /// Goes on with the other of two handles, each of which has its own locks and memory.
    SwitchHandle,
    Reopen,
    Rebuild,
    DeleteDerived,
    Vacuum,
}

fn session() -> impl Strategy<Value = SessionId> + Clone {
    (0..SESSIONS).prop_map(|number| id(&format!("s{number}")))
}

/// Nearly always the same for one session, so that most repeats are retries.
fn start_of(session: &SessionId, is_altered: bool) -> Event {
    let number = i64::from(session.as_bytes()[1]);
    let start = SessionStarted::at(second(number % 3 + i64::from(is_altered)));
    Event::new(session, start.in_project(format!("/work/{}", number % 2)))
}

fn relation() -> impl Strategy<Value = Fact> {
    (session(), prop::bool::weighted(0.3)).prop_map(|(parent, is_full)| {
        let mut relation = SubagentParent::new(parent);
        if is_full {
            relation.spawned_by =
                Some(SpawnedBy { tool_call_id: "c1".parse().ok(), ..Default::default() });
            relation.group = Some(Group::Swarm { swarm_id: "w".into(), item_id: "1".into() });
            relation.lifecycle = Some(Lifecycle::Background);
        }
        relation.into()
    })
}

fn origin() -> impl Strategy<Value = Fact> {
    let kinds = prop::sample::select(&[OriginKind::Branch, OriginKind::Revision][..]);
    (kinds, session())
        .prop_map(|(kind, from)| Origin::new(kind, from).at_turn("t0".parse().unwrap()).into())
}

fn turn() -> impl Strategy<Value = Fact> {
    (0..6_u64, prop::bool::weighted(0.15)).prop_map(|(number, is_altered)| {
        // Some lie before their session's start, and so move it in the listings.
        let (turn_id, at) =
            (format!("t{number}").parse().unwrap(), second(number as i64 * 700 - 1000));
        let mut turn = Turn::text(turn_id, Role::Assistant, at, "Looking.");
        if is_altered {
            turn.blocks.push(Block::ToolResult { call: None, text: "No.".into(), is_error: true });
        }
        turn.costing("m", Usage { output_tokens: 1 << number, ..Usage::default() }).into()
    })
}

fn operation() -> impl Strategy<Value = Operation> {
    let link = || prop_oneof![5 => relation(), 1 => origin()];
    let spawn = (session(), link())
        .prop_map(|(id, link)| vec![start_of(&id, false), Event::new(&id, link)]);
    let step = prop_oneof![
        3 => (session(), prop::bool::weighted(0.1)).prop_map(|(id, is_altered)| vec![start_of(&id, is_altered)]),
        3 => spawn.clone(),
        2 => (session(), link()).prop_map(|(id, link)| vec![Event::new(&id, link)]),
        6 => (session(), turn()).prop_map(|(id, turn)| vec![Event::new(&id, turn)]),
    ];
    prop_oneof![
        16 => step.clone().prop_map(Operation::Append),
        6 => prop::collection::vec(step, 0..4).prop_map(|steps| Operation::Append(steps.concat())),
        4 => prop::collection::vec(spawn, 2..5).prop_map(|spawns| Operation::Append(spawns.concat())),
        3 => Just(Operation::SwitchHandle),
        2 => Just(Operation::Reopen),
        1 => Just(Operation::Rebuild),
        1 => prop_oneof![Just(Operation::DeleteDerived), Just(Operation::Vacuum)],
    ]
}

/// Through the method that is made for such a batch, if there is one.
fn append(store: &Store, batch: &[Event]) -> kinlog::Result<()> {
    let Some(id) = batch
        .first()
        .map(|first| &first.session)
        .filter(|id| batch.iter().all(|event| event.session == **id))
    else {
        return store.append(batch.to_vec()).map(drop);
    };
    match batch.iter().map(|event| event.fact.clone()).collect::<Vec<_>>().as_slice() {
        [Fact::Turn(turn)] => store.append_turn(id, turn.clone()),
        [Fact::SessionStarted(start)] => store.start_session(id, start.clone()),
        [Fact::SessionStarted(start), Fact::SubagentParent(relation)] => {
            store.spawn(id, start.clone(), (**relation).clone())
        }
        [Fact::SessionStarted(start), Fact::Origin(Origin { kind, from, turn_id, .. })] => {
            match kind {
                OriginKind::Branch => store.branch(id, start.clone(), from, turn_id.clone()),
                OriginKind::Revision => {
                    store.revise(id, start.clone(), from, turn_id.clone().unwrap())
                }
            }
        }
        _ => store.append(batch.to_vec()).map(drop),
    }
}

fn compare_session(store: &Store, model: &Model, id: &SessionId) {
    let session = store.session(id).unwrap();
    let (ancestors, descendants) = (model.ancestors(id), model.descendants(id));
    let children = model.listed(&Scope::ChildrenOf(id.clone()));
    assert_eq!(store.ancestors(id).unwrap(), ancestors);
    assert_eq!(store.descendants(id).unwrap(), descendants);
    assert_eq!(store.children(id).unwrap(), children);
    assert_eq!(session.subagent_count, children.len() as u64);
    assert_eq!(session.descendant_count, descendants.len() as u64);
    let tree = store.tree(id, None).unwrap();
    assert!(tree.iter().map(|node| &node.session.id).eq([id].into_iter().chain(&descendants)));

    let (root, relation) = (ancestors.last().unwrap_or(id), model.relation(id));
    assert_eq!((&session.root, session.project), (root, model.start(root).unwrap().project));
    assert_eq!(session.parent_missing, relation.is_some() && ancestors.is_empty());
    let shown = session.parent.map(|parent| SubagentParent {
        parent,
        spawned_by: session.spawned_by,
        group: session.group,
        lifecycle: session.lifecycle,
        inherits_context: session.inherits_context,
    });
    assert_eq!((shown, session.origin), (relation, model.origin(id)));

    let turns = model.turns(id);
    assert_eq!(store.turns(id, Page::ALL).unwrap().items, turns);
    let page = store.turns(id, Page { offset: 1, limit: 2 }).unwrap();
    assert!(page.items.iter().eq(turns.iter().skip(1).take(2)));
    assert_eq!(
        (page.total, session.has_error),
        (turns.len() as u64, turns.iter().any(Turn::has_error))
    );
    assert_eq!(Some(session.ended_at), model.times(id).into_iter().max());
    let below: u64 = descendants.iter().map(|id| model.output_tokens(id)).sum();
    assert_eq!(session.own.usage().output_tokens, model.output_tokens(id));
    assert_eq!(
        store.tree_usage(id).unwrap().usage().output_tokens,
        model.output_tokens(id) + below
    );
}

fn compare_listing(store: &Store, model: &Model, scope: &Scope) {
    let mut in_project = Filter::default();
    in_project.project = Some("WORK/1".into());
    for filter in [Filter::default(), in_project] {
        let mut expected = model.listed(scope);
        expected.reverse();
        expected.retain(|id| {
            let project = model.start(model.ancestors(id).last().unwrap_or(id)).unwrap().project;
            filter.project.is_none() || project.as_deref() == Some("/work/1")
        });
        let page = store.sessions(scope, &filter, Page { offset: 1, limit: 2 }).unwrap();
        assert_eq!(page.total, expected.len() as u64);
        assert!(page.items.iter().map(|session| &session.id).eq(expected.iter().skip(1).take(2)));

        let mut walked = store.sessions(scope, &filter, Page::first(1)).unwrap().items;
        for _ in 0..expected.len().div_ceil(3) {
            walked.extend(store.sessions_after(scope, &filter, walked.last().unwrap(), 3).unwrap());
        }
        assert_eq!(walked.into_iter().map(|session| session.id).collect::<Vec<_>>(), expected);
    }
}

fn compare(store: &Store, model: &Model) {
    for id in (0..SESSIONS).map(|number| id(&format!("s{number}"))) {
        if model.start(&id).is_some() {
            compare_session(store, model, &id);
            compare_listing(store, model, &Scope::ChildrenOf(id));
        } else {
            assert!(matches!(store.children(&id), Err(Error::UnknownSession(_))));
        }
    }
    compare_listing(store, model, &Scope::TopLevel);
    compare_listing(store, model, &Scope::All);
}

fn run(dir: &Path, operations: Vec<(Operation, bool)>) {
    let open = || Store::open(dir).unwrap();
    let (mut store, mut other, mut model) = (open(), open(), Model::default());
    for (operation, is_compared) in operations {
        match operation {
            Operation::Append(batch) => {
                let outcome =
                    append(&store, &batch).map_err(|error| super::refusal::<()>(Err(error)));
                assert_eq!(outcome, model.append(&batch).map(drop));
            }
            Operation::SwitchHandle => std::mem::swap(&mut store, &mut other),
            Operation::Reopen => {
                drop(store);
                store = open();
            }
            Operation::Rebuild => store.rebuild().unwrap(),
            Operation::DeleteDerived => drop(fs::remove_dir_all(dir.join("derived"))),
            Operation::Vacuum => drop(store.vacuum(&Control::default()).unwrap()),
        }
        if is_compared {
            compare(&store, &model);
        }
    }
    assert_eq!(logged(&store), model.events);
    assert_eq!(store.append(model.events.clone()).unwrap(), 0);
    for store in [store, other] {
        compare(&store, &model);
        assert_sound(&store);
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    /// Queries come at random, because what a query settles differs with how much came before it.
    #[test]
    fn the_store_does_as_a_list_of_events_would(
        operations in prop::collection::vec((operation(), prop::bool::weighted(0.2)), 1..60),
    ) {
        run(tempfile::tempdir().unwrap().path(), operations);
    }
}
