//! Markdown, with each subagent as a quotation at the call that dispatched it.

use std::io::{self, Write};

use kinlog::{Role, Session};

use super::inert::{self, code, fenced, plain};
use super::story::{self, Step};
use super::{Error, Export};
use crate::render::conversation::{Tool, facts, joined_arguments};
use crate::render::text::one_line;
use crate::render::{Screen, listing};

/// Deeper subagents are quoted no further, so that a long chain stays readable.
const MAX_QUOTES: usize = 8;

pub fn write(out: &mut dyn Write, export: Export) -> Result<(), Error> {
    let Export { screen, nodes, .. } = export;
    writeln!(out, "{}", header(screen, "# ", &nodes[0].session))?;
    story::tell(export, |step, depth| {
        let heading = if depth == 0 { "##" } else { "####" };
        let text = match step {
            Step::Enter(chain) => header(screen, "### Subagent: ", &nodes[chain[0]].session),
            Step::Resume(node) => {
                format!("---\n\nThen, as {}:", code(&one_line(&nodes[*node].session.id)))
            }
            Step::Leave => return Ok(()),
            Step::Speaker(Role::User, at) => format!("{heading} User · {}", screen.second(*at)),
            Step::Speaker(_, at) => format!("{heading} Assistant · {}", screen.second(*at)),
            Step::Speech(_, text) => inert::markdown(text),
            Step::Thinking(text) => folded("Thinking", &inert::markdown(text)),
            Step::Notice(text) => folded("Notice", &fenced(text)),
            Step::Media(kind) => format!("*Attachment: {}*", plain(kind)),
            Step::Tool(tool) => call(tool),
        };
        // The blank line before a subagent is its parent's, which keeps siblings apart.
        let outer = if matches!(step, Step::Enter(_)) { depth - 1 } else { depth };
        write_quoted(out, outer, "")?;
        write_quoted(out, depth, &text)
    })
}

fn header(screen: &Screen, heading: &str, session: &Session) -> String {
    let facts = facts(screen, session).into_iter().map(|(label, value)| {
        let is_id = matches!(label, "Session" | "Parent" | "Call");
        let value = if is_id { code } else { plain }(&value);
        format!("\n- **{label}:** {value}")
    });
    format!("{heading}{}\n{}", plain(&listing::title(session)), facts.collect::<String>())
}

fn call(tool: &Tool) -> String {
    let failed = if tool.failed { " (failed)" } else { "" };
    let mut text = format!("**{}**{failed}", plain(&tool.name));
    if !tool.arguments.is_empty() {
        text += &format!("\n\n{}", fenced(&joined_arguments(&tool.arguments)));
    }
    text.extend(
        tool.output.iter().map(|output| format!("\n\n{}", folded("Output", &fenced(output)))),
    );
    text
}

fn folded(summary: &str, markdown: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>")
}

fn write_quoted(out: &mut dyn Write, depth: usize, text: &str) -> io::Result<()> {
    let quotes = "> ".repeat(depth.min(MAX_QUOTES));
    text.split('\n').try_for_each(|line| match line {
        "" => writeln!(out, "{}", quotes.trim_end()),
        // A tab's width depends on its column, so under a quotation it could change what a line is.
        _ if depth > 0 => writeln!(out, "{quotes}{}", line.replace('\t', "    ")),
        _ => writeln!(out, "{line}"),
    })
}
