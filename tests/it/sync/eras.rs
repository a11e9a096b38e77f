//! Each way in which Claude Code has filed subagents, forks and titles.

use kinlog::{Group, Helper, OriginKind, Page, Role, Session};
use serde_json::json;

use super::transcript::{Agent, OTHER, ROOT, Transcript, agent};
use crate::support::id;

/// Its parent and its dispatching call.
fn link(session: &Session) -> (&str, Option<&str>) {
    let call = session.spawned_by.as_ref().and_then(|by| by.tool_call_id.as_deref());
    (session.parent.as_deref().unwrap(), call)
}

fn lead() -> Transcript {
    Transcript::of(ROOT).user("Fix the cart")
}

fn worker(name: &str, prompt: &str) -> Transcript {
    Transcript::of_agent(name).user(prompt).says("Found it.", 7)
}

#[test]
fn inline_agents_that_interleave_are_told_apart() {
    let old = json!({"version": "1.0.98", "agentId": null});
    let inline =
        |name, prompt| Transcript::of_agent(name).always(old.clone()).user(prompt).says(name, 7);
    let (a, b) = (inline("a", "Read the cart"), inline("b", "Read the tests"));
    let mut main = lead().calls("Task", "call-a", json!({"prompt": "Read the cart"})).calls(
        "Task",
        "call-b",
        json!({"prompt": "Read the tests"}),
    );
    main.lines.extend([&a.lines[0], &b.lines[0], &b.lines[1], &a.lines[1]].map(Clone::clone));
    let home = Agent::new();
    home.write_main(main.text()).sync();

    assert_eq!(link(&home.session("agent-a-0")), (ROOT, Some("call-a")));
    assert_eq!(link(&home.session("agent-b-0")), (ROOT, Some("call-b")));
    assert_eq!(home.said(&agent("b-0")), ["Read the tests", "b"]);
    assert_eq!((home.session(ROOT).turn_count, home.output_tokens(ROOT)), (3, 2));
}

#[test]
fn a_flat_agent_names_its_parent_in_its_lines_and_does_not_replace_it() {
    let main = lead().calls("Task", "call", json!({})).result("call", json!({"agentId": "f1a7"}));
    let home = Agent::new();
    home.write_main(main.text()).write("agent-f1a7.jsonl", worker("f1a7", "Look").text());
    home.write("agent-0000.jsonl", worker("0000", "Warmup").text()).sync();

    assert_eq!(link(&home.session("agent-f1a7")), (ROOT, Some("call")));
    assert_eq!(home.session("agent-0000").helper, Some(Helper::Warmup));
    assert_eq!(home.said(ROOT), ["Fix the cart"]);
    assert_eq!(home.session(ROOT).subagent_count, 2);
}

#[test]
fn a_progress_line_alone_gives_the_call() {
    let progress =
        json!({"type": "progress", "parentToolUseID": "call", "data": {"agentId": "a1"}});
    let home = Agent::new();
    home.write_main(lead().calls("Task", "call", json!({})).line(progress).text());
    home.write_sub("agent-a1.jsonl", worker("a1", "Look").text()).sync();
    assert_eq!(link(&home.session("agent-a1")), (ROOT, Some("call")));
}

#[test]
fn a_nested_agent_moves_under_its_dispatcher_when_that_arrives() {
    let home = Agent::new();
    home.write_sub("agent-inner.jsonl", worker("inner", "Dig").text());
    let sidecar =
        json!({"agentType": "Explore", "description": "Dig deeper", "toolUseId": "call-2"});
    home.write_sub("agent-inner.meta.json", sidecar).sync();
    let inner = home.session("agent-inner");
    assert!(inner.parent_missing);
    assert_eq!(
        (inner.agent_type.as_deref(), inner.title.as_deref()),
        (Some("Explore"), Some("Dig deeper"))
    );

    home.write_main(lead().calls("Agent", "call-1", json!({})).text()).sync();
    assert_eq!(home.session("agent-inner").parent, Some(id(ROOT)));

    home.write_sub(
        "agent-outer.jsonl",
        worker("outer", "Look").calls("Agent", "call-2", json!({})).text(),
    );
    home.write_sub("agent-outer.meta.json", json!({"toolUseId": "call-1"})).sync();
    assert_eq!(link(&home.session("agent-inner")), (&*agent("outer"), Some("call-2")));
    let root = home.session(ROOT);
    assert_eq!((root.subagent_count, root.descendant_count), (1, 2));
}

#[test]
fn a_resumed_agent_keeps_its_first_call() {
    let main = ["first", "again"].into_iter().fold(lead(), |main, call| {
        main.calls("Task", call, json!({})).result(call, json!({"agentId": "a1"}))
    });
    let home = Agent::new();
    home.write_main(main.text()).write_sub("agent-a1.jsonl", worker("a1", "Look").text()).sync();
    assert_eq!(link(&home.session("agent-a1")), (ROOT, Some("first")));
}

#[test]
fn workflow_and_skill_agents_find_their_calls_and_a_journal_is_no_session() {
    let main = lead()
        .calls("Workflow", "call-w", json!({}))
        .result("call-w", json!({"runId": "wf_1"}))
        .calls("Skill", "call-s", json!({}))
        .result("call-s", json!({"status": "forked", "agentId": "skill"}));
    let home = Agent::new();
    home.write_main(main.text()).write_sub("agent-skill.jsonl", worker("skill", "Review").text());
    home.write_sub("workflows/wf_1/agent-w1.jsonl", worker("w1", "Scan").text());
    let report = home.write_sub("workflows/wf_1/journal.jsonl", "{\"type\":\"launched\"}\n").sync();

    let scanner = home.session("agent-w1");
    assert_eq!(link(&scanner), (ROOT, Some("call-w")));
    assert_eq!(scanner.group, Some(Group::Workflow { run_id: "wf_1".parse().unwrap() }));
    assert_eq!(link(&home.session("agent-skill")), (ROOT, Some("call-s")));
    assert_eq!((report.files, report.added.sessions, report.new_problems), (4, 3, 0));
}

#[test]
fn a_fork_agent_is_not_its_own_parent_nor_charged_for_the_call_that_it_repeats() {
    let main = lead().calls("Agent", "call", json!({}));
    let fork = Transcript::of_agent("0fork")
        .bare(json!({"type": "fork-context-ref", "parentSessionId": ROOT}))
        .line(json!({"type": "assistant", "message": main.lines[1]["message"]}))
        .user("Your directive: check the totals")
        .says("They add up.", 7);
    let home = Agent::new();
    home.write_main(main.text()).write_sub("agent-0fork.jsonl", fork.text());
    home.write_sub("agent-0fork.meta.json", json!({"toolUseId": "call"})).sync();

    let fork = home.session("agent-0fork");
    assert_eq!(link(&fork), (ROOT, Some("call")));
    assert!(fork.inherits_context && fork.origin.is_none());
    assert_eq!((home.output_tokens(ROOT), home.output_tokens("agent-0fork")), (1, 7));
}

#[test]
fn a_teammates_wake_ups_form_a_chain() {
    let message = |body: &str| {
        format!("<teammate-message teammate_id=\"lead\">\n{body}\n</teammate-message>")
    };
    let first = worker("t1", &message("Test the cart"));
    let second = Transcript::of_agent("t2")
        .user(message(r#"{"type":"shutdown_request","from":"lead"}"#))
        .with(json!({"parentUuid": "t1-1", "timestamp": "2026-10-01T00:00:00Z"}));
    let home = Agent::new();
    home.write_main(lead().calls("Task", "call", json!({"prompt": "Test the cart"})).text());
    home.write_sub("agent-t1.jsonl", first.text())
        .write_sub("agent-t2.jsonl", second.text())
        .sync();

    let tree = home.scratch.store.tree(&id(ROOT), None).unwrap();
    assert_eq!(link(&tree[1].session), (ROOT, Some("call")));
    assert_eq!(tree[2].continues, Some(agent("t1")));
    assert_eq!(tree[2].session.title.as_deref(), Some("shutdown request"));
}

#[test]
fn a_forked_session_has_an_origin_and_pays_only_for_what_follows() {
    // The fork's id is the lower, which would win a tie.
    let origin = Transcript::of(OTHER).user("Fix the cart").says("Fixed.", 100);
    let mut fork = Transcript::of(ROOT);
    for line in &origin.lines {
        fork = fork.bare(line.clone()).with(json!({"sessionId": ROOT}));
    }
    let fork = fork.with(json!({"requestSessionId": OTHER})).user("Again").says("Done.", 5);
    let home = Agent::new();
    home.write_main(fork.text()).sync();
    assert_eq!(home.output_tokens(ROOT), 105);

    home.write(&format!("{OTHER}.jsonl"), origin.text()).sync();
    let fork = home.session(ROOT);
    let from = fork.origin.unwrap();
    assert_eq!((from.kind, from.from, fork.parent), (OriginKind::Branch, id(OTHER), None));
    assert_eq!((home.output_tokens(ROOT), home.output_tokens(OTHER)), (5, 100));
}

#[test]
fn titles_are_what_was_typed_until_one_is_given() {
    let title = |main: &Transcript| {
        let home = Agent::new();
        home.write_main(main.text()).sync();
        home.session(ROOT).title.unwrap()
    };
    let main = Transcript::of(ROOT)
        .user("Caveat: The messages below were generated by the user")
        .user("<command-name>/clear</command-name>");
    assert_eq!(title(&main), "/clear");
    let main =
        main.user("<ide_opened_file>a.rs</ide_opened_file>\nFix the cart").user("And the tests");
    assert_eq!(title(&main), "Fix the cart");
    let main = main.bare(json!({"type": "ai-title", "aiTitle": "Cart bug"}));
    assert_eq!(title(&main), "Cart bug");
    let main = main.bare(json!({"type": "custom-title", "customTitle": "Mine"}));
    assert_eq!(title(&main.bare(json!({"type": "ai-title", "aiTitle": "Later"}))), "Mine");

    let plan =
        Transcript::of(ROOT).user("Implement the following plan:\n\n# Cache the totals\n\nFirst");
    assert_eq!(title(&plan), "Cache the totals");
}

#[test]
fn what_a_person_sent_is_told_from_what_was_injected() {
    let main = Transcript::of(ROOT)
        .user(json!([{"type": "image", "source": {"media_type": "image/png"}}]))
        .user("<system-reminder>Be brief</system-reminder>")
        .user("<teammate-message teammate_id=\"qa\">\n{\"type\":\"idle\"}\n</teammate-message>")
        .user("A summary of the conversation")
        .with(json!({"isCompactSummary": true}))
        .result("call", json!({}));
    let home = Agent::new();
    home.write_main(main.text()).sync();
    let turns = home.scratch.store.turns(&id(ROOT), Page::ALL).unwrap().items;
    let roles: Vec<_> = turns.iter().map(|turn| turn.role).collect();
    assert_eq!(roles, [Role::User, Role::System, Role::System, Role::System, Role::Tool]);
}

#[test]
fn a_summary_titles_the_session_that_holds_its_leaf() {
    let old = json!({"version": "1.0.98"});
    let summary = json!({"type": "summary", "summary": "Cart repair", "leafUuid": "2222-0"});
    let home = Agent::new();
    home.write_main(Transcript::of(ROOT).always(old.clone()).bare(summary).user("Next").text());
    home.write(&format!("{OTHER}.jsonl"), Transcript::of(OTHER).always(old).user("Fix").text())
        .sync();
    assert_eq!(home.session(OTHER).title.as_deref(), Some("Cart repair"));
    assert_eq!(home.session(ROOT).title.as_deref(), Some("Next"));
}

#[test]
fn work_in_a_worktree_belongs_to_its_repository() {
    let at = |cwd: &str| json!({"cwd": cwd});
    let home = Agent::new();
    home.write_main(
        Transcript::of(ROOT)
            .always(at("/home/dev/my-shop/.claude/worktrees/fix"))
            .user("Go")
            .text(),
    );
    home.write_sub(
        "agent-a1.jsonl",
        Transcript::of_agent("a1").always(at("/tmp/w")).user("Go").text(),
    )
    .sync();
    for session in [ROOT, "agent-a1"] {
        assert_eq!(home.session(session).project.as_deref(), Some("/home/dev/my-shop"));
    }
    assert_eq!(home.session(ROOT).cwd.unwrap(), "/home/dev/my-shop/.claude/worktrees/fix");
}

#[test]
fn files_without_a_conversation_are_archived_but_are_no_sessions() {
    let home = Agent::new();
    home.write_main("").write(&format!("{OTHER}.jsonl"), "{\"type\":\"permission-mode\"}\n");
    home.write("../../settings.json", "{}").write("../../.credentials.json", "{}");
    let report = home.write("memory/MEMORY.md", "Notes").sync();
    assert_eq!((report.files, report.added.sessions, report.new_problems), (2, 0, 0));
    assert_eq!(home.scratch.store.all_files().unwrap().len(), 2);
}
