//! Tells what was typed from what Claude Code put into a user's line.

use std::borrow::Cow;

/// Elements that may come before a prompt in the same text, or make up all of it.
const WRAPPERS: &[&str] = &[
    "bash-stderr",
    "bash-stdout",
    "fork-boilerplate",
    "ide_diagnostics",
    "ide_opened_file",
    "ide_selection",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "system-reminder",
    "task-notification",
    "user-prompt-submit-hook",
];

/// Openings of texts that no one typed.
const NOTICES: &[&str] = &[
    "[Request interrupted",
    "[SUGGESTION MODE",
    "Base directory for this skill:",
    "Caveat: The messages below",
    "This session is being continued from",
];

/// Openings of paragraphs that introduce another agent's words. Each ends in `HARNESS_END`.
const HARNESS_STARTS: [&str; 2] = ["[Subagent hand-back]", "[Workflow harness"];
const HARNESS_END: &str = " follows:\n";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Typed<'a> {
    /// A request to the model. It may come with a summary, which makes a better title.
    Prompt { text: Cow<'a, str>, summary: Option<&'a str> },
    /// A command that the program ran by itself, or a message between programs.
    Command(Cow<'a, str>),
}

/// `None` if all of `text` was injected.
pub(super) fn typed(text: &str) -> Option<Typed<'_>> {
    let text = without_wrappers(text);
    if text.is_empty() || NOTICES.iter().any(|notice| text.starts_with(notice)) {
        return None;
    }
    if text.starts_with("<command-") {
        return command(text);
    }
    if let Some(command) =
        text.strip_prefix("<bash-input>").and_then(|_| element(text, "bash-input"))
    {
        return Some(Typed::Command(format!("! {command}").into()));
    }
    if let Some((attributes, rest)) =
        text.strip_prefix("<teammate-message").and_then(|rest| rest.split_once(">\n"))
    {
        let body = rest.split_once("</teammate-message>").map_or(rest, |(body, _)| body).trim();
        let summary = between(attributes, "summary=\"", "\"");
        return Some(if body.starts_with('{') {
            let kind = between(body, "\"type\":\"", "\"");
            Typed::Command(kind.map_or(body.into(), |kind| kind.replace('_', " ").into()))
        } else {
            Typed::Prompt { text: body.into(), summary }
        });
    }
    let text = text.strip_prefix("Your directive:").map_or(text, str::trim_start);
    Some(Typed::Prompt { text: without_harness(text), summary: plan_heading(text) })
}

/// A session that starts from an accepted plan opens with the same words as every other.
fn plan_heading(text: &str) -> Option<&str> {
    let plan = text.strip_prefix("Implement the following plan:")?;
    Some(plan.trim_start().lines().next()?.trim_start_matches(['#', ' ']))
}

fn command(text: &str) -> Option<Typed<'_>> {
    // A skill that was loaded for the agent.
    if text.contains("<skill-format>") {
        return None;
    }
    let arguments = element(text, "command-args").unwrap_or_default();
    let line = format!("{} {arguments}", element(text, "command-name")?).trim().to_owned().into();
    // Commands that expand to a prompt put their message first; built-in ones, their name.
    Some(if text.starts_with("<command-message>") {
        Typed::Prompt { text: line, summary: None }
    } else {
        Typed::Command(line)
    })
}

fn without_wrappers(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let name = text
            .strip_prefix('<')
            .and_then(|rest| WRAPPERS.iter().find(|name| rest.starts_with(**name)));
        let Some(name) = name else { return text };
        text = text.split_once(&format!("</{name}>")).map_or("", |(_, rest)| rest);
    }
}

/// Drops the paragraph that introduces a subagent's report or a workflow's task, and its indent.
pub(super) fn without_harness(text: &str) -> Cow<'_, str> {
    let opening = &text[..text.floor_char_boundary(512)];
    let start = HARNESS_STARTS.iter().find_map(|start| opening.find(start));
    let start = start.filter(|&start| start == 0 || text[..start].ends_with('\n'));
    match start.and_then(|start| Some((start, text[start..].split_once(HARNESS_END)?.1))) {
        Some((start, body)) => {
            let lines =
                body.split_inclusive('\n').map(|line| line.strip_prefix("  ").unwrap_or(line));
            std::iter::once(&text[..start]).chain(lines).collect()
        }
        None => text.into(),
    }
}

fn element<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    between(text, &format!("<{name}>"), &format!("</{name}>"))
}

pub(super) fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(text: &str) -> Option<Typed<'_>> {
        Some(Typed::Prompt { text: text.into(), summary: None })
    }

    #[test]
    fn wrappers_are_not_prompts() {
        assert_eq!(typed("<ide_opened_file>a.rs</ide_opened_file>\nFix it"), prompt("Fix it"));
        assert_eq!(typed("<div> is misaligned"), prompt("<div> is misaligned"));
        assert_eq!(typed("<task-notification>done</task-notification>"), None);
        assert_eq!(typed("[Request interrupted by user]"), None);
        assert_eq!(typed("[Workflow harness] Its text follows:\n  Scan\n  it"), prompt("Scan\nit"));
    }

    #[test]
    fn only_commands_that_reach_the_model_are_prompts() {
        let custom = "<command-message>review</command-message><command-name>/review</command-name><command-args>12</command-args>";
        assert_eq!(typed(custom), prompt("/review 12"));
        assert_eq!(
            typed("<command-name>/clear</command-name>"),
            Some(Typed::Command("/clear".into()))
        );
    }
}
