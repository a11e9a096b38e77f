use super::context::Context;
use super::failure::Outcome;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _context: &mut Context) -> Outcome {
        todo!()
    }
}
