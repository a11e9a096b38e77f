//! A toy agent runtime: a lead hands out a swarm of reviews, and the workers write at once.
//!
//! `cargo run --example swarm -- DIR` keeps the store, for `kinlog --data-dir DIR list-sessions`.

use std::error::Error;
use std::path::PathBuf;
use std::thread;

use kinlog::{
    Block, Group, Lifecycle, Role, SessionId, SessionStarted, SpawnedBy, Store, SubagentParent,
    Time, Turn, Usage,
};

const FILES: [&str; 4] = ["cart.rs", "checkout.rs", "prices.rs", "stock.rs"];

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let store =
        Store::open(std::env::args_os().nth(1).map_or(scratch.path().into(), PathBuf::from))?;
    let lead = SessionId::new(format!("lead-{}", Time::now().microseconds()))?;
    store.start_session(&lead, SessionStarted::at(Time::now()).in_project("/home/dev/shop"))?;
    store.append_turn(
        &lead,
        Turn::text("t1".parse()?, Role::User, Time::now(), "Review the shop."),
    )?;

    let mut dispatch = answer("t2", "I will split this up.", 40)?;
    let (id, input) = (Some("call-1".parse()?), serde_json::json!({ "files": FILES }).to_string());
    dispatch.blocks.push(Block::ToolCall { id: id.clone(), name: "swarm".into(), input });
    let step = SpawnedBy { run_id: None, turn_id: Some(dispatch.id.clone()), tool_call_id: id };
    store.append_turn(&lead, dispatch)?;

    // Appends that arrive together share one sync of the disk.
    thread::scope(|scope| {
        let workers = FILES.map(|file| scope.spawn(|| review(&store, &lead, step.clone(), file)));
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;
    store.append_turn(&lead, answer("t3", "All four files are fine.", 12)?)?;

    // The lead recorded none of its workers. The tree comes from what each of them said.
    for node in store.tree(&lead, None)? {
        let (indent, title) = ("  ".repeat(node.depth), node.session.title.unwrap_or_default());
        println!("{indent}{title}: {} tokens", node.session.tree.usage().total());
    }
    Ok(())
}

fn review(store: &Store, lead: &SessionId, step: SpawnedBy, file: &str) -> kinlog::Result<()> {
    let worker = SessionId::new(format!("review-{file}-of-{lead}"))?;
    let relation = SubagentParent {
        spawned_by: Some(step),
        group: Some(Group::Swarm { swarm_id: "reviews".into(), item_id: file.into() }),
        lifecycle: Some(Lifecycle::Foreground),
        ..SubagentParent::new(lead.clone())
    };
    store.spawn(
        &worker,
        SessionStarted::at(Time::now()).titled(format!("Review {file}")),
        relation,
    )?;
    store.append_turn(&worker, answer("t1", "No faults found.", 250)?)
}

/// Stands in for a model.
fn answer(id: &str, text: &str, output_tokens: u64) -> kinlog::Result<Turn> {
    let usage = Usage { input_tokens: 1000, output_tokens, ..Usage::default() };
    Ok(Turn::text(id.parse()?, Role::Assistant, Time::now(), text).costing("toy-1", usage))
}
