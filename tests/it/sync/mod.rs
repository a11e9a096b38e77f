//! Capturing Claude Code's files, whatever happens to them, and putting them back.

mod changes;
mod damage;
mod eras;
mod exclusions;
mod identity;
mod limits;
mod restore;
mod rewritten;
mod tokens;
pub mod transcript;
