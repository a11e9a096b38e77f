use kinlog::{Session, Snapshot, TurnId, query};
use serde::Serialize;

use super::context::{Context, page};
use super::failure::{Failure, Outcome};
use crate::render::conversation::{self, Detail};
use crate::render::json::{SessionJson, TurnJson};

/// Show a session's conversation
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session: its id, or any unique start of it or of its last part
    id: String,
    /// The turn to start at: its number, counted from 0, or its id
    #[arg(long, value_name = "TURN")]
    from: Option<String>,
    /// The most turns to show; 0 for all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u64,
    /// Show all of each tool call, result and thought, not only its first lines
    #[arg(long)]
    full: bool,
}

const EXAMPLES: &str = "\
Examples:
  kinlog show 04fb                          its first page
  kinlog show agent-a7c3 --from 2 --full    a subagent, from its third turn, uncut";

#[derive(Serialize)]
struct Answer<'a> {
    session: SessionJson<'a>,
    turns: Vec<TurnJson<'a>>,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let snapshot = context.open_to_query()?;
        let session = query::session(&snapshot, &self.id)?;
        let from = match &self.from {
            Some(turn) => ordinal(&snapshot, &session, turn)?,
            None => 0,
        };
        let turns = snapshot.turns(&session.id, page(from, self.limit))?;
        if context.json {
            context.write_json(&Answer {
                session: SessionJson::new(&session, &context.screen.prices),
                turns: turns.numbered().map(TurnJson::from).collect(),
            })?;
        } else {
            let detail = if self.full { Detail::Full } else { Detail::Previews };
            conversation::header(&mut context.out, &context.screen, &session)?;
            conversation::turns(&mut context.out, &context.screen, &turns, detail)?;
        }
        let next = turns.total - turns.remaining();
        context.note_rest(
            &turns,
            "turn",
            &format!("--from {next} goes on, and --limit 0 shows all"),
        )
    }
}

/// A number is an ordinal if the session is that long, and otherwise an id.
fn ordinal(snapshot: &Snapshot, session: &Session, turn: &str) -> Outcome<u64> {
    let Session { id: session, turn_count, .. } = session;
    let by_id = match (turn.parse::<u64>(), TurnId::new(turn)) {
        (Ok(ordinal), _) if ordinal < (*turn_count).max(1) => return Ok(ordinal),
        (_, Ok(id)) => snapshot.turn_ordinal(session, &id)?,
        _ => None,
    };
    let hint = format!("its turns are numbered from 0 to {}", turn_count.saturating_sub(1));
    by_id.ok_or_else(|| Failure::with_hint(format_args!("{session} has no turn {turn:?}"), hint))
}
