//! A step as styled lines of a given width.

use kinlog::query::Content;
use kinlog::{Role, Session};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;

use super::markdown::markdown;
use super::steps::Step;
use super::wrap::{mark, wrap};
use crate::render::conversation::{FAILED, Tool, gist};
use crate::render::number::counted;
use crate::render::text::fit;
use crate::render::{Mask, Screen, listing};
use crate::tui::theme;

/// A folded prompt shows so many lines, unless that would hide only a few.
const PROMPT_LINES: usize = 10;

/// How many of the subagents of one call are named below it.
const NAMED_CHILDREN: usize = 3;

type Lines = Vec<Line<'static>>;

pub struct Layout<'a> {
    pub screen: &'a Screen,
    pub session: &'a Session,
    pub width: usize,
    pub marks: Option<&'a Regex>,
    pub is_unfolded: bool,
}

impl Layout<'_> {
    pub fn lines(&self, step: &Step) -> Lines {
        let mut lines = Vec::new();
        if step.starts_paragraph {
            lines.push(Line::default());
        }
        if let Some(role) = step.speaker {
            lines.push(self.speaker(role, step));
        }
        let body = match &step.body {
            Content::Prompt(text) => self.prompt(text),
            Content::Answer(text) => markdown(self.screen.mask, text, self.width, self.marks),
            Content::Thinking(text) => self.aside("Thinking", text),
            Content::Notice(text) => self.aside("Notice", text),
            Content::Media(kind) => self.aside("Attached", kind),
            Content::Tool(tool) => self.tool(tool, !step.children.is_empty()),
            Content::Subagents => Vec::new(),
        };
        if body.is_empty() && step.children.is_empty() {
            lines.push(Line::default());
        }
        lines.extend(body);
        lines.extend(self.children(&step.children));
        lines
    }

    fn speaker(&self, role: Role, step: &Step) -> Line<'static> {
        let (name, style) = match role {
            Role::User if self.session.parent.is_some() => ("Task", theme::PERSON),
            Role::User => ("User", theme::PERSON),
            _ => ("Assistant", theme::ACCENT),
        };
        let when = format!("  {}  #{}", self.screen.minute(step.at), step.id.turn);
        Line::from(vec![Span::styled(name, style.bold()), Span::styled(when, theme::FAINT)])
    }

    /// `text` line by line, each after `margin`.
    fn plain(&self, text: &str, style: Style, margin: &'static str) -> Lines {
        let width = self.width.saturating_sub(Span::raw(margin).width());
        let lines = text.lines().map(|line| Line::styled(line.replace('\t', "    "), style));
        let mut lines: Lines =
            lines.flat_map(|line| wrap(&mark(line, self.marks), width)).collect();
        for line in &mut lines {
            line.spans.insert(0, Span::styled(margin, theme::FAINT));
        }
        lines
    }

    /// People paste logs and code, so a prompt is not taken for Markdown.
    fn prompt(&self, text: &str) -> Lines {
        let mut lines = self.plain(text, theme::PERSON, "");
        if !self.is_unfolded && lines.len() > PROMPT_LINES + 3 {
            let hidden = lines.drain(PROMPT_LINES..).count() as u64;
            lines.push(Line::styled(format!("▸ {}", counted(hidden, "more line")), theme::FAINT));
        }
        lines
    }

    fn aside(&self, label: &str, text: &str) -> Lines {
        let summary = if self.is_unfolded { String::new() } else { gist(text) };
        let label = Span::styled(label.to_owned(), theme::FAINT.italic());
        let mut lines = vec![self.fold_line(label, &summary, Span::default())];
        if self.is_unfolded {
            lines.extend(self.plain(text, theme::FAINT, "  "));
        }
        lines
    }

    fn tool(&self, tool: &Tool, dispatches: bool) -> Lines {
        let outcome = match tool.output.as_ref().map(|output| output.lines().count()) {
            _ if tool.failed => Span::styled(FAILED, theme::FAILURE),
            Some(count @ 2..) => Span::styled(format!("({count} lines)"), theme::FAINT),
            _ => Span::default(),
        };
        let style = if dispatches { theme::SUBAGENT } else { theme::PLAIN };
        let name = Span::styled(tool.name.clone(), style.bold());
        let folder = self.session.project.as_ref().map(|project| format!("{project}/"));
        let summary = tool.gist();
        let summary = folder.and_then(|folder| summary.strip_prefix(&folder)).unwrap_or(&summary);
        let mut lines = vec![self.fold_line(name, summary, outcome)];
        if self.is_unfolded {
            lines
                .extend(tool.arguments.iter().flat_map(|(name, value)| self.argument(name, value)));
            let style = if tool.failed { theme::FAILURE } else { theme::PLAIN };
            lines.extend(self.plain(tool.output.as_deref().unwrap_or_default(), style, "  │ "));
        }
        lines
    }

    fn argument(&self, name: &str, value: &str) -> Lines {
        match name {
            "old_string" => self.plain(value, theme::REMOVED, "  - "),
            "new_string" => self.plain(value, theme::ADDED, "  + "),
            "" => self.plain(value, theme::CODE, "  "),
            _ if value.contains('\n') => {
                let name = self.plain(&format!("{name}:"), theme::CODE, "  ");
                [name, self.plain(value, theme::CODE, "    ")].concat()
            }
            _ => self.plain(&format!("{name}: {value}"), theme::CODE, "  "),
        }
    }

    /// The line that stands for something that folds. The summary gives way to the rest.
    fn fold_line(
        &self,
        name: Span<'static>,
        summary: &str,
        outcome: Span<'static>,
    ) -> Line<'static> {
        let arrow = Span::styled(if self.is_unfolded { "▾ " } else { "▸ " }, theme::FAINT);
        let room = self.width.saturating_sub(name.width() + outcome.width() + 6);
        let summary = Span::styled(format!("  {}  ", fit(summary, room)), theme::FAINT);
        mark(vec![arrow, name, summary, outcome].into(), self.marks.filter(|_| !self.is_unfolded))
    }

    fn children(&self, children: &[Session]) -> Lines {
        let named = children.iter().take(NAMED_CHILDREN).map(|child| {
            let size = format!(
                "  {}, {}",
                counted(child.turn_count, "turn"),
                self.screen.cost(&child.tree)
            );
            let kind = child.agent_type.as_deref().unwrap_or("subagent");
            let kind = self.screen.mask.one_line(kind);
            let label = format!("  ↳ {kind}: {}", listing::title(self.screen.mask, child));
            let label = fit(&label, self.width.saturating_sub(size.chars().count())).into_owned();
            Line::from(vec![Span::styled(label, theme::SUBAGENT), Span::styled(size, theme::FAINT)])
        });
        let more = children.len().checked_sub(NAMED_CHILDREN).filter(|&more| more > 0);
        let more = more.map(|more| format!("  ↳ {}", counted(more as u64, "more subagent")));
        named.chain(more.map(|more| Line::styled(more, theme::SUBAGENT))).collect()
    }
}

/// Each label beside its value, which is sanitised and wrapped.
pub fn fields(
    mask: Mask,
    fields: &[(impl AsRef<str>, String)],
    label_style: Style,
    width: usize,
) -> Lines {
    let column =
        fields.iter().map(|(label, _)| label.as_ref().chars().count()).max().unwrap_or(0) + 2;
    let mut lines = Vec::new();
    for (label, value) in fields {
        let mut label = label.as_ref();
        for mut line in wrap(&mask.one_line(value).into(), width.saturating_sub(column)) {
            line.spans.insert(0, Span::styled(format!("{label:column$}"), label_style));
            lines.push(line);
            label = "";
        }
    }
    lines
}
