use kinlog::Time;
use kinlog::query::{Briefing, Freshness};
use serde::Serialize;

use super::context::Context;
use super::failure::Outcome;
use crate::render::orient::{self, BriefingJson};

/// Brief an agent on what the archive holds, and how to query it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog orient --json")]
pub struct Args {}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    briefing: BriefingJson,
    warnings: Vec<String>,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let snapshot = context.open()?.snapshot()?;
        let prices = &context.screen.prices;
        let briefing = Briefing::read(&snapshot, prices)?;
        let staleness = orient::staleness(Freshness::read(&snapshot, Time::now())?);
        let warnings =
            staleness.into_iter().chain(orient::caveats(&briefing, &context.screen)).collect();
        if context.json {
            let briefing = BriefingJson::new(briefing, snapshot.store().dir(), prices);
            return context.write_json(&Answer { briefing, warnings });
        }
        Ok(orient::write(
            &mut context.out,
            &context.screen,
            snapshot.store().dir(),
            &briefing,
            warnings,
        )?)
    }
}
