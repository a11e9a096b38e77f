use std::io::{self, IsTerminal};
use std::sync::Arc;

use kinlog::query::{self, ListSessions};
use kinlog::{Page, Store};

use super::context::Context;
use super::failure::{Failure, Outcome, tell};
use super::{sync, trace};
use crate::tui::{self, App, Chores, Syncer, World};

/// Browse and search the archive in the terminal
///
/// It follows any sync that runs meanwhile. Press ? for the keys.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A session to open: its id, or any unique start of it or of its last part
    id: Option<String>,
}

const EXAMPLES: &str = "\
Examples:
  kinlog tui
  kinlog tui 04fb";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        if context.json || !io::stdout().is_terminal() {
            let message =
                "the browser needs a terminal; for text or JSON, use list-sessions, show or search";
            return Err(Failure::WrongCall(message.into()));
        }
        // Any deriving happens here, with its progress bar. Later, a bar would spoil the screen.
        ListSessions::new(Page::first(0)).run(&context.open()?.snapshot()?)?;
        let store = Store::open(&context.data_dir)?;
        let session =
            self.id.map(|id| store.read(|snapshot| query::session(snapshot, &id))).transpose()?;

        let plan = sync::Args::default().plan(context)?;
        let interrupted = super::context::stop_flag()?;
        let syncer: Syncer = Arc::new(move |store, control| plan.sync(store, control));
        let folder = std::path::absolute(".").unwrap_or_else(|_| ".".into());
        let world = World { store, screen: context.screen.clone() };
        let app = App::new(world, Chores::new(syncer, folder), session);
        // The screen has room for one warning at a time, so all are printed once it is closed.
        let mut warnings = Vec::new();
        let ended = tui::run(app, &interrupted, || {
            let held = trace::take_held();
            warnings.extend_from_slice(&held);
            held.last().cloned()
        });
        for warning in warnings {
            tell(warning);
        }
        ended.map_err(|error| Failure::new(format_args!("cannot use the terminal: {error}")))
    }
}
