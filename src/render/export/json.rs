//! The JSON of `show`, with the same for each subagent nested under `subagents`.

use std::io::Write;

use kinlog::{Block, Page, Role, SessionId, Turn};

use super::story::PAGE;
use super::{Error, Export, Options};
use crate::render::json::{SessionJson, TurnJson, to_string, write_nested};

pub fn write(out: &mut dyn Write, export: Export) -> Result<(), Error> {
    write_nested(out, export.nodes, |out, node| {
        let session = to_string(&SessionJson::new(&node.session, &export.screen.prices))?;
        write!(out, r#"{{"session":{session},"turns":["#)?;
        write_turns(out, export, &node.session.id)?;
        Ok(write!(out, r#"],"subagents":["#)?)
    })
}

fn write_turns(out: &mut dyn Write, export: Export, id: &SessionId) -> Result<(), Error> {
    let mut separator = "";
    for offset in (0..).step_by(PAGE as usize) {
        let page = export.store.turns(id, Page { offset, limit: PAGE })?;
        let is_last = page.remaining() == 0;
        for (ordinal, turn) in (offset..).zip(page.items) {
            if let Some(turn) = wanted_part(turn, export.options) {
                write!(out, "{separator}{}", to_string(&TurnJson::from((ordinal, &turn)))?)?;
                separator = ",";
            }
        }
        if is_last {
            break;
        }
    }
    Ok(())
}

/// `None` if the options leave out all that the turn holds.
fn wanted_part(mut turn: Turn, options: &Options) -> Option<Turn> {
    let (had_blocks, role) = (!turn.blocks.is_empty(), turn.role);
    turn.blocks.retain(|block| match block {
        Block::Thinking(_) => options.thinking,
        Block::ToolResult { .. } => options.tool_results,
        _ => options.tool_results || role != Role::Tool,
    });
    (!had_blocks || !turn.blocks.is_empty()).then_some(turn)
}
