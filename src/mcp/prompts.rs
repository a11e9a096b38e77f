//! Requests that a person can pick in their client. Each tells the model which tools answer it.

use rmcp::model::{GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::Value;

use super::tool::is_given;

/// A prompt with its one argument, which stands in its text as `{}`.
pub struct Template {
    pub name: &'static str,
    description: &'static str,
    argument: &'static str,
    meaning: &'static str,
    /// `None` if the argument is required.
    default: Option<&'static str>,
    text: &'static str,
}

pub const ALL: [Template; 6] = [
    Template {
        name: "summarize_recent",
        description: "Summarise the work of the last days",
        argument: "days",
        meaning: "How many days; 7 by default",
        default: Some("7"),
        text: "Summarise my work of the last {} days. Call list_sessions with since \"{}d\", then \
            get_session_summary for the sessions that matter most, and get_analytics with days {}. \
            Say by project what was done, what is unfinished, and what it cost.",
    },
    Template {
        name: "analyze_project",
        description: "Describe the work done in one project",
        argument: "project",
        meaning: "A part of the project's path",
        default: None,
        text: "Describe the work done in the project \"{}\". Call list_sessions and get_analytics \
            (days 0) with that project, then get_session_summary for its longest and its latest \
            sessions. Report the main themes, the decisions taken, the problems that keep coming \
            back, and the cost.",
    },
    Template {
        name: "find_solutions",
        description: "Find how a problem was solved before",
        argument: "topic",
        meaning: "The problem, or its error message",
        default: None,
        text: "Find how this was solved before: {}\n\nCall search_conversations with its most \
            distinctive words, and try other wordings if there is no hit. Read on from the best hits \
            with get_turns, far enough to see whether the fix worked. Give each solution with its \
            session id and date, and say so if there is none.",
    },
    Template {
        name: "review_session",
        description: "Review one session and its subagents",
        argument: "session_id",
        meaning: "The session's id, or a unique start of it",
        default: None,
        text: "Review the session {}. Call get_session_summary, read it with get_session, and if it \
            has subagents call get_session_tree. Say what was asked, what was achieved, what failed \
            or was wasted, and what to do differently. Cite turns by their ordinals.",
    },
    Template {
        name: "compare_approaches",
        description: "Compare how different sessions went about one thing",
        argument: "topic",
        meaning: "What was being done",
        default: None,
        text: "Compare the ways in which past sessions went about this: {}\n\nCall \
            search_conversations with one_per_session, and read around each session's hit with \
            get_turns. For each approach give its session id, its outcome and its drawbacks, and \
            then recommend one.",
    },
    Template {
        name: "tool_usage_report",
        description: "Report how tools are used, and how they fail",
        argument: "tool",
        meaning: "One tool's name; by default the most used ones",
        default: Some("the most used tools, which get_stats names"),
        text: "Report on the use of {}. For a tool NAME, call search_conversations with \
            \"tool:NAME role:assistant\" for its calls, and with \"tool:NAME has:toolerror \
            role:tool\" for its failures; total counts each. Say what it is used for, how often it \
            fails and why, and what would prevent that.",
    },
];

impl Template {
    pub fn describe(&self) -> Prompt {
        let argument = PromptArgument::new(self.argument)
            .with_description(self.meaning)
            .with_required(self.default.is_none());
        Prompt::new(self.name, Some(self.description), Some(vec![argument]))
    }

    pub fn fill(&self, mut arguments: JsonObject) -> Result<GetPromptResult, String> {
        let Self { name, argument, meaning, .. } = self;
        let given = arguments.remove(*argument).filter(is_given).map(|value| match value {
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        });
        if let Some(unknown) = arguments.keys().next() {
            return Err(format!("{name} takes {argument}, not {unknown}"));
        }
        let value = given.as_deref().or(self.default);
        let value = value.ok_or_else(|| format!("{name} needs {argument}: {meaning}"))?;
        if *argument == "days" && !value.parse::<u16>().is_ok_and(|days| days > 0) {
            return Err(format!("days is a whole number such as 7, not {value:?}"));
        }
        let message = PromptMessage::new_text(Role::User, self.text.replace("{}", value));
        Ok(GetPromptResult::new(vec![message]))
    }
}
