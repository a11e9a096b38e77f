//! A store that an earlier release wrote, which every later one must open.
//!
//! To write it again: `KINLOG_WRITE_GOLDEN=1 cargo test --test it golden`. Once a format has been
//! released, its store stays as it is, and a new format gets another beside it.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use kinlog::{Page, SessionStarted, Store, SyncOptions, Usage};
use serde_json::json;

use super::write_files;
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

/// It has every kind of entry and of piece, and frames both packed and plain.
fn write_golden(to: &Path) {
    let home = Agent::new();
    let store = &home.scratch.store;
    let mut options = SyncOptions::new([home.home()]);
    options.machine = "golden".into();
    let sync = |_: &Agent| drop(store.sync(&options, drop).unwrap());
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

#[test]
fn the_golden_store_opens_and_holds_what_it_held() {
    let golden = fixture("golden/format-1");
    if std::env::var_os("KINLOG_WRITE_GOLDEN").is_some() {
        write_golden(&golden);
    }
    let copy = tempfile::tempdir().unwrap();
    write_files(copy.path(), &files_in(&golden));
    let store = Store::open(&copy).unwrap();
    assert_sound(&store);
    assert_eq!(describe(&store), fs::read_to_string(golden.join("contents.txt")).unwrap());

    let files = Contents::of(&store).files;
    store.reparse(&Default::default(), drop).unwrap();
    assert_eq!(Contents::of(&store).files, files);
    assert!(store.start_session(&id(OTHER), SessionStarted::default()).is_err(), "it is forgotten");
}
