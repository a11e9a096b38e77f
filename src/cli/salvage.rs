//! `audit --salvage`.

use kinlog::Store;

use super::context::{Context, control};
use super::failure::Outcome;
use crate::render::rewrite;

pub fn run(context: &mut Context) -> Outcome {
    let salvage = Store::salvage(&context.data_dir, &control("Salvaging")?)?;
    if context.json {
        context.write_json(&rewrite::salvage_json(&salvage))?;
    } else {
        rewrite::salvage(&mut context.out, &salvage)?;
    }
    if salvage.gaps.is_empty() {
        return Ok(());
    }
    context.note("`kinlog sync` takes in again what the agents still have, and `kinlog merge` what a backup has.")
}
