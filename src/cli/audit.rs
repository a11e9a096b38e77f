use std::io::Write;

use kinlog::maintenance::{AuditReport, Check};

use super::context::{Context, page};
use super::failure::{Failure, Outcome};
use crate::render::audit;
use crate::render::number::counted;

/// Check the log, the archived files and the nine invariants
///
/// It reads the whole log, and exits with 1 if anything is broken. Orphans and conflicts are
/// counted, and are no fault.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kinlog audit
  kinlog audit --json --limit 0 | jq '.violations[].session'")]
pub struct Args {
    /// The most violations to list; 0 for all
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: u64,
    /// Rewrite the log around any damage, and list what was lost
    #[arg(long, conflicts_with = "limit")]
    salvage: bool,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        if self.salvage {
            return super::salvage::run(context);
        }
        let report = context.open()?.audit()?;
        let limit = usize::try_from(page(0, self.limit).limit).unwrap_or(usize::MAX);
        let written = if context.json {
            context.write_json(&audit::to_json(&report, limit))
        } else {
            audit::write(&mut context.out, &context.screen, &report, limit).map_err(Failure::from)
        };
        let written = written.and_then(|()| Ok(context.out.flush()?));
        if report.is_sound() {
            return written;
        }
        // The verdict matters more than a closed pipe.
        let found = counted(report.violations.len() as u64, "violation");
        let rest =
            if report.violations.len() > limit { "; `--limit 0` lists them all" } else { "" };
        Err(Failure::with_hint(format_args!("the audit found {found}{rest}"), remedy(&report)))
    }
}

fn remedy(report: &AuditReport) -> &'static str {
    let fails = |check| report.violations.iter().any(|violation| violation.check == check);
    if fails(Check::Log) {
        "restore a backup, or run `kinlog audit --salvage` to keep all that is intact"
    } else if fails(Check::Rebuildable) {
        "`kinlog rebuild` derives everything again from the log"
    } else {
        "`kinlog replay --session ID` shows a session's events, and `kinlog forget ID` removes it"
    }
}
