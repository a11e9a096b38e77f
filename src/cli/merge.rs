use std::path::{self, Path, PathBuf};

use kinlog::{Damage, Error, ForgetPlan};

use super::context::{Context, control};
use super::failure::{Failure, Outcome};
use super::forget::confirm;
use super::sync;
use crate::render::{merge, rewrite};

/// Take in another store, which is only read
///
/// Whatever both hold counts once. What was forgotten there is removed here too, after asking.
#[derive(clap::Args)]
#[command(visible_alias = "import", after_help = EXAMPLES)]
pub struct Args {
    /// The folder of a store or a backup, or a ccvault database
    store: PathBuf,
    /// Remove what was forgotten there without asking
    #[arg(long, short)]
    yes: bool,
    /// Remove nothing: leave the other store's tombstones out
    #[arg(long, conflicts_with = "yes")]
    keep: bool,
}

const EXAMPLES: &str = "\
Examples:
  kinlog merge /mnt/nas/kinlog/laptop
  kinlog import ~/.ccvault/ccvault.db";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let databases = [self.store.clone(), self.store.join("ccvault.db")];
        if let Some(database) = databases.into_iter().find(|path| path.is_file()) {
            return sync::Args::of(database).run(context);
        }
        let store = context.open()?;
        let mut plan = store.plan_merge(&self.store).map_err(|error| self.explain(error))?;
        if self.keep {
            plan.leave_out_tombstones();
        }
        let mut removed = 0;
        if let Some(removals) = plan.removals() {
            removed += self.agree("The other store has forgotten these:", removals, context)?;
        }
        let report = store.merge(plan, &control("Merging")?);
        let report = report.map_err(|error| self.explain(error))?;
        if let Some(plan) = &report.descendants {
            let why = "Merged. These turn out to descend from a forgotten session:";
            removed += self.agree(why, plan, context)?;
            store.forget(plan, &control("Rewriting the log")?)?;
        }
        if context.json {
            return context.write_json(&merge::merge_json(&report, removed));
        }
        Ok(merge::merge(&mut context.out, &report, removed)?)
    }

    /// Shows what would go and, unless a person agrees, fails. Returns how many sessions that is.
    fn agree(&self, why: &str, plan: &ForgetPlan, context: &mut Context) -> Outcome<u64> {
        if !context.json {
            context.note(why)?;
            rewrite::plan(&mut context.out, &context.screen, plan)?;
        }
        match if self.yes { Ok(()) } else { confirm(plan, context) } {
            Ok(()) => Ok(plan.sessions.len() as u64),
            Err(Failure::Failed { message, .. }) => {
                Err(Failure::with_hint(message, "--yes removes them, and --keep merges without"))
            }
            Err(failure) => Err(failure),
        }
    }

    fn explain(&self, error: Error) -> Failure {
        let hint = match &error {
            Error::WrongFolder { .. } => {
                "name the folder that holds another store's log/; `kinlog sync PATH` reads agents' files"
            }
            Error::Damaged(damage) if lies_in(damage, &self.store) => {
                "if it is still being copied, wait; else mend it with `kinlog --data-dir STORE audit --salvage`"
            }
            Error::SharedFile { .. } => "--keep merges without the other store's tombstones",
            _ => return error.into(),
        };
        Failure::with_hint(error, hint)
    }
}

/// Whether it is the store in `dir` that is damaged.
pub fn lies_in(damage: &Damage, dir: &Path) -> bool {
    let log = dir.join("log");
    damage.file.starts_with(&log)
        || path::absolute(log).is_ok_and(|log| damage.file.starts_with(log))
}
