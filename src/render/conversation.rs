//! A session's header and turns, as text.

use std::io::{self, Write};

use console::Style;
use kinlog::{Bill, Block, OriginKind, Paged, Role, Session, Turn};
use serde_json::Value;

use super::number::{self, brief, counted, exact};
use super::text::{fit, one_line, sanitise};
use super::{Screen, listing, mask, table};

/// How many lines of a tool's input or output, a thought or a notice are shown, unless all are asked for.
const PREVIEW_LINES: usize = 6;

/// Where lines may be of any length, those of a preview still end here.
const PREVIEW_WIDTH: usize = 200;

/// Arguments that say what a call is about, the most telling first.
const TELLING: [&str; 9] =
    ["description", "command", "cmd", "file_path", "pattern", "path", "url", "query", "subject"];

const GIST_WIDTH: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// What people and the model said in full, and the start of everything else.
    Previews,
    Full,
}

/// A call and its result, sanitised.
#[derive(Default)]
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
    let title = listing::title(session);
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
    facts.into_iter().filter_map(|(label, value)| Some((label, one_line(&value?)))).collect()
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
            let is_speech = matches!(block, Block::Text(_)) && turn.role != Role::System;
            let (label, body) = describe(block);
            label
                .iter()
                .try_for_each(|label| writeln!(out, "  {}", screen.strong(one_line(label))))?;
            let body =
                sanitise(body.trim_end().trim_start_matches(['\r', '\n'])).replace('\t', "    ");
            if is_speech || detail == Detail::Full {
                write_all(out, screen, &body)?
            } else {
                write_preview(out, screen, &body)?
            }
        }
    }
    Ok(())
}

/// A block's label, if it needs one, and its text.
pub fn describe(block: &Block) -> (Option<String>, String) {
    match block {
        Block::Text(text) | Block::ToolResult { text, is_error: false, .. } => (None, text.clone()),
        Block::ToolResult { text, .. } => (Some("✗ failed".into()), text.clone()),
        Block::Thinking(text) => (Some("(thinking)".into()), text.clone()),
        Block::ToolCall { name, input, .. } => (Some(format!("→ {name}")), arguments(input)),
        Block::Media(media_type) => (Some(format!("[{media_type}]")), String::new()),
    }
}

/// A tool's input as `name: value` lines, the short ones first.
pub fn arguments(input: &str) -> String {
    joined_arguments(&argument_fields(input))
}

pub fn joined_arguments(fields: &[(String, String)]) -> String {
    let line = |(name, value): &(String, String)| match &**name {
        "" => value.clone(),
        _ => format!("{name}: {value}"),
    };
    fields.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A tool's arguments, sanitised, with those of one line first. Input that
/// is no JSON object is one argument without a name.
pub fn argument_fields(input: &str) -> Vec<(String, String)> {
    let Ok(Value::Object(fields)) = serde_json::from_str(&mask::json(input)) else {
        return vec![(String::new(), sanitise(input).into())];
    };
    let text = |(name, value): (String, Value)| match value {
        Value::String(text) => (one_line(&name), sanitise(&text).into()),
        other => (one_line(&name), sanitise(&other.to_string()).into()),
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
    lines
        .by_ref()
        .take(PREVIEW_LINES)
        .try_for_each(|line| writeln!(out, "  {}", screen.faint(fit(line, width))))?;
    match lines.count() {
        0 => Ok(()),
        more => writeln!(
            out,
            "  {}",
            screen.faint(format!("… {} (--full)", counted(more as u64, "more line")))
        ),
    }
}
