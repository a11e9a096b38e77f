//! A line as a turn: whose words it holds, and the title that they make.

use super::line::{Line, Part};
use super::prompt::{UserInput, between, user_input};
use crate::model::{Attribute, Cue, Helper, ImportedTurn, Role, SessionId, TitleKind, TurnId};
use crate::sources::SessionWriter;
use crate::sources::json::{Parts, Text, parse, string};

/// Adds a line that is a part of the conversation. Only a message starts the session.
pub(super) fn add(line: &Line, id: TurnId, root: &SessionId, session: &mut SessionWriter) {
    if line.message.0.is_some() {
        session.start();
    }
    let queued = parse(line.text_outside_message().filter(|_| line.kind.is("attachment")));
    let content = line.message.get().map_or(&queued, |message| &message.content);
    let role = match &*line.kind {
        "system" => Role::System,
        "assistant" => Role::Assistant,
        _ => read_user_line(line, content, session),
    };
    if role == Role::Assistant
        && session.title.is_none()
        && let Some(text) = texts(content).next()
    {
        session.offer_title(TitleKind::Fallback, &text);
    }
    session.add(ImportedTurn {
        is_error: line.is_api_error_message.0 || line.parts().any(|part| part.is_error.0),
        overflow: line.parts().find_map(|part| overflow_stream(part, root)),
        ..session.turn(id, role)
    });
}

/// Decides whether a person, a tool or the program wrote a user's line, and offers it as a title.
fn read_user_line(line: &Line, content: &Parts<Part>, session: &mut SessionWriter) -> Role {
    let is_relayed = line.origin.get().is_some_and(|sender| sender.kind.is("coordinator"));
    let is_injected = line.is_compact_summary.0 || (line.is_meta.0 && !is_relayed);
    let mut is_users = false;
    if !is_injected {
        is_users = content.list().any(|part| matches!(&*part.kind, "image" | "document"));
        for text in texts(content) {
            let Some(input) = user_input(&text) else { continue };
            is_users |= !matches!(input, UserInput::Signal(_));
            match input {
                UserInput::Prompt { text, summary } => read_prompt(&text, summary, session),
                UserInput::Command(text) | UserInput::Signal(text) => {
                    session.offer_title(TitleKind::Fallback, &text)
                }
            }
        }
    }
    if content.list().any(|part| part.kind.is("tool_result")) {
        return Role::Tool;
    }
    if is_users { Role::User } else { Role::System }
}

fn read_prompt(text: &str, summary: Option<&str>, session: &mut SessionWriter) {
    // A subagent's first prompt is the one in the call that dispatched it.
    if session.has_parent && session.title < Some(TitleKind::Prompt) {
        session.claim(match text {
            "Warmup" => Attribute::Helper(Helper::Warmup),
            _ => Attribute::DispatchedBy(Cue::prompt(text)),
        });
    }
    session.offer_title(TitleKind::Prompt, summary.unwrap_or(text));
}

fn texts<'a>(content: &'a Parts<'a, Part<'a>>) -> impl Iterator<Item = Text<'a>> {
    let whole = content.text.get().map(|text| Text(text.into()));
    let listed = content.list().filter(|part| part.kind.is("text"));
    whole.into_iter().chain(listed.map(|part| string(part.text)))
}

/// The stream that holds all of a result of which the line has only a preview.
fn overflow_stream(part: &Part, root: &SessionId) -> Option<String> {
    part.content.filter(|content| content.get().starts_with("\"<persisted-output>"))?;
    let preview: Text = parse(part.content);
    let path = between(&preview, "saved to: ", "\n")?.replace('\\', "/");
    Some(match path.rsplit_once("/tool-results/") {
        Some((folder, name)) => format!("{}/tool-results/{name}", folder.rsplit('/').next()?),
        None => format!("{root}/tool-results/{}.txt", &*part.tool_use_id),
    })
}
