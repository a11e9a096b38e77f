//! Where each agent's files are looked for, and how its sessions are resumed.

use std::collections::BTreeSet;

use kinlog::sync::Environment;
use kinlog::{Control, SyncOptions};

use super::{Home, answers, files_of};
use crate::support::Scratch;

/// A variable that moves an agent's home, and where that lies below the folder that it names.
type Variable = (&'static str, &'static str);

/// A fixture, and its usual place.
const PLACES: &[(&str, &str, Option<Variable>)] = &[
    ("codex", ".codex", Some(("CODEX_HOME", ""))),
    #[cfg(target_os = "linux")]
    ("maka-files", ".config/Maka", Some(("XDG_CONFIG_HOME", "Maka"))),
    ("opencode-storage", ".local/share/opencode", Some(("XDG_DATA_HOME", "opencode"))),
    #[cfg(feature = "sqlite")]
    ("opencode", ".local/share/opencode", Some(("XDG_DATA_HOME", "opencode"))),
    ("gemini", ".gemini", Some(("GEMINI_CLI_HOME", ".gemini"))),
    ("pi", ".pi/agent", Some(("PI_CODING_AGENT_DIR", ""))),
    ("copilot", ".copilot", Some(("COPILOT_HOME", ""))),
    ("jeff", ".jeff", None),
    ("hex", ".hex", None),
];

fn installed(agent: &str, folder: &str) -> (Home, Environment) {
    let below = std::path::Path::new(folder);
    let home = Home::with(
        &files_of(agent).into_iter().map(|(path, bytes)| (below.join(path), bytes)).collect(),
    );
    let environment = Environment { home: home.path().into(), ..Environment::default() };
    (home, environment)
}

fn plain_sync(environment: &Environment) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .store
        .sync(&SyncOptions::new(environment.default_roots()), &Control::default())
        .unwrap();
    scratch
}

#[test]
fn every_agent_is_found_at_its_usual_place_and_where_its_variable_says() {
    for (agent, usual, moved) in PLACES {
        let expected = answers(&Home::of(agent).synced());
        let (_home, environment) = installed(agent, usual);
        assert_eq!(answers(&plain_sync(&environment)), expected, "{agent}");

        let Some((variable, below)) = moved else { continue };
        let (home, mut environment) = installed(agent, &format!("elsewhere/{below}"));
        environment.variables.insert(variable.into(), home.path().join("elsewhere").into());
        assert_eq!(answers(&plain_sync(&environment)), expected, "{agent} by {variable}");
    }
}

#[test]
fn a_transcript_is_recognised_away_from_its_folder() {
    for agent in ["codex", "pi", "jeff", "gemini"] {
        let home = Home::new();
        for (path, bytes) in files_of(agent) {
            home.write(path.file_name().unwrap(), bytes);
        }
        let sources: BTreeSet<_> =
            home.synced().sessions().into_iter().map(|session| session.source).collect();
        assert_eq!(sources, [agent.to_owned()].into());
    }
}

#[test]
fn settings_and_logins_are_no_transcripts() {
    let home = Home::new();
    for path in [
        ".codex/auth.json",
        ".codex/history.jsonl",
        ".codex/state_5.sqlite",
        ".gemini/oauth_creds.json",
        ".gemini/tmp/shop/logs.json",
        ".local/share/opencode/auth.json",
        ".pi/agent/auth.json",
        ".copilot/config.json",
        "nanoclaw/data/sessions/family/.claude/settings.json",
    ] {
        home.write(path, r#"{"session_id":"1","token":"secret"}"#);
    }
    let report =
        Scratch::new().store.sync(&SyncOptions::new([home.path()]), &Control::default()).unwrap();
    assert_eq!(report.files, 0);
}

#[test]
fn a_session_is_resumed_by_its_agents_own_id() {
    for (agent, expected) in [
        ("codex", Some("codex resume 019e7044-8800-7000-8000-000000000001")),
        ("opencode-storage", Some("opencode --session ses_root")),
        ("gemini", Some("gemini --resume 00000081-0000-4000-8000-000000000000")),
        ("pi", Some("pi --session 019e7044-8800-7000-8000-000000000091")),
        ("copilot", Some("copilot --resume 00000061-0000-4000-8000-000000000000")),
        ("nanoclaw", None),
    ] {
        let (home, environment) = installed(agent, "anywhere");
        let scratch = home.synced();
        let oldest = scratch.sessions().pop().unwrap().id;
        let resumption = scratch.store.resumption(&oldest, &environment).unwrap();
        assert_eq!(resumption.map(|it| it.command.join(" ")).as_deref(), expected);
    }
}

#[test]
fn a_folder_with_a_familiar_name_does_not_decide_the_agent() {
    let home = Home::new();
    let (path, bytes) = files_of("claude").pop_first().unwrap();
    let folder = std::path::Path::new("tmp/notes/chats/old");
    home.write(folder.join(path.file_name().unwrap()), bytes);
    home.write(folder.join("settings.json"), "{}");
    let scratch = Scratch::new();
    assert_eq!(scratch.sync(home.path()).files, 1);
    assert_eq!(scratch.sessions()[0].source, "claude-code");
}

#[test]
fn each_file_of_many_folders_and_overlapping_paths_is_found_once() {
    let (home, scratch) = (Home::new(), Scratch::new());
    let write = |number: u32, text: &str| {
        let line = format!(r#"{{"entry_type":"user_message","data":{{"content":"{text}"}}}}"#);
        home.write(format!("{number}/.jeff/sessions/{number}.jsonl"), line + "\n")
    };
    (0..40).for_each(|number| drop(write(number, "Hello.")));
    let options = SyncOptions::new([home.path().into(), home.path().join("7")]);
    let counts = || {
        let report = scratch.store.sync(&options, &Control::default()).unwrap();
        (report.files, report.files_changed)
    };
    assert_eq!([counts(), counts()], [(40, 40), (40, 0)]);

    // So small a walk looks its cursors up one by one.
    let folder = home.path().join("9");
    assert_eq!(scratch.sync(&folder).files_changed, 0);
    write(9, "Hello again.");
    assert_eq!(scratch.sync(&folder).files_changed, 1);
}

#[test]
fn a_part_that_changes_alone_in_opencodes_older_storage_is_archived() {
    let home = Home::of("opencode-storage");
    let scratch = home.synced();
    let is_part = |path: &&std::path::PathBuf| path.starts_with("storage/part");
    let files = files_of("opencode-storage");
    let part = files.keys().find(is_part).unwrap();
    home.write(
        part.with_file_name("prt_late.json"),
        r#"{"id":"prt_late","type":"text","text":"Late."}"#,
    );
    let [changed, idle] = [(); 2].map(|()| scratch.sync(home.path()).files_changed);
    assert_eq!((changed, idle), (1, 0));
}
