use std::collections::BTreeMap;

use kinlog::Session;

use super::{assert_matches, corpus, expected, rows};
use crate::support::{Scratch, files_in, id, tokens};

fn call_of(session: &Session) -> Option<&str> {
    session.spawned_by.as_ref()?.tool_call_id.as_deref()
}

#[test]
#[ignore = "needs the corpus"]
fn real_transcripts_give_the_expected_sessions_calls_and_tokens() {
    let (scratch, expected) = (Scratch::of(&corpus("claude")), expected("claude"));
    assert_matches(&scratch, &expected);

    let with_a_file = expected["parent_of"].as_object().unwrap();
    let sessions = scratch.sessions();
    let inline: Vec<_> =
        sessions.iter().filter(|session| !with_a_file.contains_key(&*session.id)).collect();
    assert_eq!(inline.len() as u64, expected["inline_subagents"]);
    assert!(inline.iter().all(|session| call_of(session).is_some()));

    for (child, call) in expected["tool_call_of"].as_object().unwrap() {
        assert_eq!(
            call_of(&scratch.store.session(&id(child)).unwrap()),
            call.as_str(),
            "the call of {child}"
        );
    }
    assert_eq!(scratch.sync(&corpus("claude")).files_changed, 0);

    scratch.store.rebuild().unwrap();
    assert!(scratch.sessions() == sessions, "a rebuild changes the answers");

    let to = scratch.folder.path().join("restored");
    scratch.store.restore(&scratch.store.all_files().unwrap(), &to).unwrap();
    assert!(files_in(&to.join("projects")) == files_in(&corpus("claude/projects")));
}

#[test]
#[ignore = "needs the corpus"]
fn scripted_sessions_match_the_ledger() {
    let home = corpus("scripted/claude-2.1.358");
    let scratch = Scratch::of(&home);
    let session = |root: &str, agent: &str| match agent {
        "-" => id(root),
        agent => id(&format!("claude-code:{root}:agent-{agent}")),
    };

    for row in rows(&home.join("LINEAGE.tsv")) {
        let child = scratch.store.session(&session(&row["session_id"], &row["agent_id"])).unwrap();
        assert_eq!(child.parent, Some(session(&row["session_id"], &row["dispatching_agent_id"])));
        assert_eq!(call_of(&child), Some(&*row["tool_use_id"]));
    }

    let mut ledger = BTreeMap::<_, [u64; 4]>::new();
    for row in rows(&home.join("USAGE.tsv")) {
        let sums = ledger.entry(session(&row["session_id"], &row["agent_id"])).or_default();
        for (sum, column) in sums.iter_mut().zip(["input", "output", "cache_write", "cache_read"]) {
            *sum += row[column].parse::<u64>().unwrap();
        }
    }
    let counted = scratch.sessions().into_iter().map(|session| (session.id, tokens(&session.own)));
    assert_eq!(counted.collect::<BTreeMap<_, _>>(), ledger);
}
