use std::path::PathBuf;

use kinlog::Error;

use super::context::{Context, control};
use super::failure::{Failure, Outcome};
use crate::render::merge;

/// Copy the log to a folder, which is then a store itself
///
/// It is safe while syncs and appends go on. Run again, it copies only what is new.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A new or empty folder, or an earlier backup of this store
    dir: PathBuf,
}

const EXAMPLES: &str = "\
Examples:
  kinlog backup /mnt/nas/kinlog
  kinlog --data-dir /mnt/nas/kinlog audit    check the backup
  kinlog merge /mnt/nas/kinlog               get it back";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let outcome = context.open()?.backup(&self.dir, &control("Copying")?);
        let report = outcome.map_err(|error| match &error {
            Error::WrongFolder { what, .. } if what.contains("merge it") => Failure::with_hint(
                error,
                format!("`kinlog merge {}` takes in what only the backup has", self.dir.display()),
            ),
            Error::WrongFolder { .. } => Failure::with_hint(
                error,
                "name a new or empty folder; `kinlog merge DIR` takes in what another store holds",
            ),
            Error::Damaged(damage) if super::merge::lies_in(damage, &self.dir) => {
                Failure::with_hint(error, "the backup is damaged; back up to a new folder")
            }
            _ => error.into(),
        })?;
        if context.json {
            return context.write_json(&merge::backup_json(&report));
        }
        Ok(merge::backup(&mut context.out, &self.dir, &report)?)
    }
}
