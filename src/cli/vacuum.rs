use std::io::Write;

use super::context::{Context, control};
use super::failure::Outcome;
use crate::render::rewrite;

/// Repack the log to take less space, keeping everything
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let report = context.open()?.vacuum(&control("Repacking")?)?;
        if context.json {
            return context.write_json(&rewrite::report_json(&report));
        }
        Ok(writeln!(context.out, "Repacked the log from {}.", rewrite::sizes(&report))?)
    }
}

/// The first half of `sync --reparse`.
pub fn reparse(context: &mut Context) -> Outcome {
    let report = context.open()?.reparse(&control("Reparsing")?)?;
    context.note(format_args!(
        "Read every archived file again; the log went from {}.",
        rewrite::sizes(&report)
    ))
}
