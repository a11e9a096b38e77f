//! Markdown, with each subagent as a quotation at the call that dispatched it.

use std::io::{self, Write};

use kinlog::query::{Content, Step, Visit};
use kinlog::{Role, Session};

use super::Document;
use super::inert::{self, code, fenced, plain};
use crate::render::conversation::{Tool, facts, joined_arguments, sanitised};
use crate::render::{Screen, listing};

/// Deeper subagents are quoted no further, so that a long chain stays readable.
const MAX_QUOTES: usize = 8;

pub fn write_top(out: &mut dyn Write, document: Document) -> io::Result<()> {
    writeln!(out, "{}", header(document.screen, "# ", document.session(0)))
}

pub fn write_visit(
    out: &mut dyn Write,
    document: Document,
    visit: Visit,
    depth: usize,
) -> io::Result<()> {
    let screen = document.screen;
    match visit {
        Visit::Enter(line) => {
            // The blank line before a subagent is its parent's, which keeps siblings apart.
            write_quoted(out, depth - 1, "")?;
            let session = document.tree.first_of(&line);
            write_quoted(out, depth, &header(screen, "### Subagent: ", session))
        }
        Visit::Resume(node) => {
            let id = code(&screen.mask.one_line(&document.session(node).id));
            write_paragraph(out, depth, &format!("---\n\nThen, as {id}:"))
        }
        Visit::Leave => Ok(()),
        Visit::Step(step) => write_step(out, screen, step, depth),
    }
}

fn write_step(out: &mut dyn Write, screen: &Screen, step: Step, depth: usize) -> io::Result<()> {
    if let Some(role) = step.speaker {
        let heading = if depth == 0 { "##" } else { "####" };
        let name = if role == Role::User { "User" } else { "Assistant" };
        write_paragraph(out, depth, &format!("{heading} {name} · {}", screen.second(step.at)))?;
    }
    let text = match sanitised(screen.mask, step.content) {
        Content::Prompt(text) | Content::Answer(text) => inert::markdown(&text),
        Content::Thinking(text) => folded("Thinking", &inert::markdown(&text)),
        Content::Notice(text) => folded("Notice", &fenced(&text)),
        Content::Media(kind) => format!("*Attachment: {}*", plain(&kind)),
        Content::Tool(tool) => call(&tool),
        // Each of those is visited next.
        Content::Subagents => return Ok(()),
    };
    write_paragraph(out, depth, &text)
}

fn header(screen: &Screen, heading: &str, session: &Session) -> String {
    let facts = facts(screen, session).into_iter().map(|(label, value)| {
        let is_id = matches!(label, "Session" | "Parent" | "Call");
        let value = if is_id { code } else { plain }(&value);
        format!("\n- **{label}:** {value}")
    });
    format!(
        "{heading}{}\n{}",
        plain(&listing::title(screen.mask, session)),
        facts.collect::<String>()
    )
}

fn call(tool: &Tool) -> String {
    let failed = if tool.failed { " (failed)" } else { "" };
    let mut text = format!("**{}**{failed}", plain(&tool.name));
    if !tool.arguments.is_empty() {
        text += &format!("\n\n{}", fenced(&joined_arguments(&tool.arguments)));
    }
    if let Some(output) = &tool.output {
        text += &format!("\n\n{}", folded("Output", &fenced(output)));
    }
    text
}

fn folded(summary: &str, markdown: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>")
}

fn write_paragraph(out: &mut dyn Write, depth: usize, text: &str) -> io::Result<()> {
    write_quoted(out, depth, "")?;
    write_quoted(out, depth, text)
}

fn write_quoted(out: &mut dyn Write, depth: usize, text: &str) -> io::Result<()> {
    let quotes = "> ".repeat(depth.min(MAX_QUOTES));
    for line in text.split('\n') {
        match line {
            "" => writeln!(out, "{}", quotes.trim_end())?,
            // A tab's width depends on its column, so under a quotation it could change what a line is.
            _ if depth > 0 => writeln!(out, "{quotes}{}", line.replace('\t', "    "))?,
            _ => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}
