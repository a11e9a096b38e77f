//! Writes a session as Markdown, JSON or one HTML page, and the archive as [`parquet`].
//!
//! Each is written as its turns are read, so a large tree needs little memory.

pub mod parquet;

use std::io::{self, Write};

use kinlog::query::{Parts, Tree, TreeWalk, Turns};
use kinlog::{Session, SessionId, Snapshot, Time};

use crate::render::document::{Document, html, markdown};
use crate::render::json::{SessionJson, TurnJson, to_string, write_nested};
use crate::render::{Mask, Screen};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Html,
    Json,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Markdown => "md",
            Self::Html => "html",
            Self::Json => "json",
        }
    }
}

/// The format, and what goes in.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub format: Format,
    pub subagents: bool,
    pub parts: Parts,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] kinlog::Error),
    #[error(transparent)]
    Write(#[from] io::Error),
}

pub fn write(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    screen: &Screen,
    id: &SessionId,
    options: &Options,
) -> Result<(), Error> {
    let tree = Tree::read(snapshot, id, if options.subagents { None } else { Some(0) })?;
    let parts = options.parts;
    let document = Document { screen, tree: &tree, parts };
    match options.format {
        Format::Markdown => {
            markdown::write_top(out, document)?;
            for visit in TreeWalk::new(snapshot, &tree, parts) {
                let (visit, depth) = visit?;
                markdown::write_visit(out, document, visit, depth)?;
            }
        }
        Format::Html => {
            html::write_top(out, document, response_times(snapshot, &tree)?)?;
            for visit in TreeWalk::new(snapshot, &tree, parts) {
                let (visit, depth) = visit?;
                html::write_visit(out, document, visit, depth)?;
            }
            html::write_end(out)?;
        }
        // That of `show`, with the same for each subagent nested under `subagents`.
        Format::Json => write_nested::<Error>(out, &tree.nodes, |out, node| {
            let session = to_string(screen.mask, &SessionJson::new(&node.session, &screen.prices))?;
            write!(out, r#"{{"session":{session},"turns":["#)?;
            write_turns(out, snapshot, screen.mask, &node.session, parts)?;
            Ok(write!(out, r#"],"subagents":["#)?)
        })?,
    }
    Ok(())
}

/// When the tree's sessions had responses, for the timeline. A session alone gets no timeline.
fn response_times(snapshot: &Snapshot, tree: &Tree) -> kinlog::Result<Option<Vec<Time>>> {
    if tree.nodes.len() < 2 {
        return Ok(None);
    }
    let mut times = Vec::new();
    for session in tree.nodes.iter().map(|node| &node.session) {
        let all = snapshot.responses(&session.id)?.into_iter().filter_map(|response| response.at);
        times.extend(all.filter(|at| (session.started_at..=session.ended_at).contains(at)));
    }
    Ok(Some(times))
}

fn write_turns(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    mask: Mask,
    session: &Session,
    parts: Parts,
) -> Result<(), Error> {
    let mut separator = "";
    for turn in Turns::of(snapshot, session) {
        let (ordinal, mut turn) = turn?;
        let had_blocks = !turn.blocks.is_empty();
        turn.blocks.retain(|block| parts.admits(turn.role, block));
        if had_blocks && turn.blocks.is_empty() {
            continue;
        }
        write!(out, "{separator}{}", to_string(mask, &TurnJson::from((ordinal, &turn)))?)?;
        separator = ",";
    }
    Ok(())
}
