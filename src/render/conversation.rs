//! A session's header and turns, as text.

use std::io::{self, Write};

use console::Style;
use kinlog::query::{Content, ToolUse};
use kinlog::usage::Bill;
use kinlog::{OriginKind, Paged, Role, Session, Turn};
use serde_json::Value;

use super::number::{self, brief, counted, exact};
use super::text::fit;
use super::{Mask, Screen, listing, table};

/// How many lines of a tool's input or output, a thought or a notice are shown, unless all are
/// asked for.
const PREVIEW_LINES: usize = 6;

/// Where lines may be of any length, those of a preview still end here.
const PREVIEW_WIDTH: usize = 200;

/// Arguments that say what a call is about, the most telling first.
const TELLING: [&str; 9] =
    ["description", "command", "cmd", "file_path", "pattern", "path", "url", "query", "subject"];

const GIST_WIDTH: usize = 160;

/// Marks the result of a call that failed.
pub const FAILED: &str = "✗ failed";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// What people and the model said in full, and the start of everything else.
    Previews,
    Full,
}

/// What a step shows, sanitised.
pub type Body = Content<Tool>;

pub fn sanitised(mask: Mask, content: Content) -> Body {
    match content {
        Content::Prompt(text) => Content::Prompt(trimmed(mask, &text)),
        Content::Answer(text) => Content::Answer(trimmed(mask, &text)),
        Content::Thinking(text) => Content::Thinking(trimmed(mask, &text)),
        Content::Notice(text) => Content::Notice(trimmed(mask, &text)),
        Content::Media(kind) => Content::Media(mask.one_line(&kind)),
        Content::Tool(ToolUse { call, result, .. }) => Content::Tool(Tool {
            name: call.as_ref().map_or("Result".into(), |call| mask.one_line(&call.name)),
            arguments: call.map(|call| argument_fields(mask, &call.input)).unwrap_or_default(),
            failed: result.as_ref().is_some_and(|result| result.is_error),
            output: result
                .map(|result| trimmed(mask, &result.text))
                .filter(|text| !text.is_empty()),
        }),
        Content::Subagents => Content::Subagents,
    }
}

/// Sanitised, and without empty lines around it.
fn trimmed(mask: Mask, text: &str) -> String {
    mask.sanitise(text).trim_end().trim_start_matches('\n').to_owned()
}

/// A call and its result, sanitised.
pub struct Tool {
    pub name: String,
    /// By name. Input that is no JSON object is one argument without a name.
    pub arguments: Vec<(String, String)>,
    pub output: Option<String>,
    pub failed: bool,
}

impl Tool {
    pub fn gist(&self) -> String {
        let named = |wanted| self.arguments.iter().find(|(name, _)| name == wanted);
        let telling = TELLING.into_iter().find_map(named).or(self.arguments.first());
        gist(telling.map(|(_, value)| value).or(self.output.as_ref()).map_or("", |text| text))
    }
}

/// The start of a text that is already sanitised, on one line.
pub fn gist(text: &str) -> String {
    let words = text.split_whitespace().take(GIST_WIDTH).collect::<Vec<_>>();
    fit(&words.join(" "), GIST_WIDTH).into()
}

pub fn header(out: &mut dyn Write, screen: &Screen, session: &Session) -> io::Result<()> {
    let title = listing::title(screen.mask, session);
    writeln!(out, "{}", screen.strong(fit(&title, screen.width.unwrap_or(usize::MAX))))?;
    table::write_fields(out, screen, &facts(screen, session))
}

/// What there is to say of a session, under labels.
pub fn facts(screen: &Screen, session: &Session) -> Vec<(&'static str, String)> {
    let used = |bill: &Bill| match bill.usage().total() {
        0 => "no recorded usage".into(),
        tokens => format!("{} tokens, {}", brief(tokens), screen.cost(bill)),
    };
    let absent = if session.parent_missing { " (not in the archive)" } else { "" };
    let call = session.spawned_by.as_ref().and_then(|by| by.tool_call_id.as_ref());
    let origin = |kind| session.origin.as_ref().filter(|origin| origin.kind == kind);
    let branch = session.git_branch.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
    let agent = [Some(&*session.source), session.agent_type.as_deref(), session.model.as_deref()];
    let took = number::duration(number::between(session.started_at, session.ended_at));
    let subagents = match (session.subagent_count, session.descendant_count) {
        (0, _) => None,
        (children, all) if children == all => Some(exact(all)),
        (children, all) => Some(format!("{} ({} at all depths)", exact(children), exact(all))),
    };
    let facts = [
        ("Session", Some(session.id.to_string())),
        ("Parent", session.parent.as_ref().map(|parent| format!("{parent}{absent}"))),
        ("Call", call.map(ToString::to_string)),
        ("Branch of", origin(OriginKind::Branch).map(|origin| origin.from.to_string())),
        ("Revision of", origin(OriginKind::Revision).map(|origin| origin.from.to_string())),
        ("Project", session.project.as_ref().map(|project| format!("{project}{branch}"))),
        ("Agent", Some(agent.into_iter().flatten().collect::<Vec<_>>().join(", "))),
        ("Started", Some(format!("{}, for {took}", screen.minute(session.started_at)))),
        ("Size", Some(format!("{}, {}", counted(session.turn_count, "turn"), used(&session.own)))),
        (
            "Subagents",
            subagents.map(|count| format!("{count}; with them, {}", used(&session.tree))),
        ),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label, screen.mask.one_line(&value?))))
        .collect()
}

pub fn turns(
    out: &mut dyn Write,
    screen: &Screen,
    turns: &Paged<Turn>,
    detail: Detail,
) -> io::Result<()> {
    for (ordinal, turn) in turns.numbered() {
        let colour = match turn.role {
            Role::User => Style::new().bold().green(),
            Role::Assistant => Style::new().bold().cyan(),
            Role::Tool | Role::System => Style::new().yellow(),
        };
        writeln!(
            out,
            "\n{} {}",
            screen.paint(colour, format!("#{ordinal} {}", turn.role)),
            screen.faint(screen.second(turn.at))
        )?;
        for block in &turn.blocks {
            let content = Content::of(turn.role, block);
            let is_speech = matches!(content, Content::Prompt(_) | Content::Answer(_));
            let (label, body) = describe(screen.mask, content);
            if let Some(label) = label {
                writeln!(out, "  {}", screen.strong(screen.mask.one_line(&label)))?;
            }
            let body = trimmed(screen.mask, &body).replace('\t', "    ");
            if is_speech || detail == Detail::Full {
                write_all(out, screen, &body)?
            } else {
                write_preview(out, screen, &body)?
            }
        }
    }
    Ok(())
}

/// The label of a block by itself, if it needs one, and its text. Neither is sanitised yet.
pub fn describe(mask: Mask, content: Content) -> (Option<String>, String) {
    match content {
        Content::Prompt(text) | Content::Answer(text) | Content::Notice(text) => (None, text),
        Content::Thinking(text) => (Some("(thinking)".into()), text),
        Content::Media(media_type) => (Some(format!("[{media_type}]")), String::new()),
        Content::Tool(ToolUse { call: Some(call), .. }) => (
            Some(format!("→ {}", call.name)),
            joined_arguments(&argument_fields(mask, &call.input)),
        ),
        Content::Tool(ToolUse { result: Some(result), .. }) => {
            (result.is_error.then(|| FAILED.into()), result.text)
        }
        Content::Tool(_) | Content::Subagents => (None, String::new()),
    }
}

/// A tool's arguments as `name: value` lines.
pub fn joined_arguments(fields: &[(String, String)]) -> String {
    let line = |(name, value): &(String, String)| match &**name {
        "" => value.clone(),
        _ => format!("{name}: {value}"),
    };
    fields.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A tool's arguments, sanitised, with those of one line first. Input that
/// is no JSON object is one argument without a name.
fn argument_fields(mask: Mask, input: &str) -> Vec<(String, String)> {
    let Ok(Value::Object(fields)) = serde_json::from_str(&mask.json(input)) else {
        return vec![(String::new(), mask.sanitise(input).into())];
    };
    let text = |(name, value): (String, Value)| match value {
        Value::String(text) => (mask.one_line(&name), mask.sanitise(&text).into()),
        other => (mask.one_line(&name), mask.sanitise(&other.to_string()).into()),
    };
    let mut fields: Vec<(String, String)> = fields.into_iter().map(text).collect();
    // What an edit removes is read before what it adds.
    fields.sort_by_key(|(name, value)| match &**name {
        "old_string" => 2,
        "new_string" => 3,
        _ => u8::from(value.contains('\n')),
    });
    fields
}

fn write_all(out: &mut dyn Write, screen: &Screen, text: &str) -> io::Result<()> {
    for line in text.lines() {
        // Words stay whole, so that a long path or address can still be copied.
        let wrap = |width: usize| {
            textwrap::wrap(
                line,
                textwrap::Options::new(width.saturating_sub(2))
                    .break_words(false)
                    .word_splitter(textwrap::WordSplitter::NoHyphenation),
            )
        };
        for part in screen.width.map_or_else(|| vec![line.into()], wrap) {
            writeln!(out, "{}{part}", if part.is_empty() { "" } else { "  " })?;
        }
    }
    Ok(())
}

fn write_preview(out: &mut dyn Write, screen: &Screen, text: &str) -> io::Result<()> {
    let width = screen.width.map_or(PREVIEW_WIDTH, |width| width.saturating_sub(2));
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    for line in lines.by_ref().take(PREVIEW_LINES) {
        writeln!(out, "  {}", screen.faint(fit(line, width)))?;
    }
    match lines.count() {
        0 => Ok(()),
        more => writeln!(
            out,
            "  {}",
            screen.faint(format!("… {} (--full)", counted(more as u64, "more line")))
        ),
    }
}
