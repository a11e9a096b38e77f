use std::io::Write;

use super::context::Context;
use super::failure::Outcome;
use crate::render::json::StatsJson;
use crate::render::number::counted;

/// Derive everything again from the log alone
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let store = context.open()?;
        store.rebuild()?;
        let stats = store.stats()?;
        if context.json {
            let stats = StatsJson::new(&stats, store.dir(), &context.screen.prices);
            return context.write_json(&stats);
        }
        let (sessions, events) =
            (counted(stats.counts.sessions, "session"), counted(stats.events, "event"));
        Ok(writeln!(context.out, "Derived {sessions} from {events}.")?)
    }
}
