//! A projection of your own: each session's number of turns, saved between runs and followed live.
//!
//! `cargo run --example busiest_sessions -- DIR [--follow]`, where `DIR` is any store.

use std::cmp::Reverse;
use std::time::Duration;

use kinlog::{Fact, Frame, Projection, Result, SessionId, Store, Table, Tables};

const TURNS: Table<SessionId, u64> = Table::new(0);

#[derive(Default)]
struct TurnsWritten;

impl Projection for TurnsWritten {
    const NAME: &'static str = "turns-written";
    const VERSION: u32 = 1;

    fn fold(&mut self, frame: &Frame, tables: &mut Tables) -> Result<()> {
        for event in frame.events() {
            // A turn that several of an agent's files hold is counted for each.
            if matches!(event.fact, Fact::Turn(_) | Fact::ImportedTurn(_)) {
                tables.update(TURNS, event.session, |turns| *turns += 1)?;
            }
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = std::env::args_os().nth(1).ok_or("name a store's folder")?;
    let is_following = std::env::args_os().any(|argument| argument == "--follow");
    let mut view = Store::open(dir)?.view::<TurnsWritten>();
    loop {
        let mut rows =
            view.read(|_, tables| tables.scan(TURNS, &()).collect::<Result<Vec<_>>>())?;
        rows.sort_by_key(|&(_, turns)| Reverse(turns));
        for (session, turns) in rows.iter().take(5) {
            println!("{turns:>7}  {session}");
        }
        if !is_following {
            return Ok(());
        }
        view.wait(Duration::MAX)?;
        println!();
    }
}
