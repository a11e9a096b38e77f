//! A session as a document: Markdown, JSON or one HTML page.
//!
//! Each is written as its turns are read, so a large tree needs little memory.

mod html;
mod inert;
mod json;
mod markdown;
mod story;
mod timeline;

use std::io::{self, Write};

use kinlog::{SessionId, Store, TreeNode};

use super::Screen;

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

/// The format, and what goes in besides what was said and which tools were called.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub format: Format,
    pub subagents: bool,
    pub thinking: bool,
    pub tool_results: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] kinlog::Error),
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// What every format is made from.
#[derive(Clone, Copy)]
struct Export<'a> {
    store: &'a Store,
    screen: &'a Screen,
    options: &'a Options,
    /// The session, then each subagent that goes in, followed by its own.
    nodes: &'a [TreeNode],
}

pub fn write(
    out: &mut dyn Write,
    store: &Store,
    screen: &Screen,
    id: &SessionId,
    options: &Options,
) -> Result<(), Error> {
    let nodes = store.tree(id, if options.subagents { None } else { Some(0) })?;
    let export = Export { store, screen, options, nodes: &nodes };
    match options.format {
        Format::Markdown => markdown::write(out, export),
        Format::Html => html::write(out, export),
        Format::Json => json::write(out, export),
    }
}
