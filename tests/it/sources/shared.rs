//! The rules that every adapter keeps. A new adapter joins them by naming its fixture below.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use kinlog::Control;

use super::{Files, Home, answers, files_of, is_script, outline, problems};
use crate::support::{Scratch, files_in, seeded};

macro_rules! adapters {
    ($($(#[$only:meta])* $module:ident: $fixture:literal,)*) => {$(
        $(#[$only])*
        mod $module {
            adapters!(@tests $fixture: reads_as_recorded, any_order, any_split, restore, reparse,
                resaved, unknown_records, arbitrary_bytes, arbitrary_values);
        }
    )*};
    (@tests $fixture:literal: $($rule:ident),*) => {$(
        #[test]
        fn $rule() {
            super::$rule($fixture);
        }
    )*};
}

adapters! {
    claude: "claude",
    codex: "codex",
    nanoclaw: "nanoclaw",
    maka_files: "maka-files",
    #[cfg(feature = "sqlite")] maka_sessions: "maka-sessions",
    #[cfg(feature = "sqlite")] maka_runtime: "maka-runtime",
    #[cfg(feature = "sqlite")] opencode: "opencode",
    opencode_storage: "opencode-storage",
    gemini: "gemini",
    pi: "pi",
    copilot: "copilot",
    jeff: "jeff",
    hex: "hex",
    #[cfg(feature = "sqlite")] ccvault: "ccvault",
}

fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let outcome = TestRunner::new(seeded(cases)).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn restored(scratch: &Scratch) -> Home {
    let (home, files) = (Home::new(), scratch.store.all_files().unwrap());
    let report = scratch.store.restore(files.iter().filter(|file| file.is_newest), home.path());
    assert!(report.unwrap().failures.is_empty());
    home
}

/// The bytes that the adapter parses: its agent's files, and rows in place of a database.
fn streams_of(agent: &str) -> Files {
    files_in(restored(&Home::of(agent).synced()).path())
}

/// OpenCode's older messages are found through their session's file, which it writes after them.
fn is_gathered(path: &Path) -> bool {
    path.starts_with("storage/message") || path.starts_with("storage/part")
}

fn reads_as_recorded(agent: &str) {
    let home = Home::of(agent);
    let scratch = home.synced();
    insta::assert_snapshot!(agent, outline(&scratch));
    assert_eq!(scratch.store.audit().unwrap().violations, []);
    assert_eq!(scratch.sync(home.path()).files_changed, 0);
}

fn any_order(agent: &str) {
    let home = Home::of(agent);
    let expected = answers(&home.synced());
    let paths: Vec<_> =
        files_in(home.path()).into_keys().filter(|path| !is_gathered(path)).collect();
    check(paths.len().min(4) as u32, Just(paths).prop_shuffle(), |paths| {
        let scratch = Scratch::new();
        paths.iter().for_each(|path| drop(scratch.sync(&home.path().join(path))));
        assert_eq!(answers(&scratch), expected);
    });
}

/// Files grow by any number of bytes between syncs, and databases by any number of steps.
fn any_split(agent: &str) {
    let (files, whole) = (files_of(agent), Home::of(agent).synced());
    let cuts = prop::collection::vec(prop::array::uniform3(any::<Index>()), files.len());
    check(4, cuts, |cuts| {
        let (home, scratch) = (Home::new(), Scratch::new());
        for round in 0..4 {
            for ((path, bytes), cuts) in files.iter().zip(&cuts) {
                let steps: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
                let len = if is_script(path) { steps.len() } else { bytes.len() };
                let mut ends =
                    [0, len].into_iter().chain(cuts.map(|cut| cut.index(len))).collect::<Vec<_>>();
                ends.sort();
                match (ends[round], ends[round + 1]) {
                    // A database has its tables before anything else.
                    (start, end) if is_script(path) => {
                        let tables =
                            steps.iter().rposition(|step| step.starts_with(b"CREATE")).unwrap() + 1;
                        let start = if round == 0 { 0 } else { start.max(tables) };
                        home.write(path, steps[start..end.max(tables)].concat())
                    }
                    _ if is_gathered(path) => home.write(path, bytes),
                    (_, end) => home.write(path, &bytes[..end]),
                };
            }
            // A file may be too short yet to be recognised.
            scratch
                .store
                .sync(&kinlog::SyncOptions::new([home.path()]), &Control::default())
                .unwrap();
        }
        assert_eq!(answers(&scratch), answers(&whole));
    });
}

fn restore(agent: &str) {
    let scratch = Home::of(agent).synced();
    let copy = restored(&scratch);
    let (mut original, mut written) = (files_of(agent), files_in(copy.path()));
    original.retain(|path, _| !is_script(path) && !path.starts_with("storage"));
    written.retain(|path, _| !path.parent().unwrap().to_string_lossy().ends_with("-rows"));
    assert_eq!(written, original);
    assert_eq!(answers(&copy.synced()), answers(&scratch));

    let before = answers(&scratch);
    scratch.sync(copy.path());
    assert_eq!(answers(&scratch), before, "the copy counts again");
}

fn reparse(agent: &str) {
    let home = Home::of(agent);
    let scratch = home.synced();
    let before = (answers(&scratch), problems(&scratch));
    scratch.store.reparse(&Control::default()).unwrap();
    assert_eq!((answers(&scratch), problems(&scratch)), before);
    scratch.store.rebuild().unwrap();
    assert_eq!((answers(&scratch), problems(&scratch)), before);
    assert_eq!(scratch.sync(home.path()).files_changed, 0);
}

/// With a byte order mark, Windows line ends and blank lines.
fn resaved(agent: &str) {
    let mut files = streams_of(agent);
    for bytes in files.values_mut() {
        *bytes = format!("\u{feff}\n{}", str::from_utf8(bytes).unwrap())
            .replace('\n', "\r\n\r\n")
            .into();
    }
    assert_eq!(outline(&Home::with(&files).synced()), outline(&Home::of(agent).synced()));
}

fn unknown_records(agent: &str) {
    let mut files = streams_of(agent);
    let known = Home::with(&files).synced();
    let novelty = r#"{"type":"novelty","entry_type":"novelty","table":"novelty"}"#;
    let (path, bytes) = files.iter_mut().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    let text = str::from_utf8(bytes).unwrap();
    *bytes = match path.extension().unwrap().to_str() {
        Some("json") => text.replacen(r#""user""#, r#""novelty""#, 1).into(),
        _ => format!("{text}{novelty}\n").into(),
    };
    let mut reported = problems(&Home::with(&files).synced());
    reported.retain(|problem| !problems(&known).contains(problem));
    assert!(matches!(&reported[..], [problem] if problem.contains("novelty")), "{reported:?}");
}

/// Whatever the files hold is kept, can be shown, and breaks no invariant.
fn assert_survives(files: &Files) {
    let scratch = Scratch::new();
    scratch
        .store
        .sync(&kinlog::SyncOptions::new([Home::with(files).path()]), &Control::default())
        .unwrap();
    for (session, turns) in answers(&scratch) {
        assert_eq!(session.turn_count, turns.len() as u64);
    }
    assert_eq!(scratch.store.audit().unwrap().violations, []);
    for (path, bytes) in files_in(restored(&scratch).path()) {
        assert_eq!(Some(&bytes), files.get(&path));
    }
}

fn arbitrary_bytes(agent: &str) {
    let files = streams_of(agent);
    let splice = (any::<Index>(), 0..40_usize, prop::collection::vec(any::<u8>(), 0..12));
    check(6, prop::collection::vec(splice, 1..8), |splices| {
        let mut files = files.clone();
        for bytes in files.values_mut() {
            for (at, lost, junk) in &splices {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..(at + lost).min(bytes.len()), junk.iter().copied());
            }
        }
        assert_survives(&files);
    });
}

/// Well-formed records in which every so-manyth value is one that no agent would write.
fn arbitrary_values(agent: &str) {
    let files = streams_of(agent);
    let odd =
        serde_json::json!([null, true, -1, u64::MAX, 1.5, "", "é\u{0}", "é".repeat(600), [{}], {}]);
    check(6, (3..20_usize, 0..100_usize), |(period, mut count)| {
        let mut files = files.clone();
        for bytes in files.values_mut() {
            let mut records = String::new();
            for record in serde_json::Deserializer::from_slice(bytes).into_iter() {
                let mut record: Value = record.unwrap();
                replace_values(&mut record, &mut || {
                    count += 1;
                    (count % period == 0).then(|| odd[count / period % 10].clone())
                });
                records += &format!("{record}\n");
            }
            *bytes = records.into();
        }
        assert_survives(&files);
    });
}

fn replace_values(value: &mut Value, next: &mut impl FnMut() -> Option<Value>) {
    let inner: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    for value in inner {
        match next() {
            Some(odd) => *value = odd,
            None => replace_values(value, next),
        }
    }
}
