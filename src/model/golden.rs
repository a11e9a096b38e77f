//! Pins the bytes of every stored type. postcard writes neither names nor types, so it would read
//! old bytes as a changed type without a word.
//!
//! Within a sample, fields of one type differ in value, so that swapping two changes the bytes.
//! A new variant gets a new sample here. A line of the snapshot that changes is a new format.

use std::fmt::Write;

use super::stored::Stored;
use super::*;

fn id<T: std::str::FromStr<Err = Refusal>>(text: &str) -> T {
    text.parse().unwrap()
}

fn time(seconds: i64) -> Time {
    Time::from_microseconds(1_800_000_000_000_000 + seconds * 1_000_000).unwrap()
}

fn usage() -> Usage {
    Usage {
        input_tokens: 1,
        output_tokens: 2,
        cache_write_tokens: 300,
        cache_read_tokens: 4,
        cache_write_1h_tokens: 5,
    }
}

fn turns() -> Vec<Fact> {
    let blocks = vec![
        Block::Text("a".into()),
        Block::Thinking("b".into()),
        Block::ToolCall { id: Some(id("c")), name: "d".into(), input: "e".into() },
        Block::ToolResult { call: Some(id("f")), text: "g".into(), is_error: true },
        Block::Media("h".into()),
    ];
    let full =
        Turn { blocks, ..Turn::text(id("t"), Role::User, time(1), "").costing("m", usage()) };
    let others = [Role::Assistant, Role::Tool, Role::System]
        .map(|role| Turn::text(id("t"), role, time(1), "a"));
    let imported = ImportedTurn {
        id: id("t"),
        role: Role::Tool,
        at: Some(time(1)),
        record: Span { offset: 300, len: 4 },
        part: 5,
        revision: 6,
        is_error: true,
        overflow: Some("o".into()),
    };
    [full].into_iter().chain(others).map(Fact::from).chain([imported.into()]).collect()
}

fn lineage() -> Vec<Fact> {
    let spawned_by =
        SpawnedBy { run_id: Some(id("r")), turn_id: Some(id("t")), tool_call_id: Some(id("c")) };
    let groups = [
        (Group::Swarm { swarm_id: "s".into(), item_id: "i".into() }, Some(Lifecycle::Foreground)),
        (
            Group::Graph { graph_id: "g".into(), work_id: "w".into(), operator_id: "o".into() },
            Some(Lifecycle::Background),
        ),
        (Group::Workflow { run_id: id("r") }, None),
    ];
    let parents = groups.map(|(group, lifecycle)| SubagentParent {
        parent: id("p"),
        spawned_by: Some(spawned_by.clone()),
        group: Some(group),
        lifecycle,
        inherits_context: true,
    });
    let origins = [OriginKind::Branch, OriginKind::Revision].map(|kind| Origin {
        kind,
        from: id("f"),
        turn_id: Some(id("t")),
    });
    parents.map(Fact::from).into_iter().chain(origins.map(Fact::from)).collect()
}

fn claims() -> Vec<Fact> {
    use TitleKind::*;
    let titles = [Fallback, Prompt, Summary, Generated, Custom]
        .map(|kind| Attribute::Title(kind, "a".into()));
    let cues = [Cue::Call(id("c")), Cue::Run(id("r")), Cue::prompt("p"), Cue::Turn(id("t"))];
    let others = [
        Attribute::GitBranch("a".into()),
        Attribute::AgentType("a".into()),
        Attribute::Helper(Helper::Warmup),
        Attribute::Helper(Helper::Compaction),
        Attribute::Origin(Origin { kind: OriginKind::Branch, from: id("f"), turn_id: None }),
        Attribute::Continues(id("t")),
        Attribute::SummaryOf(id("t"), "a".into()),
        Attribute::Project("a".into()),
        Attribute::Contested,
    ];
    let all = titles.into_iter().chain(cues.map(Attribute::DispatchedBy)).chain(others);
    all.map(|what| Claim { at: Some(time(1)), offset: 300, what }.into()).collect()
}

fn other_facts() -> Vec<Fact> {
    let response = Response {
        key: "k".into(),
        model: Some("m".into()),
        at: Some(time(1)),
        usage: usage(),
        unfinished: true,
        inherited: false,
        requested_by: Some(id("s")),
    };
    let landmark = Landmark {
        cue: Cue::Run(id("r")),
        family: Some(id("f")),
        at: Some(time(1)),
        turn_id: Some(id("t")),
        call_id: Some(id("c")),
        inherited: true,
        task: Task { agent_type: Some("a".into()), description: Some("d".into()) },
    };
    vec![
        SessionStarted::at(time(1)).in_project("p").titled("t").into(),
        response.into(),
        landmark.into(),
    ]
}

fn entries() -> Vec<Entry> {
    use ProblemKind::*;
    let (file, span) = (GenerationId::new("source", "stream", 1), Span { offset: 300, len: 4 });
    let import = Some(Import { generation: file, adapter_version: 300 });
    let progress = CaptureProgress {
        captured: Fingerprint { len: 300, head: [1; 8], chain: [2; 32], digest: [3; 12] },
        parsed: 4,
        lines: 5,
        skipping: true,
        owner: Some(id("s")),
        adapter_version: 6,
        adapter_state: vec![7, 200],
    };
    let file_seen = FileSeen {
        machine: "m".into(),
        path: "p".into(),
        home_path: "h".into(),
        stamp: FileStamp { size: 300, modified_ns: 2, change: ChangeToken(-3), inode: 4 },
        len: 7,
        at: time(1),
    };
    let mut entries = vec![
        Entry::Events(EventGroup {
            session: id("s"),
            import,
            facts: vec![SessionStarted::default().into()],
        }),
        Entry::Generation(Generation {
            id: file,
            source: "source".into(),
            stream: "stream".into(),
        }),
        Entry::Blob([1; 32], 300),
        Entry::Progress(file, progress),
        Entry::FileSeen(file, file_seen),
        Entry::Tombstone(Tombstone {
            is_lifted: true,
            ..Tombstone::new(Trace::session("s"), time(1))
        }),
    ];
    let pieces = [Piece::Here, Piece::Blob([1; 32]), Piece::Shared(GenerationId([2; 12]))];
    entries.extend(pieces.map(|piece| Entry::Evidence(file, span, piece)));
    let problem =
        |kind| Entry::Problem(file, Problem { offset: 300, line: 9, kind, detail: "d".into() });
    entries.extend([Damaged, Unknown, TooLong, Unfinished, Lineage].map(problem));
    entries
}

/// The variants that format 2 adds.
fn later_entries() -> Vec<Entry> {
    let (file, path) = (GenerationId::new("source", "stream", 1), PathKey::new("m", "p"));
    let traces = [
        Trace::session("s"),
        Trace::Cue(Cue::SideFile("n".into()).key(Some(&id("f")))),
        Trace::file("source", "h"),
        Trace::folder("source", "f"),
    ];
    let mut tombstone = Tombstone::new(traces[0], time(1));
    tombstone.traces.extend(&traces[1..]);
    let skip = Skip {
        path,
        stamp: FileStamp { size: 300, modified_ns: 2, change: ChangeToken(-3), inode: 4 },
        reasons: vec![Reason::Forgotten(tombstone.id), Reason::Excluded([5; 8])],
        traces: traces.into(),
    };
    let side_file = Attribute::DispatchedBy(Cue::SideFile("n".into()));
    let facts = vec![Claim { at: None, offset: 0, what: side_file }.into()];
    vec![
        tombstone.into(),
        Entry::Skip(skip),
        Entry::Unverified(file, path),
        Entry::Events(EventGroup { session: id("s"), import: None, facts }),
        Entry::Evidence(
            file,
            Span { offset: 5, len: 300 },
            Piece::Copied(GenerationId([2; 12]), 7),
        ),
    ]
}

/// So that [`listing`] takes entries too. They are private, and need no mirror.
impl Stored for Entry {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde::Serialize::serialize(self, serializer)
    }

    fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde::Deserialize::deserialize(deserializer)
    }
}

/// A line for each sample: its variant, and its bytes.
fn listing<T>(samples: &[T]) -> String
where
    T: Stored + PartialEq + std::fmt::Debug,
{
    let mut text = String::new();
    for sample in samples {
        let bytes = codec::encode(&AsStored(sample)).unwrap();
        assert_eq!(&codec::decode::<AsStored<T>>(&bytes).unwrap().0, sample);
        write!(text, "{} ", format!("{sample:?}").split('(').next().unwrap()).unwrap();
        for byte in bytes {
            write!(text, "{byte:02x}").unwrap();
        }
        text.push('\n');
    }
    text
}

#[test]
fn stored_types_keep_their_bytes() {
    let facts = [turns(), lineage(), claims(), other_facts()].concat();
    insta::assert_snapshot!(listing(&facts) + &listing(&entries()) + &listing(&later_entries()));
}

/// A merge writes a digest of these bytes into the ids of the turns that it renames.
#[test]
fn a_turn_alone_has_the_bytes_of_its_fact_without_the_tag() {
    let fact = &turns()[0];
    let Fact::Turn(turn) = fact else { panic!("{fact:?}") };
    assert_eq!(
        codec::encode(&AsStored(turn)).unwrap(),
        codec::encode(&AsStored(fact)).unwrap()[1..]
    );
}

#[test]
fn tagged_forms_keep_their_bytes() {
    use super::tagged::Owner;
    let content = Tagged::new(300, &[7, 200]);
    let turn = Turn {
        usage: Some(usage()),
        unknown_fields: vec![content.clone()],
        ..Turn::text(id("t"), Role::User, time(1), "a")
    };
    let facts = [Fact::Unknown(content.clone()), turn.into()];
    let owners = [Owner::Store, Owner::Generation(GenerationId([2; 12])), Owner::Session(id("s"))];
    let entries =
        owners.map(|owner| Entry::Unknown(UnknownEntry { owner, content: content.clone() }));
    insta::assert_snapshot!(listing(&facts) + &listing(&entries), @r"
    Unknown 08ac020207c8
    Turn 010174008089be8ae5c5b206010001610002010102ac02040501ac020207c8
    Unknown 0b00ac020207c8
    Unknown 0b01020202020202020202020202ac020207c8
    Unknown 0b020173ac020207c8
    ");
}
