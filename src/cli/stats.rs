use super::context::Context;
use super::failure::Outcome;
use crate::render::json::StatsJson;
use crate::render::overview;

/// Show the archive's totals and health
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let store = context.open_to_query()?;
        let stats = store.stats()?;
        if context.json {
            return context.write_json(&StatsJson::new(
                &stats,
                store.dir(),
                &context.screen.prices,
            ));
        }
        Ok(overview::stats(&mut context.out, &context.screen, store.dir(), &stats)?)
    }
}
