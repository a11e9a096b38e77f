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

const OUTPUTS: [&str; 5] = [
    "local-command-caveat",
    "bash-stdout",
    "bash-stderr",
    "local-command-stdout",
    "local-command-stderr",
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
pub(super) enum UserInput<'a> {
    /// A request to the model. It may come with a summary, which makes a better title.
    Prompt { text: Cow<'a, str>, summary: Option<&'a str> },
    /// A command that the program ran by itself.
    Command(Cow<'a, str>),
    /// A message between teammates' programs.
    Signal(Cow<'a, str>),
}

/// `None` if all of `text` was injected.
pub(super) fn user_input(text: &str) -> Option<UserInput<'_>> {
    let text = without_wrappers(text);
    if text.is_empty() || NOTICES.iter().any(|notice| text.starts_with(notice)) {
        return None;
    }
    // A skill that was loaded for the agent.
    if text.starts_with("<command-") && text.contains("<skill-format>") {
        return None;
    }
    if let Some((line, _)) = command_line(text) {
        // Commands that expand to a prompt put their message first; built-in ones, their name.
        return Some(if text.starts_with("<command-message>") {
            UserInput::Prompt { text: line.into(), summary: None }
        } else {
            UserInput::Command(line.into())
        });
    }
    if let Some((TeammateMessage { summary, body, .. }, _)) = teammate_message(text) {
        return Some(if body.starts_with('{') {
            let kind = between(body, "\"type\":\"", "\"");
            UserInput::Signal(kind.map_or(body.into(), |kind| kind.replace('_', " ").into()))
        } else {
            UserInput::Prompt { text: body.into(), summary }
        });
    }
    let text = text.strip_prefix("Your directive:").map_or(text, str::trim_start);
    Some(UserInput::Prompt { text: without_harness(text), summary: plan_heading(text) })
}

/// A session that starts from an accepted plan opens with the same words as every other.
fn plan_heading(text: &str) -> Option<&str> {
    let plan = text.strip_prefix("Implement the following plan:")?;
    Some(plan.trim_start().lines().next()?.trim_start_matches(['#', ' ']))
}

struct TeammateMessage<'a> {
    sender: &'a str,
    summary: Option<&'a str>,
    body: &'a str,
}

/// The message that `text` starts with, and what follows it.
fn teammate_message(text: &str) -> Option<(TeammateMessage<'_>, &str)> {
    let (attributes, rest) = text.strip_prefix("<teammate-message")?.split_once(">\n")?;
    let (body, rest) = rest.split_once("</teammate-message>").unwrap_or((rest, ""));
    let sender = between(attributes, "teammate_id=\"", "\"").unwrap_or("a teammate");
    let summary = between(attributes, "summary=\"", "\"");
    Some((TeammateMessage { sender, summary, body: body.trim() }, rest.trim_start()))
}

/// Each of the messages that `text` starts with under a line that names its sender, and then the rest.
fn with_senders(mut text: &str) -> String {
    let mut parts = Vec::new();
    while let Some((TeammateMessage { sender, summary, body }, rest)) = teammate_message(text) {
        let subject = summary.map(|summary| format!(" {summary}")).unwrap_or_default();
        parts.push(format!("From {sender}:{subject}\n\n{body}"));
        text = rest;
    }
    if !text.is_empty() {
        parts.push(text.into());
    }
    parts.join("\n\n")
}

/// A command as it was typed, and what follows its elements.
fn command_line(text: &str) -> Option<(String, &str)> {
    let (found, rest) =
        leading(text, ["command-name", "command-args", "command-message", "bash-input"]);
    let line = match found {
        [Some(name), arguments, ..] => format!("{name} {}", arguments.unwrap_or_default()),
        [.., Some(shell)] => format!("! {shell}"),
        _ => return None,
    };
    Some((line.trim_end().into(), rest))
}

/// A text as its writer saw it: commands and their output without markup, reports without harness.
pub(super) fn readable(text: &str) -> Cow<'_, str> {
    if teammate_message(text).is_some() {
        return with_senders(text).into();
    }
    let (line, rest) = command_line(text).map_or((None, text), |(line, rest)| (Some(line), rest));
    let (output, rest) = leading(rest, OUTPUTS);
    if rest.len() == text.len() {
        return without_harness(text);
    }
    let parts =
        line.as_deref().into_iter().chain(output.into_iter().flatten()).chain([rest.trim()]);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n").into()
}

/// The contents of those of `names` that `text` starts with, in any order, and what follows them.
fn leading<'a, const N: usize>(
    mut text: &'a str,
    names: [&str; N],
) -> ([Option<&'a str>; N], &'a str) {
    let mut found = [None; N];
    while let Some((name, body)) =
        text.trim_start().strip_prefix('<').and_then(|tag| tag.split_once('>'))
        && let Some(index) = names.iter().position(|wanted| *wanted == name)
        && found[index].is_none()
        && let Some((content, rest)) = body.split_once(&format!("</{name}>"))
    {
        (found[index], text) = (Some(content.trim()), rest);
    }
    (found, text)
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
fn without_harness(text: &str) -> Cow<'_, str> {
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

pub(super) fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(text: &str) -> Option<UserInput<'_>> {
        Some(UserInput::Prompt { text: text.into(), summary: None })
    }

    #[test]
    fn wrappers_are_not_prompts() {
        assert_eq!(user_input("<ide_opened_file>a.rs</ide_opened_file>\nFix it"), prompt("Fix it"));
        assert_eq!(user_input("<div> is misaligned"), prompt("<div> is misaligned"));
        assert_eq!(user_input("<task-notification>done</task-notification>"), None);
        assert_eq!(user_input("[Request interrupted by user]"), None);
        assert_eq!(
            user_input("[Workflow harness] Its text follows:\n  Scan\n  it"),
            prompt("Scan\nit")
        );
    }

    #[test]
    fn commands_and_their_output_lose_their_markup_and_nothing_else() {
        let command = "<command-name>/model</command-name>\n <command-message>model</command-message>\n <command-args>opus</command-args>";
        assert_eq!(readable(command), "/model opus");
        assert_eq!(readable("<bash-input>ls</bash-input> and more"), "! ls\nand more");
        assert_eq!(
            readable("<bash-stdout>a <b></bash-stdout><bash-stderr></bash-stderr>"),
            "a <b>"
        );
        assert_eq!(readable(" <bash-stdout>never closed"), " <bash-stdout>never closed");
    }

    #[test]
    fn teammates_messages_name_their_senders() {
        let first =
            "<teammate-message teammate_id=\"lead\" summary=\"Go\">\nTest it\n</teammate-message>";
        let second = "<teammate-message teammate_id=\"qa\">\nDone\n</teammate-message>";
        let expected = "From lead: Go\n\nTest it\n\nFrom qa:\n\nDone\n\nmore";
        assert_eq!(readable(&format!("{first}\n\n{second}\nmore")), expected);
    }

    #[test]
    fn only_commands_that_reach_the_model_are_prompts() {
        let custom = "<command-message>review</command-message><command-name>/review</command-name><command-args>12</command-args>";
        assert_eq!(user_input(custom), prompt("/review 12"));
        assert_eq!(
            user_input("<command-name>/clear</command-name>"),
            Some(UserInput::Command("/clear".into()))
        );
    }
}
