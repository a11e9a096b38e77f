//! Reading another program's SQLite file.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kinlog::{Control, Page, SyncOptions};
use rusqlite::Connection;

use super::{Home, answers, problems};
use crate::support::{Scratch, files_in, id};

const SCRIPT: &str = "opencode.db.sql";

fn new_part(number: u32) -> String {
    format!(
        r#"INSERT INTO part VALUES ('prt_9{number:04}', 'msg_6', 'ses_fork', 1, 1,
            '{{"type":"text","text":"Note {number}."}}')"#
    )
}

fn archived(scratch: &Scratch) -> String {
    let home = Home::new();
    scratch.store.restore(&scratch.store.all_files().unwrap(), home.path()).unwrap();
    String::from_utf8_lossy(&files_in(home.path()).into_values().flatten().collect::<Vec<_>>())
        .into()
}

#[test]
fn only_named_tables_are_read_and_no_trace_is_left() {
    let home = Home::of("opencode");
    let before = files_in(home.path());
    let archived = archived(&home.synced());
    assert!(
        archived.contains("Rates are per region.") && !archived.contains("never-to-be-archived")
    );
    assert_eq!(files_in(home.path()), before);
}

#[test]
fn a_later_sync_stores_only_the_rows_that_changed() {
    let home = Home::of("opencode");
    let scratch = home.synced();
    let lines = archived(&scratch).lines().count();
    let edit = r#"UPDATE part SET time_updated = time_updated + 1,
        data = '{"type":"text","text":"Rates are per county."}' WHERE id = 'prt_8'"#;
    home.write(
        SCRIPT,
        format!("{edit}; DELETE FROM part WHERE id = 'prt_1'; ALTER TABLE part ADD extra"),
    );
    assert_eq!(scratch.sync(home.path()).added.turns, 0);
    assert_eq!(archived(&scratch).lines().count(), lines + 1);

    let turns = |session| scratch.store.turns(&id(session), Page::ALL).unwrap().items;
    assert_eq!(turns("opencode:ses_fork")[2].blocks[0].text(), "Rates are per county.");
    assert_eq!(turns("opencode:ses_root")[0].blocks[0].text(), "Where is tax worked out?");

    let mut full = SyncOptions::new([home.path()]);
    full.full = true;
    assert_eq!(scratch.store.sync(&full, &Control::default()).unwrap().bytes_read, 0);
}

#[test]
fn an_older_copy_of_the_file_undoes_nothing() {
    let (home, older) = (Home::of("opencode"), Home::of("opencode"));
    older.write(SCRIPT, r#"UPDATE part SET time_updated = 1, data = '{"type":"text","text":"R"}' WHERE id = 'prt_8'"#);
    let scratch = home.synced();
    let before = answers(&scratch);
    scratch.sync(older.path());
    assert_eq!(answers(&scratch), before);
}

#[test]
fn commits_in_the_write_ahead_log_are_read_and_open_transactions_are_not() {
    let home = Home::of("opencode");
    let (scratch, writer) =
        (home.synced(), Connection::open(home.path().join("opencode.db")).unwrap());
    writer.execute_batch(&format!("{}; BEGIN; {}", new_part(1), new_part(2))).unwrap();
    assert_eq!(scratch.sync(home.path()).added.turns, 1);
    writer.execute_batch("COMMIT").unwrap();
    assert_eq!(scratch.sync(home.path()).added.turns, 1);
}

#[test]
fn an_agent_that_keeps_starting_and_stopping_fails_no_sync() {
    let (home, scratch, is_done) = (Home::of("opencode"), Scratch::new(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..150).for_each(|number| drop(home.write(SCRIPT, new_part(number))));
            is_done.store(true, Relaxed);
        });
        for _ in (0..200).take_while(|_| !is_done.load(Relaxed)) {
            scratch.sync(home.path());
        }
    });
    scratch.sync(home.path());
    assert_eq!(answers(&scratch), answers(&home.synced()));
}

#[test]
fn a_session_larger_than_any_buffer_is_captured_and_extended() {
    let home = Home::of("opencode");
    home.write(
        SCRIPT,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30)
        INSERT INTO part SELECT 'prt_8' || i, 'msg_6', 'ses_fork', 1, 1,
            json_object('type', 'text', 'text', replace(hex(zeroblob(20000)), '00', i || ' ')) FROM n",
    );
    let scratch = home.synced();
    home.write(SCRIPT, new_part(1));
    assert!(scratch.sync(home.path()).bytes_read < 400);
    assert_eq!(scratch.session("ses_fork").turn_count, 34);
}

#[test]
fn an_unknown_schema_is_reported_and_the_rest_is_read() {
    let home = Home::of("opencode");
    home.write(SCRIPT, "ALTER TABLE part RENAME data TO body");
    let scratch = home.synced();
    let problems = problems(&scratch);
    assert!(
        matches!(&problems[..], [problem] if problem.contains("\"part\"") && problem.contains("data"))
    );
    assert_eq!(scratch.store.stats().unwrap().bill.usage().total(), 1172);
}

#[test]
fn a_damaged_row_is_kept_and_reported() {
    let home = Home::of("opencode");
    home.write(SCRIPT, "UPDATE message SET data = '{\"torn' || x'ff' WHERE id = 'msg_6'");
    let scratch = home.synced();
    assert_eq!(problems(&scratch), [r#"a row of "message" that is damaged or of unknown shape"#]);
    assert!(archived(&scratch).contains("torn\u{fffd}"));
    assert_eq!(scratch.session("ses_fork").turn_count, 3);
}

#[test]
fn a_file_that_is_no_database_is_one_failure_until_it_is_mended() {
    let (home, scratch) = (Home::new(), Scratch::new());
    let path = home.write("opencode.db", "not SQLite ".repeat(100));
    for _ in 0..2 {
        let failures = scratch
            .store
            .sync(&SyncOptions::new([home.path()]), &Control::default())
            .unwrap()
            .failures;
        assert!(
            matches!(&failures[..], [failure] if failure.to_string().contains("not a database"))
        );
    }
    fs::copy(Home::of("opencode").path().join("opencode.db"), path).unwrap();
    assert_eq!(scratch.sync(home.path()).added.sessions, 3);
}

#[test]
fn a_file_that_is_asked_for_is_known_by_its_tables() {
    let home = Home::of("opencode");
    let renamed = home.path().join("copy 100%?#.bak");
    fs::rename(home.path().join("opencode.db"), &renamed).unwrap();
    assert_eq!(Scratch::of(&renamed).sessions().len(), 3);
}

#[test]
fn a_forgotten_session_stays_out_until_that_is_undone() {
    let home = Home::of("opencode");
    let scratch = home.synced();
    let plan = scratch.store.plan_forget(&[id("opencode:ses_root")]).unwrap();
    scratch.store.forget(&plan, &Control::default()).unwrap();
    home.write(SCRIPT, new_part(1));
    scratch.sync(home.path());
    assert_eq!(scratch.sessions().len(), 1);
    assert!(!archived(&scratch).contains("Try grep."));
    assert_eq!(scratch.sync(home.path()).files_changed, 0);

    scratch.store.lift_tombstones(&["opencode:ses_root"]).unwrap();
    assert_eq!(scratch.sync(home.path()).added.sessions, 2);
}

#[test]
fn files_left_beside_the_database_count_once() {
    let scratch = Home::of("opencode-storage").synced();
    let home = Home::of("opencode");
    scratch.sync(home.path());
    assert_eq!(answers(&scratch), answers(&home.synced()));
}

/// Changes a database from one word to another and back, and back again, with
/// `update`. It has `{old}` and `{new}` for the words, and touches none of the agent's times.
fn flip_a_row(agent: &str, script: &str, update: &str, [a, b]: [&str; 2]) {
    let home = Home::of(agent);
    let scratch = home.synced();
    for (old, new) in [(a, b), (b, a), (a, b)] {
        let before = archived(&scratch);
        home.write(script, update.replace("{old}", old).replace("{new}", new));
        scratch.sync(home.path());
        let after = archived(&scratch);
        assert!(after.matches(new).count() > before.matches(new).count(), "{update}: {new}");
        assert_eq!(after.matches(old).count(), before.matches(old).count(), "{update}: {old}");
        assert_eq!(answers(&scratch), answers(&home.synced()), "{update}: {new}");
    }
    assert_eq!(scratch.store.audit().unwrap().violations, []);
}

const MAKA_SCRIPT: &str = "workspaces/default/runtime.sqlite.sql";

#[test]
fn an_opencode_row_ends_at_its_last_state() {
    let part = "UPDATE part SET data = replace(data, '{old}', '{new}')";
    flip_a_row("opencode", SCRIPT, part, ["region", "county"]);
    flip_a_row("opencode", SCRIPT, part, ["per region", "flat"]);
    let title = "UPDATE session SET title = replace(title, '{old}', '{new}')";
    flip_a_row("opencode", SCRIPT, title, ["(fork #1)", "(fork #2)"]);
}

#[test]
fn a_maka_row_ends_at_its_last_state() {
    let message =
        "UPDATE session_messages SET record_json = replace(record_json, '{old}', '{new}')";
    flip_a_row("maka-runtime", MAKA_SCRIPT, message, ["are stale", "are fresh"]);
    let chunk = "UPDATE session_message_chunks SET data = replace(data, '{old}', '{new}')";
    flip_a_row("maka-runtime", MAKA_SCRIPT, chunk, ["有问题", "有答案"]);
}

#[test]
fn a_ccvault_row_ends_at_its_last_state() {
    let turn = "UPDATE turns SET content = replace(content, '{old}', '{new}')";
    flip_a_row("ccvault", "ccvault.db.sql", turn, ["Thanks.", "Cheers."]);
    let call = "UPDATE tool_uses SET result_content = '{new}'";
    flip_a_row("ccvault", "ccvault.db.sql", call, ["all green", "all amber"]);
}

#[test]
fn a_copy_that_holds_an_earlier_state_of_a_row_adds_nothing() {
    let (home, older) = (Home::of("maka-runtime"), Home::of("maka-runtime"));
    let scratch = home.synced();
    home.write(
        MAKA_SCRIPT,
        "UPDATE session_messages SET record_json = replace(record_json, 'stale', 'fresh')",
    );
    scratch.sync(home.path());
    let mut options = SyncOptions::new([older.path()]);
    for is_full in [false, true] {
        options.full = is_full;
        scratch.store.sync(&options, &Control::default()).unwrap();
        assert_eq!(archived(&scratch).matches("They are stale.").count(), 1);
    }
}
