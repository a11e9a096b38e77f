use std::io::Write;
use std::time::Duration;

use kinlog::{APPENDED, Error, Position, SessionId, Store, StoredEvent};

use super::context::Context;
use super::failure::Outcome;
use crate::render::Mask;
use crate::render::json::{self, EventJson};

/// Print the log's events in order, exact and unmasked
#[derive(clap::Args)]
#[command(after_help = "Example:
  kinlog replay --json --follow | jq 'select(.type == \"subagent_parent\")'")]
pub struct Args {
    /// The position of the first event to print
    #[arg(long, value_name = "POSITION")]
    from: Option<Position>,
    /// The position of the last event to print
    #[arg(long, value_name = "POSITION")]
    to: Option<Position>,
    /// Only the events about this session. With --follow it may be yet to start, so an appended one
    /// needs its whole id
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Go on printing events as any process appends them
    #[arg(long, conflicts_with = "to")]
    follow: bool,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        context.screen.mask = Mask::Off;
        let store = context.open()?;
        let session = match &self.session {
            Some(name) if self.follow => Some(session_to_follow(&store, name, context)?),
            Some(name) => Some(store.resolve(name)?),
            None => None,
        };
        if let Some(to) = self.to {
            store.check_position(to)?;
        }
        let mut replay = store.replay(self.from)?;
        loop {
            for frame in &mut replay {
                for event in frame?.events() {
                    if self.to.is_some_and(|to| event.position > to) {
                        return Ok(());
                    }
                    if session.as_ref().is_none_or(|session| session == event.session) {
                        write_event(context, event)?;
                    }
                }
            }
            context.out.flush()?;
            if !self.follow || !replay.wait(Duration::MAX)? {
                return Ok(());
            }
        }
    }
}

/// `worker-1` may be yet to start, whether or not `worker-10` and `worker-11` have.
fn session_to_follow(store: &Store, name: &str, context: &mut Context) -> Outcome<SessionId> {
    let is_appended =
        |id: &SessionId| store.session(id).is_ok_and(|session| session.source == APPENDED);
    match store.resolve_strictly(name) {
        Err(Error::UnknownSession(_)) => {}
        Err(Error::AmbiguousSession { candidates, .. }) if candidates.iter().all(is_appended) => {}
        resolved => return Ok(resolved?),
    }
    let id = SessionId::new(name).map_err(Error::from)?;
    context.note(format_args!("No session has the id {id} yet; waiting for it."))?;
    Ok(id)
}

fn write_event(context: &mut Context, event: StoredEvent) -> Outcome {
    let event = EventJson::from(event);
    if !context.json {
        let Context { out, screen, .. } = context;
        write!(
            out,
            "{} {} {} ",
            screen.faint(&event.position),
            screen.strong(event.kind),
            screen.mask.one_line(event.session)
        )?;
        return Ok(json::write(out, screen.mask, &event.fields)?);
    }
    context.write_json(&event)
}
