//! A store of each format, which every later release must open.
//!
//! To write the newest again: `KINLOG_WRITE_GOLDEN=1 cargo test --test it golden`. Once a format has been
//! released, its store stays as it is, and a new format gets another beside it.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use kinlog::{Control, Page, SessionStarted, Store, SyncOptions, Usage};
use serde_json::json;

use super::{flip, segments, write_files};
use crate::rewrite::{Contents, assert_sound, forget, say, turn};
use crate::support::{Scratch, files_in, fixture, id, tokens};
use crate::sync::transcript::{Agent, OTHER, ROOT, Transcript};

/// What a store holds, in terms that no later release has a reason to change.
fn describe(store: &Store) -> String {
    let (mut text, contents) = (String::new(), Contents::of(store));
    let hash = |bytes: &[u8]| blake3::hash(bytes).to_string()[..16].to_owned();
    for (session, turns) in contents.sessions {
        let origin = session.origin.map(|origin| origin.from);
        let (id, parent, own) = (session.id, session.parent, tokens(&session.own));
        writeln!(text, "session {id}, parent {parent:?}, origin {origin:?}, tokens {own:?}")
            .unwrap();
        for turn in turns {
            let said: String = turn.blocks.iter().map(|block| block.text()).collect();
            writeln!(
                text,
                "  turn {} {} {} {}",
                turn.id,
                turn.role,
                turn.at,
                hash(said.as_bytes())
            )
            .unwrap();
        }
    }
    for (file, bytes) in contents.files {
        writeln!(text, "file {}, {} bytes, {}", file.home_path, bytes.len(), hash(&bytes)).unwrap();
    }
    let (problems, tombstones) = (store.problems(Page::ALL).unwrap(), store.tombstones().unwrap());
    writeln!(text, "problems {}, tombstones {}", problems.total, tombstones.len()).unwrap();
    text
}

/// It has every kind of entry that this release writes and of piece, and frames both packed and plain.
fn write_golden(to: &Path) {
    let home = Agent::new();
    let store = &home.scratch.store;
    let mut options = SyncOptions::new([home.home()]);
    options.machine = "golden".into();
    let sync = |_: &Agent| drop(store.sync(&options, &Control::default()).unwrap());
    sync(home.write(&format!("{OTHER}.jsonl"), Transcript::of(OTHER).user("Forget this.").text()));
    forget(store, &id(OTHER));

    let source =
        json!({"type": "base64", "media_type": "image/png", "data": "iVBORw0K".repeat(2500)});
    let main = Transcript::of(ROOT)
        .user(json!([{"type": "text", "text": "See."}, {"type": "image", "source": source}]))
        .calls("Agent", "call", json!({"prompt": "Look."}));
    sync(
        home.write_main(main.clone().says("One way.", 7).text() + "not json\n")
            .write_sub(
                "agent-a.jsonl",
                Transcript::of_agent("a").user("Look.").says("Seen.", 3).text(),
            )
            .write_sub("agent-a.meta.json", json!({"agentType": "Explore", "toolUseId": "call"})),
    );
    sync(
        home.write_main(
            main.says("Another way.", 9)
                .with(json!({"uuid": "other", "timestamp": "2026-10-01T00:00:00Z"}))
                .text(),
        ),
    );

    // A long file that grows is left unverified, and one that gains a first line is copied.
    let long = Transcript::of_agent("b").user("Count. ".repeat(40_000));
    sync(home.write_sub("agent-b.jsonl", long.text()));
    let grown = long.says("Counted.", 2).text();
    sync(home.write_sub("agent-b.jsonl", &grown));
    sync(home.write_sub("agent-b.jsonl", format!("\n{grown}")));

    say(store, "lead", None, "Hello.");
    say(store, "scout", Some("lead"), "Here.");
    store.branch(&id("fork"), SessionStarted::default(), &id("lead"), None).unwrap();
    let usage = Usage { input_tokens: 5, output_tokens: 7, ..Usage::default() };
    store.append_turn(&id("fork"), turn("t", "Again.").costing("model", usage)).unwrap();

    // Closing the store takes the padding off its log.
    let (contents, dir) = (describe(store), store.dir().to_owned());
    let Scratch { store, folder: _folder } = home.scratch;
    drop(store);
    let mut log = files_in(&dir.join("log"));
    log.retain(|_, bytes| !bytes.is_empty());
    fs::remove_dir_all(to).ok();
    write_files(&to.join("log"), &log);
    fs::write(to.join("contents.txt"), contents).unwrap();
}

/// The format that this release writes.
const NEWEST: &str = "2";

fn copy_of(golden: &Path) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    write_files(copy.path(), &files_in(golden));
    copy
}

fn format_of(store: &Path) -> String {
    fs::read_to_string(store.join("log/CURRENT")).unwrap().split(' ').nth(1).unwrap().into()
}

#[test]
fn each_golden_store_opens_and_holds_what_it_held() {
    if std::env::var_os("KINLOG_WRITE_GOLDEN").is_some() {
        write_golden(&fixture("golden").join(format!("format-{NEWEST}")));
    }
    for golden in fs::read_dir(fixture("golden")).unwrap() {
        let golden = golden.unwrap().path();
        let copy = copy_of(&golden);
        let store = Store::open(&copy).unwrap();
        assert_sound(&store);
        assert_eq!(describe(&store), fs::read_to_string(golden.join("contents.txt")).unwrap());

        let files = Contents::of(&store).files;
        store.reparse(&Control::default()).unwrap();
        assert_eq!(Contents::of(&store).files, files);
        assert_eq!(format_of(copy.path()), NEWEST);
        let forgotten = store.start_session(&id(OTHER), SessionStarted::default());
        assert!(forgotten.is_err());
    }
}

#[test]
fn a_golden_store_of_format_1_and_its_backup_keep_their_format_until_the_first_write() {
    let golden = fixture("golden/format-1");
    let (copy, backup, other) = (copy_of(&golden), tempfile::tempdir().unwrap(), Scratch::new());
    let store = Store::open(&copy).unwrap();
    let contents = describe(&store);
    assert_sound(&store);
    assert!(!Store::salvage(&copy, &Control::default()).unwrap().was_damaged);
    store.backup(&backup, &Control::default()).unwrap();
    other.store.merge(other.store.plan_merge(&backup).unwrap(), &Control::default()).unwrap();
    assert_eq!(Contents::of(&other.store).files, Contents::of(&store).files);
    fs::remove_file(copy.path().join("log/CURRENT")).unwrap();
    assert!(Store::salvage(&copy, &Control::default()).unwrap().was_damaged);
    for (path, bytes) in files_in(&golden.join("log")) {
        for dir in [&copy, &backup] {
            assert!(fs::read(dir.path().join("log").join(&path)).unwrap() == bytes, "{path:?}");
        }
    }

    say(&store, "new", None, "Hello.");
    assert!(!store.backup(&backup, &Control::default()).unwrap().replaced);
    assert_eq!([format_of(copy.path()), format_of(backup.path())], [NEWEST; 2]);
    let mixed = describe(&Store::open(&backup).unwrap());
    assert!(mixed.contains("session new") && contents.lines().all(|line| mixed.contains(line)));

    // A salvage finds the frames of both formats.
    flip(&segments(backup.path())[0], 0);
    assert_eq!(Store::salvage(&backup, &Control::default()).unwrap().gaps, []);
    assert_eq!(Contents::of(&Store::open(&backup).unwrap()).files, Contents::of(&store).files);
    Store::open(&backup).unwrap().session(&id("new")).unwrap();
}
