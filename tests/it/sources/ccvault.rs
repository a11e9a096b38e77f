//! ccvault's archive beside the agents' own files.

use super::{Home, answers, outline};
use crate::support::Scratch;

const SCRIPT: &str = "ccvault.db.sql";

#[test]
fn what_is_also_synced_from_files_counts_once_and_reads_as_they_do() {
    let vault = Home::of("ccvault");
    let homes = ["nanoclaw", "codex", "pi", "jeff", "hex"].map(Home::of);
    let sync_homes =
        |scratch: &Scratch| homes.iter().for_each(|home| drop(scratch.sync(home.path())));
    let (only_files, vault_last, vault_first) = (Scratch::new(), Scratch::new(), vault.synced());
    [&only_files, &vault_last, &vault_first].into_iter().for_each(sync_homes);
    vault_last.sync(vault.path());

    let mut both = answers(&vault_first);
    assert_eq!(both, answers(&vault_last));
    both.retain(|(session, _)| session.source != "ccvault");
    assert_eq!(both, answers(&only_files));
    assert_eq!(vault_first.store.audit().unwrap().violations, []);
}

#[test]
fn the_oldest_schema_gives_the_same_sessions() {
    let vault = Home::of("ccvault");
    let tools = ["tool_use_id", "input_json", "result_content", "is_error"];
    let columns = [("turns", "ordinal"), ("sessions", "source"), ("sessions", "parent_session_id")];
    let expected = vault.synced().sessions();
    for (table, column) in columns.into_iter().chain(tools.map(|column| ("tool_uses", column))) {
        vault.write(SCRIPT, format!("ALTER TABLE {table} DROP {column}"));
    }
    assert_eq!(vault.synced().sessions(), expected);
}

#[test]
fn a_second_import_takes_in_what_changed() {
    let vault = Home::of("ccvault");
    let scratch = vault.synced();
    vault.write(
        SCRIPT,
        "UPDATE tool_uses SET result_content = 'all passed', is_error = 0;
        UPDATE sessions SET output_tokens = 200 WHERE model = 'gpt-5.4' OR id LIKE 'pi:%'",
    );
    assert_eq!(scratch.sync(vault.path()).added.turns, 0);
    assert_eq!(outline(&scratch), outline(&vault.synced()));
}

#[test]
fn a_negative_count_is_none() {
    let vault = Home::of("ccvault");
    vault.write(SCRIPT, "UPDATE sessions SET input_tokens = -5, cache_read_tokens = NULL");
    let session =
        vault.synced().store.session(&"019e7044-8800-7000-8000-000000000001".parse().unwrap());
    assert_eq!(crate::support::tokens(&session.unwrap().own), [0, 130, 0, 0]);
}
