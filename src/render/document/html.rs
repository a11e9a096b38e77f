//! One HTML page that needs nothing else. It has no script: folding is the browser's own.

use std::io::{self, Write};

use askama::Template;
use kinlog::query::{Content, TreeLine, Visit};
use kinlog::{Prices, Role, Session, Time};

use super::timeline::Timeline;
use super::{Document, inert};
use crate::render::conversation::{self, Body};
use crate::render::number::{self, brief, counted, exact};
use crate::render::text::fit;
use crate::render::{Screen, listing, tree, usage};

const STYLE: &str = include_str!("../../../templates/page.css");

/// A title is often the start of a long prompt, which the page then shows in full.
const MAX_TITLE_WIDTH: usize = 110;

#[derive(Template)]
#[template(path = "top.html", whitespace = "minimize")]
struct Top {
    title: String,
    /// Where, when and by what it was done.
    setting: Vec<String>,
    figures: Vec<(&'static str, String)>,
    facts: Vec<(&'static str, String)>,
    timeline: Option<Timeline>,
    notes: Vec<String>,
}

#[derive(Template)]
#[template(path = "step.html", whitespace = "suppress")]
struct StepHtml<'a> {
    screen: &'a Screen,
    speaker: Option<Role>,
    at: Time,
    body: Body,
    depth: usize,
}

impl StepHtml<'_> {
    fn prose(&self, markdown: &str) -> String {
        inert::html(self.screen.mask, markdown)
    }

    fn name_of(&self, role: &Role) -> &'static str {
        match (role, self.depth) {
            (Role::User, 0) => "User",
            (Role::User, _) => "Task",
            _ => "Assistant",
        }
    }
}

#[derive(Template)]
#[template(path = "subagent.html", whitespace = "suppress")]
struct SubagentHtml<'a> {
    document: Document<'a>,
    visit: Visit,
    depth: usize,
}

/// What shows of a subagent while it is folded.
struct Card {
    node: usize,
    label: String,
    figures: String,
}

impl SubagentHtml<'_> {
    fn card(&self, line: &TreeLine) -> Card {
        let Document { tree, screen, .. } = self.document;
        let mut figures = vec![
            counted(line.turns, "turn"),
            number::duration(line.duration),
            screen.cost(&line.tree),
        ];
        if let below @ 1.. = tree.first_of(line).descendant_count {
            figures.insert(0, counted(below, "subagent"));
        }
        Card {
            node: line.members[0],
            label: tree::label(screen.mask, tree, line),
            figures: figures.join(" · "),
        }
    }

    fn identity(&self, node: &usize) -> String {
        let (screen, session) = (self.document.screen, self.document.session(*node));
        let parts = [Some(session.id.as_str()), session.model.as_deref()];
        parts
            .into_iter()
            .flatten()
            .map(|text| screen.mask.one_line(text))
            .collect::<Vec<_>>()
            .join(" · ")
    }
}

/// With `response_times`, the page starts with a timeline, on which they mark when work was done.
pub fn write_top(
    out: &mut dyn Write,
    document: Document,
    response_times: Option<Vec<Time>>,
) -> io::Result<()> {
    let (screen, session) = (document.screen, document.session(0));
    let top = Top {
        title: fit(&listing::title(screen.mask, session), MAX_TITLE_WIDTH).into(),
        setting: setting(screen, session),
        figures: figures(screen, session),
        facts: conversation::facts(screen, session),
        timeline: response_times.map(|times| Timeline::new(document, times)),
        notes: notes(document, session),
    };
    top.write_into(out)
}

pub fn write_visit(
    out: &mut dyn Write,
    document: Document,
    visit: Visit,
    depth: usize,
) -> io::Result<()> {
    match visit {
        // Each of those is visited next.
        Visit::Step(step) if step.content == Content::Subagents => return Ok(()),
        Visit::Step(step) => {
            let (screen, body) =
                (document.screen, conversation::sanitised(document.screen.mask, step.content));
            StepHtml { screen, speaker: step.speaker, at: step.at, body, depth }.write_into(out)?;
        }
        _ => SubagentHtml { document, visit, depth }.write_into(out)?,
    }
    writeln!(out)
}

pub fn write_end(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "</main>\n<footer>Exported by kinlog</footer>\n</body>\n</html>")
}

fn setting(screen: &Screen, session: &Session) -> Vec<String> {
    let started = session.started_at.timestamp().to_zoned_datetime(screen.zone.clone());
    let started = started.strftime("%-d %b %Y, %H:%M %Z").to_string();
    let parts = [
        session.project_name(),
        session.git_branch.as_deref(),
        Some(&session.source),
        session.model.as_deref(),
        Some(&started),
    ];
    parts.into_iter().flatten().map(|text| screen.mask.one_line(text)).collect()
}

fn figures(screen: &Screen, session: &Session) -> Vec<(&'static str, String)> {
    let took = number::duration(number::between(session.started_at, session.ended_at));
    let mut figures = vec![("Duration", took), ("Turns", exact(session.turn_count))];
    if session.descendant_count > 0 {
        figures.push(("Subagents", exact(session.descendant_count)));
    }
    if let tokens @ 1.. = session.tree.usage().total() {
        figures
            .extend([("Total tokens", brief(tokens)), ("Total cost", screen.cost(&session.tree))]);
    }
    figures
}

/// What a reader should know about the figures, and about what is not on the page.
fn notes(Document { screen, tree, parts }: Document, session: &Session) -> Vec<String> {
    let mut notes = Vec::new();
    if screen.prices.cost(&session.tree).amount.is_some() {
        notes.push(format!("Costs are at API prices of {}.", Prices::DATE));
    }
    notes.extend(usage::caveats(screen, &session.tree));
    let parts = [
        ("subagents", tree.left_out() == 0),
        ("thinking", parts.thinking),
        ("tool results", parts.tool_results),
    ];
    let left_out: Vec<_> =
        parts.iter().filter(|(_, is_in)| !is_in).map(|(part, _)| *part).collect();
    if !left_out.is_empty() {
        notes.push(format!("Left out: {}.", left_out.join(", ")));
    }
    notes
}
