use kinlog::query::Tree;

use super::context::Context;
use super::failure::Outcome;
use crate::render::number::counted;
use crate::render::{json, tree};

/// Show a session's subagents, and theirs, with what each used
///
/// TOKENS and COST are a session's own, and the TREE columns add those of all below it. A cost with ≥
/// is a floor.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session: its id, or any unique start of it or of its last part
    id: String,
    /// How many levels to go down
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Give each warm-up, compaction and wake-up of a teammate its own line
    #[arg(long)]
    all: bool,
}

const EXAMPLES: &str = "\
Examples:
  kinlog tree 04fb
  kinlog tree 04fb --depth 1 --json";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let snapshot = context.open_to_query()?;
        let tree = Tree::read(&snapshot, &snapshot.resolve(&self.id)?, self.depth)?;
        if context.json {
            json::write_tree(&mut context.out, &context.screen, &tree.nodes)?;
        } else {
            let lines = tree.lines(!self.all);
            tree::write(&mut context.out, &context.screen, &tree, &lines)?;
            if lines.len() < tree.nodes.len() {
                context.note(format_args!(
                    "{} in {}; --all unfolds them.",
                    counted(tree.nodes.len() as u64, "session"),
                    counted(lines.len() as u64, "line")
                ))?;
            }
        }
        match tree.left_out() {
            0 => Ok(()),
            deeper => {
                context.note(format_args!("{} below --depth.", counted(deeper, "more subagent")))
            }
        }
    }
}
