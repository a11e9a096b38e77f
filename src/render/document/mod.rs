//! A tree's conversations as Markdown or as one HTML page, written a piece at a time.

pub mod html;
mod inert;
pub mod markdown;
mod timeline;

use kinlog::Session;
use kinlog::query::{Parts, Tree};

use super::Screen;

/// What each piece is drawn from.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub screen: &'a Screen,
    /// The session, and those of its subagents that go in.
    pub tree: &'a Tree,
    pub parts: Parts,
}

impl<'a> Document<'a> {
    fn session(self, node: usize) -> &'a Session {
        &self.tree.nodes[node].session
    }
}
