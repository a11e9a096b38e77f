//! `audit --salvage`.

use super::context::Context;
use super::failure::Outcome;

pub fn run(_context: &mut Context) -> Outcome {
    todo!()
}
