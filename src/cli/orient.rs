use serde::Serialize;

use super::context::Context;
use super::failure::Outcome;
use crate::render::orient::{Briefing, BriefingJson, staleness};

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
        let store = context.open()?;
        let briefing = Briefing::new(&store, &context.screen)?;
        let warnings = staleness(&store)?.into_iter().chain(briefing.caveats()).collect();
        if context.json {
            let briefing = briefing.into_json();
            return context.write_json(&Answer { briefing, warnings });
        }
        Ok(briefing.write(&mut context.out, warnings)?)
    }
}
