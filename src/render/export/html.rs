//! One HTML page that needs nothing else. It has no script: folding is the browser's own.

use std::io::Write;

use askama::Template;
use kinlog::{Prices, Role, Session};

use super::story::{self, Step};
use super::timeline::Timeline;
use super::{Error, Export, inert};
use crate::render::number::{self, brief, counted, exact};
use crate::render::text::{fit, one_line};
use crate::render::tree::Line;
use crate::render::{Screen, conversation, listing, usage};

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
    export: Export<'a>,
    step: &'a Step,
    depth: usize,
}

/// What shows of a subagent while it is folded.
struct Card {
    node: usize,
    label: String,
    figures: String,
}

impl StepHtml<'_> {
    fn card(&self, chain: &[usize]) -> Card {
        let Export { nodes, screen, .. } = self.export;
        let (line, first) = (Line::of(nodes, chain), &nodes[chain[0]].session);
        let below =
            (first.descendant_count > 0).then(|| counted(first.descendant_count, "subagent"));
        let size =
            [counted(line.turns, "turn"), number::duration(line.duration), screen.cost(&line.tree)];
        Card {
            node: chain[0],
            label: one_line(&line.label()),
            figures: below.into_iter().chain(size).collect::<Vec<_>>().join(" · "),
        }
    }

    fn identity(&self, node: &usize) -> String {
        let session = &self.export.nodes[*node].session;
        let parts = [Some(session.id.as_str()), session.model.as_deref()];
        parts.into_iter().flatten().map(one_line).collect::<Vec<_>>().join(" · ")
    }

    fn speaker(&self, role: &Role) -> &'static str {
        match (role, self.depth) {
            (Role::User, 0) => "User",
            (Role::User, _) => "Task",
            _ => "Assistant",
        }
    }
}

pub fn write(out: &mut dyn Write, export: Export) -> Result<(), Error> {
    let (screen, session) = (export.screen, &export.nodes[0].session);
    let top = Top {
        title: fit(&listing::title(session), MAX_TITLE_WIDTH).into(),
        setting: setting(screen, session),
        figures: figures(screen, session),
        facts: conversation::facts(screen, session),
        timeline: (export.nodes.len() > 1).then(|| Timeline::new(export)).transpose()?,
        notes: notes(export, session),
    };
    top.write_into(out)?;
    story::tell(export, |step, depth| {
        StepHtml { export, step, depth }.write_into(out)?;
        writeln!(out)
    })?;
    Ok(writeln!(out, "</main>\n<footer>Exported by kinlog</footer>\n</body>\n</html>")?)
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
    parts.into_iter().flatten().map(one_line).collect()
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
fn notes(Export { screen, options, .. }: Export, session: &Session) -> Vec<String> {
    let is_priced = screen.prices.cost(&session.tree).amount.is_some();
    let mut notes =
        Vec::from_iter(is_priced.then(|| format!("Costs are at API prices of {}.", Prices::DATE)));
    notes.extend(usage::caveats(&screen.prices, &session.tree));
    let parts = [
        ("subagents", options.subagents || session.subagent_count == 0),
        ("thinking", options.thinking),
        ("tool results", options.tool_results),
    ];
    let left_out: Vec<_> =
        parts.iter().filter(|(_, is_in)| !is_in).map(|(part, _)| *part).collect();
    notes.extend((!left_out.is_empty()).then(|| format!("Left out: {}.", left_out.join(", "))));
    notes
}
