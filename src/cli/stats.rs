use super::context::Context;
use super::failure::Outcome;
use crate::render::json::StatsJson;
use crate::render::overview;

/// Show the archive's totals and health
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog stats --json | jq .subagent_sessions")]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let snapshot = context.open_to_query()?;
        let stats = snapshot.stats()?;
        if context.json {
            let stats = StatsJson::new(&stats, snapshot.store().dir(), &context.screen.prices);
            return context.write_json(&stats);
        }
        Ok(overview::stats(&mut context.out, &context.screen, snapshot.store().dir(), &stats)?)
    }
}
