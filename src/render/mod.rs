//! Turns answers into text and JSON. It does not know where they come from or go to.

pub mod audit;
pub mod conversation;
pub mod document;
pub mod files;
pub mod json;
pub mod listing;
mod mask;
pub mod merge;
pub mod number;
pub mod orient;
pub mod overview;
pub mod rewrite;
mod screen;
pub mod search;
pub mod table;
pub mod text;
pub mod tree;
pub mod usage;

pub use mask::Mask;
pub use screen::Screen;
