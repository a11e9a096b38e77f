//! Turns answers into text and JSON. It does not know where they come from or go to.

pub mod audit;
pub mod conversation;
pub mod json;
pub mod listing;
pub mod number;
pub mod overview;
mod screen;
pub mod search;
pub mod table;
pub mod text;
pub mod tree;

pub use screen::Screen;
