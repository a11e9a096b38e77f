use std::collections::BTreeMap;

use kinlog::{Page, Session};

use super::{assert_matches, corpus, expected, rows};
use crate::support::{Scratch, tokens};

fn problem_count(scratch: &Scratch) -> u64 {
    scratch.store.problems(Page::ALL).unwrap().total
}

/// Each thread's input, the cached part of that, and its output.
fn assert_codex_matches_truth(scratch: &Scratch, set: &str) {
    let mut truth = BTreeMap::<_, [u64; 3]>::new();
    for row in rows(&corpus(set).join("TRUTH.tsv")) {
        let sums = truth.entry(row["thread"].clone()).or_default();
        for (sum, column) in sums.iter_mut().zip(["input", "cached", "output"]) {
            *sum += row[column].parse::<u64>().unwrap();
        }
    }
    let counted = scratch.sessions().into_iter().map(|session| {
        let call = session.spawned_by.and_then(|step| step.tool_call_id.zip(step.turn_id));
        assert_eq!(call.is_some(), session.parent.is_some(), "the call of {}", session.id);
        let usage = session.own.usage();
        (session.id.to_string(), [usage.context(), usage.cache_read_tokens, usage.output_tokens])
    });
    assert_eq!(counted.collect::<BTreeMap<_, _>>(), truth, "{set}");
    assert_eq!(problem_count(scratch), 0);
}

#[test]
#[ignore = "needs the corpus"]
fn real_rollouts_give_the_expected_sessions_and_tokens() {
    let scratch = Scratch::of(&corpus("codex"));
    assert_matches(&scratch, &expected("codex"));
    let sessions = scratch.sessions();
    assert_eq!(sessions.len(), 93);
    let is_spawned = |session: &&Session| session.parent.is_some() && !session.parent_missing;
    assert!(sessions.iter().filter(is_spawned).all(|child| child.spawned_by.is_some()));
}

#[test]
#[ignore = "needs the corpus"]
fn scripted_rollouts_match_the_truth_and_count_once_when_moved_or_migrated() {
    let alone = "scripted/codex-0.177.4-v2";
    assert_codex_matches_truth(&Scratch::of(&corpus(alone)), alone);
    for [before, after] in [["0.130.0", "0.130.0-migrated"], ["0.177.4-v1", "0.177.4-archived"]] {
        let [before, after] = [before, after].map(|set| format!("scripted/codex-{set}"));
        assert_codex_matches_truth(&Scratch::of(&corpus(&after)), &after);
        let scratch = Scratch::of(&corpus(&before));
        assert_codex_matches_truth(&scratch, &before);
        assert_eq!(scratch.sync(&corpus(&after)).added.turns, 0);
        assert_codex_matches_truth(&scratch, &after);
    }
    let bare = Scratch::of(&corpus("scripted/codex-0.20.0")).session("75eee8dd");
    assert_eq!((bare.turn_count, tokens(&bare.own)), (4, [0; 4]));
}

#[cfg(feature = "sqlite")]
#[test]
#[ignore = "needs the corpus"]
fn scripted_maka_sessions_match_the_truth_in_every_era() {
    for era in ["jsonl-header", "sessions-sqlite", "runtime-sqlite"] {
        let home = corpus(&format!("scripted/maka-{era}"));
        let (scratch, truth) = (Scratch::of(&home), rows(&home.join("TRUTH.tsv")));
        assert_eq!((scratch.sessions().len(), problem_count(&scratch)), (truth.len(), 0));
        for row in truth {
            for (column, found) in maka_columns(&scratch.session(&row["session_id"])) {
                assert_eq!(found, row[column], "{column} of {} in {era}", row["label"]);
            }
        }
    }
}

#[cfg(feature = "sqlite")]
fn maka_columns(session: &Session) -> [(&'static str, String); 11] {
    let (origin, usage) = (session.origin.as_ref(), session.own.usage());
    let step = session.spawned_by.clone().unwrap_or_default();
    let relation = match origin {
        Some(origin) => format!("{:?}", origin.kind).to_lowercase(),
        None => if session.parent.is_some() { "subagent" } else { "root" }.into(),
    };
    let parent = session.parent.as_deref().or(origin.map(|origin| &*origin.from));
    let turn = step.turn_id.as_deref().or(origin.and_then(|origin| origin.turn_id.as_deref()));
    let (swarm, item) = match session.group.clone() {
        Some(kinlog::Group::Swarm { swarm_id, item_id }) => (swarm_id, item_id),
        _ => Default::default(),
    };
    [
        ("relation", relation),
        ("parent_id", parent.unwrap_or_default().replace("maka:", "")),
        ("run_id", step.run_id.as_deref().unwrap_or_default().into()),
        ("turn_id", turn.unwrap_or_default().into()),
        ("tool_call_id", step.tool_call_id.as_deref().unwrap_or_default().into()),
        ("swarm_id", swarm),
        ("item_id", item),
        ("own_input_incl_cache", usage.context().to_string()),
        ("own_output", usage.output_tokens.to_string()),
        ("own_cache_read", usage.cache_read_tokens.to_string()),
        ("own_cache_write", usage.cache_write_tokens.to_string()),
    ]
}

#[cfg(feature = "sqlite")]
#[test]
#[ignore = "needs the corpus"]
fn scripted_opencode_sessions_match_the_truth_but_for_the_title_request() {
    let home = corpus("scripted/opencode-1.19.5");
    let (scratch, truth) = (Scratch::of(&home), rows(&home.join("TRUTH.tsv")));
    for (job, session) in
        [("root", "ses_d28a8f8"), ("leaf", "ses_d28a8f3"), ("afterfork", "ses_d28a8e")]
    {
        let requests = || truth.iter().filter(|row| row["job"] == job);
        let sum =
            |column: &str| requests().map(|row| row[column].parse::<u64>().unwrap()).sum::<u64>();
        let served = [sum("prompt") - sum("cached"), sum("completion"), 0, sum("cached")];
        assert_eq!(tokens(&scratch.session(session).own), served, "{job}");
    }
    let leaf = scratch.session("ses_d28a8f3");
    assert_eq!(leaf.parent, Some(scratch.session("ses_d28a8f8").id));
    assert_eq!(leaf.spawned_by.unwrap().tool_call_id.as_deref(), Some("call_2"));
}

/// The totals were added up from the files apart from kinlog.
#[test]
#[ignore = "needs the corpus"]
fn real_gemini_pi_and_copilot_sessions_are_understood() {
    for (agent, sessions, totals) in [
        ("gemini", 36, [885_126, 24_934, 0, 112_661]),
        ("pi", 34, [1_140_085, 356_690, 5_981_552, 127_003_464]),
        ("copilot", 38, [352_690, 27_627, 25_105, 517_063]),
    ] {
        let scratch = Scratch::of(&corpus(agent));
        assert_eq!((scratch.sessions().len(), problem_count(&scratch)), (sessions, 0), "{agent}");
        assert_eq!(tokens(&scratch.store.stats().unwrap().bill), totals, "{agent}");
    }
}
