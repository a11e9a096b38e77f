//! Hits, as text and as JSON.

use std::io::{self, Write};

use console::Style;
use kinlog::query::Search;
use kinlog::search::{Found, Hit, TextKind};
use kinlog::{Page, Role, SearchOptions, SessionId, Time, TurnId};
use serde::Serialize;

use super::number::{bytes, counted};
use super::text::fit;
use super::{Mask, Screen};

const INDENT: &str = "  ";

/// How every surface searches: each text is masked and sanitised whole, before its snippet is cut.
pub fn options(mask: Mask, page: Page) -> SearchOptions {
    let mut options = SearchOptions::new(page);
    options.prepare = mask.sanitiser();
    options
}

/// Where in a turn a hit is, in a word or two.
pub fn label(hit: &Hit) -> &'static str {
    match hit.kind {
        TextKind::Message | TextKind::Notice => hit.role.name(),
        TextKind::Thinking => "thinking",
        TextKind::ToolCall => "tool call",
        TextKind::ToolResult => "tool result",
    }
}

/// How much was found and under which filters, as one sentence.
pub fn summary(found: &Found, search: &Search) -> String {
    let filters = match search.filters() {
        [] => String::new(),
        filters => format!(", with {}", filters.join(" ")),
    };
    match found.hits.total {
        0 => format!("No hits{filters}."),
        hits => {
            format!("{} in {}{filters}.", counted(hits, "hit"), counted(found.sessions, "session"))
        }
    }
}

/// Says so if the answer may lack what a running sync has captured.
pub fn warning(found: &Found) -> Option<String> {
    let behind = bytes(found.unindexed_bytes);
    (found.unindexed_bytes > 0).then(|| {
        format!("A sync is running, and the last {behind} of the log is not searchable yet.")
    })
}

pub fn hits(out: &mut dyn Write, screen: &Screen, hits: &[Hit]) -> io::Result<()> {
    for (number, hit) in hits.iter().enumerate() {
        let session = &hit.session;
        if number > 0 {
            writeln!(out)?;
        }
        let place = format!("{} --from {}", screen.mask.one_line(&session.id), hit.ordinal);
        writeln!(out, "{}", screen.paint(Style::new().cyan(), place))?;

        let about = [session.project_name(), session.title.as_deref()].into_iter().flatten();
        let about = about
            .fold(format!("{} · {}", screen.minute(hit.at), label(hit)), |line, more| {
                format!("{line} · {}", screen.mask.one_line(more))
            });
        let width = screen.width.map_or(usize::MAX, |width| width.saturating_sub(INDENT.len()));
        writeln!(out, "{INDENT}{}", screen.faint(fit(&about, width)))?;
        if let Some(parent) = &session.parent {
            writeln!(
                out,
                "{INDENT}{}",
                screen.faint(format!("subagent of {}", screen.mask.one_line(parent)))
            )?;
        }

        let pieces = hit.snippet.pieces().map(|(piece, is_match)| {
            screen
                .paint(if is_match { Style::new().bold().yellow() } else { Style::new() }, piece)
                .to_string()
        });
        for line in textwrap::wrap(&pieces.collect::<String>(), width) {
            writeln!(out, "{INDENT}{line}")?;
        }
    }
    Ok(())
}

#[derive(Serialize)]
pub struct FoundJson<'a> {
    total: u64,
    sessions: u64,
    offset: u64,
    filters: &'a [String],
    unindexed_bytes: u64,
    hits: Vec<HitJson<'a>>,
}

#[derive(Serialize)]
struct HitJson<'a> {
    session_id: &'a SessionId,
    parent_session_id: Option<&'a SessionId>,
    root_session_id: &'a SessionId,
    source: &'a str,
    title: Option<&'a str>,
    project_path: Option<&'a str>,
    project_name: Option<&'a str>,
    turn_id: &'a TurnId,
    ordinal: u64,
    role: Role,
    kind: TextKind,
    at: Time,
    snippet: &'a str,
    /// The start and end of each match, in characters of the snippet.
    highlights: Vec<[usize; 2]>,
}

impl<'a> FoundJson<'a> {
    pub fn new(found: &'a Found, search: &'a Search) -> Self {
        Self {
            total: found.hits.total,
            sessions: found.sessions,
            offset: found.hits.offset,
            filters: search.filters(),
            unindexed_bytes: found.unindexed_bytes,
            hits: found.hits.items.iter().map(HitJson::from).collect(),
        }
    }
}

impl<'a> From<&'a Hit> for HitJson<'a> {
    fn from(hit: &'a Hit) -> Self {
        let Hit { session, snippet, .. } = hit;
        let in_chars = |byte| snippet.text[..byte].chars().count();
        Self {
            session_id: &session.id,
            parent_session_id: session.parent.as_ref(),
            root_session_id: &session.root,
            source: &session.source,
            title: session.title.as_deref(),
            project_path: session.project.as_deref(),
            project_name: session.project_name(),
            turn_id: &hit.turn,
            ordinal: hit.ordinal,
            role: hit.role,
            kind: hit.kind,
            at: hit.at,
            snippet: &snippet.text,
            highlights: snippet
                .highlights
                .iter()
                .map(|range| [range.start, range.end].map(in_chars))
                .collect(),
        }
    }
}
