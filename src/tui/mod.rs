//! The terminal browser.
//!
//! [`keys`] turns a key into an action, [`app`] and [`views`] hold the state that actions change, and
//! [`draw`] paints that state without changing it. Only [`terminal`] touches the terminal.

mod app;
mod chores;
mod cursor;
mod document;
mod draw;
mod follow;
mod keys;
mod task;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod views;

pub use app::App;
pub use chores::{Chores, Syncer};
pub use terminal::run;

use kinlog::Store;

use crate::render::Screen;

/// What the browser shows, and the zone and prices to show it in.
#[derive(Clone)]
pub struct World {
    pub store: Store,
    pub screen: Screen,
}
