//! `get_turns` and `get_session`.

use kinlog::query::{self, Content};
use kinlog::{Block, Role, Session, Turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::call::{Call, Mistake, Outcome, number};
use crate::mcp::paging::excerpt;
use crate::mcp::tool::Tool;
use crate::render::conversation::{FAILED, describe, facts};
use crate::render::number::counted;
use crate::render::orient::to_the_second;
use crate::render::text::fit;
use crate::render::{Mask, listing};

/// The most text in one answer, whatever is asked for.
const MAX_CHARS: u64 = 50_000;

/// How much of a tool call a line of Markdown shows.
const CALL_WIDTH: usize = 120;

/// How many turns are read at a time, where it is not known how many will be needed.
const BATCH: u64 = 64;

/// Read a session's turns in order, with tool calls, their results and thinking. Turns are numbered
/// from 0.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetTurns {
    session_id: String,
    /// How many turns to pass over. Without type, this is the ordinal to start at.
    #[serde(default)]
    offset: u64,
    /// Start after this turn, in place of offset.
    after_ordinal: Option<i64>,
    /// At most 50.
    #[serde(default = "number::<20>")]
    limit: u64,
    /// Only turns of this type.
    r#type: Option<TurnType>,
    /// How much of each turn's text to give; at most 50000.
    #[serde(default = "number::<1000>")]
    max_chars: u64,
    /// Where in each turn's text to start.
    #[serde(default)]
    from_char: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TurnType {
    User,
    Assistant,
    #[serde(alias = "tool")]
    ToolResult,
    System,
}

impl From<Role> for TurnType {
    fn from(role: Role) -> Self {
        match role {
            Role::User => Self::User,
            Role::Assistant => Self::Assistant,
            Role::Tool => Self::ToolResult,
            Role::System => Self::System,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Turns {
    session_id: String,
    turns: Vec<TurnRow>,
    /// How many turns the session has, of every type.
    turn_count: u64,
    offset: u64,
    limit: u64,
    has_more: bool,
    /// Null also if after_ordinal was given.
    next_offset: Option<u64>,
    next_after_ordinal: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct TurnRow {
    ordinal: u64,
    r#type: TurnType,
    at: String,
    text: String,
    /// How many characters follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    cut_chars: Option<u64>,
}

impl Tool for GetTurns {
    const NAME: &str = "get_turns";

    type Answer = Turns;

    fn answer(self, call: &mut Call) -> Outcome<Turns> {
        if self.after_ordinal.is_some() && self.offset > 0 {
            return Err(Mistake::new("give offset or after_ordinal, not both"));
        }
        let session = call.session(&self.session_id)?;
        let limit = call.at_most(50, "limit", self.limit);
        let max_chars = call.at_most(MAX_CHARS, "max_chars", self.max_chars);
        let (turns, has_more) = self.page(call, &session, limit, max_chars)?;

        let next_after_ordinal = turns.last().map(|last| last.ordinal).filter(|_| has_more);
        call.hints.extend(next_after_ordinal.map(more_follows));
        if let Some(cut) = turns.iter().find(|turn| turn.cut_chars.is_some()) {
            call.hints.push(format!(
                "For the rest of a cut turn such as {0}, pass offset {0}, limit 1, from_char {1} and a greater max_chars, without type.",
                cut.ordinal,
                self.from_char + max_chars,
            ));
        } else if turns.is_empty() {
            call.hints.push(none_there(&session));
        }
        Ok(Turns {
            session_id: session.id.to_string(),
            turn_count: session.turn_count,
            offset: self.offset,
            limit,
            has_more,
            next_offset: (has_more && self.after_ordinal.is_none())
                .then(|| self.offset + turns.len() as u64),
            next_after_ordinal,
            turns,
        })
    }
}

impl GetTurns {
    /// The turns that are asked for and fit in an answer, and whether another follows.
    fn page(
        &self,
        call: &Call,
        session: &Session,
        limit: u64,
        max_chars: u64,
    ) -> Outcome<(Vec<TurnRow>, bool)> {
        let first = first_after(self.after_ordinal);
        let (first, mut to_skip, batch) = match self.r#type {
            None => (first.saturating_add(self.offset), 0, limit + 1),
            Some(_) => (first, self.offset, BATCH),
        };
        let (mut rows, mut chars) = (Vec::new(), 0);
        for turn in query::Turns::of(call.snapshot, session).starting_at(first).in_batches_of(batch)
        {
            let (ordinal, turn) = turn?;
            if self.r#type.is_some_and(|wanted| wanted != turn.role.into()) {
                continue;
            } else if to_skip > 0 {
                to_skip -= 1;
                continue;
            } else if rows.len() as u64 == limit {
                return Ok((rows, true));
            }
            let whole = content(call.screen.mask, &turn);
            let (text, cut) = excerpt(&whole, self.from_char, max_chars);
            chars += text.chars().count() as u64;
            if chars > MAX_CHARS {
                return Ok((rows, true));
            }
            rows.push(TurnRow {
                ordinal,
                r#type: turn.role.into(),
                at: to_the_second(turn.at),
                text: text.into(),
                cut_chars: Some(cut).filter(|&cut| cut > 0),
            });
        }
        Ok((rows, false))
    }
}

/// Read a session as Markdown: all that the user and the assistant said, and a line for each tool call.
/// Tool results, thinking and notices are left to get_turns.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetSession {
    session_id: String,
    /// Start after this turn.
    after_ordinal: Option<i64>,
    /// At most 50000.
    #[serde(default = "number::<10_000>")]
    max_chars: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Document {
    session_id: String,
    /// Each turn is marked with its ordinal, as [12].
    markdown: String,
    turn_count: u64,
    has_more: bool,
    next_after_ordinal: Option<u64>,
}

impl Tool for GetSession {
    const NAME: &str = "get_session";

    type Answer = Document;

    fn answer(self, call: &mut Call) -> Outcome<Document> {
        let session = call.session(&self.session_id)?;
        let max_chars = call.at_most(MAX_CHARS, "max_chars", self.max_chars);
        let first = first_after(self.after_ordinal);
        let mut markdown = if first == 0 { header(call, &session) } else { String::new() };
        let mut room = max_chars.saturating_sub(markdown.chars().count() as u64);
        let (mut last_shown, mut next_after_ordinal) = (None, None);
        for turn in
            query::Turns::of(call.snapshot, &session).starting_at(first).in_batches_of(BATCH)
        {
            let (ordinal, turn) = turn?;
            let Some(section) = section(call.screen.mask, ordinal, &turn) else { continue };
            let (fitting, cut) = excerpt(&section, 0, room);
            if cut > 0 && last_shown.is_some() {
                next_after_ordinal = last_shown;
                break;
            } else if cut > 0 {
                let cut = counted(cut, "character");
                call.hints.push(format!("Turn {ordinal} lacks {cut}: get_turns reads all of it."));
            }
            markdown += fitting;
            room -= fitting.chars().count() as u64;
            last_shown = Some(ordinal);
        }
        call.hints.extend(next_after_ordinal.map(more_follows));
        if last_shown.is_none() {
            call.hints.push(none_there(&session));
        }
        Ok(Document {
            session_id: session.id.to_string(),
            markdown,
            turn_count: session.turn_count,
            has_more: next_after_ordinal.is_some(),
            next_after_ordinal,
        })
    }
}

fn header(call: &Call, session: &Session) -> String {
    let facts = facts(call.screen, session).into_iter();
    let facts = facts.map(|(label, value)| format!("- {label}: {value}\n"));
    format!("# {}\n{}", listing::title(call.screen.mask, session), facts.collect::<String>())
}

/// A turn as Markdown, unless it has neither speech nor a tool call.
fn section(mask: Mask, ordinal: u64, turn: &Turn) -> Option<String> {
    let mut section = String::new();
    if matches!(turn.role, Role::User | Role::Assistant) {
        let said = speech(mask, turn);
        if !said.is_empty() {
            section = format!("\n## [{ordinal}] {}\n{said}\n", turn.role);
        }
    }
    for block in &turn.blocks {
        let line = match block {
            Block::ToolCall { .. } => {
                fit(&mask.one_line(&labelled(mask, turn, block)), CALL_WIDTH).into()
            }
            Block::ToolResult { is_error: true, .. } => FAILED.to_owned(),
            _ => continue,
        };
        section += &format!("- [{ordinal}] {line}\n");
    }
    (!section.is_empty()).then_some(section)
}

/// Everything in a turn, masked.
fn content(mask: Mask, turn: &Turn) -> String {
    joined(mask, turn, |_| true)
}

/// What a turn says, masked.
pub fn speech(mask: Mask, turn: &Turn) -> String {
    joined(mask, turn, |block| matches!(block, Block::Text(_)))
}

fn joined(mask: Mask, turn: &Turn, is_wanted: fn(&&Block) -> bool) -> String {
    let blocks = turn.blocks.iter().filter(is_wanted).map(|block| labelled(mask, turn, block));
    mask.sanitise(blocks.collect::<Vec<_>>().join("\n").trim()).into()
}

fn labelled(mask: Mask, turn: &Turn, block: &Block) -> String {
    match describe(mask, Content::of(turn.role, block)) {
        (Some(label), text) => format!("{label}\n{text}"),
        (None, text) => text,
    }
}

/// A negative cursor stands before the first turn.
fn first_after(ordinal: Option<i64>) -> u64 {
    ordinal.and_then(|ordinal| u64::try_from(ordinal).ok()).map_or(0, |ordinal| ordinal + 1)
}

fn more_follows(last: u64) -> String {
    format!("More follows: pass after_ordinal {last}.")
}

fn none_there(session: &Session) -> String {
    format!(
        "No turn fits. The session has {}, numbered from 0.",
        counted(session.turn_count, "turn")
    )
}
