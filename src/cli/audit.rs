use std::io::Write;

use super::context::Context;
use super::failure::Outcome;
use crate::render::number::counted;

/// Check the log's chain of checksums
#[derive(clap::Args)]
pub struct Args {
    /// Rewrite the log around any damage, and list what was lost
    #[arg(long)]
    salvage: bool,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        if self.salvage {
            return super::salvage::run(context);
        }
        let report = context.open()?.audit()?;
        if context.json {
            return context.write_json(
                &serde_json::json!({"ok": true, "frames": report.frames, "events": report.events}),
            );
        }
        Ok(writeln!(
            context.out,
            "Verified {} in {}.",
            counted(report.events, "event"),
            counted(report.frames, "frame")
        )?)
    }
}
