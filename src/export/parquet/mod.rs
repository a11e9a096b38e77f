//! The whole archive as four Parquet tables, partitioned by machine and month.

mod columns;
mod folder;
mod sink;
mod tables;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use kinlog::query::{Pairing, Turns};
use kinlog::usage::{Bill, CountedResponse};
use kinlog::{Block, Control, Page, Prices, Session, SessionId, Snapshot, Turn};

use crate::render::Screen;
use folder::{Folder, Published};
use sink::Sink;
use tables::{Answer, CallItem, Placed, Priced, Request, SessionItem, TurnItem, TurnStamp};

/// Once so many calls wait for their results, further ones wait without their input, which is read
/// again when their row is written.
const MAX_WAITING_INPUTS: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] kinlog::Error),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    #[error("cannot encode a table: {0}")]
    Encode(#[from] parquet::errors::ParquetError),
}

pub struct Report {
    /// Each table's name and number of rows.
    pub rows: [(&'static str, u64); 4],
    pub published: Published,
}

/// Writes the tables below `dir`, in place of this store's earlier export. If it fails or is stopped,
/// that one stays. Its progress is counted in sessions.
pub fn write(
    dir: &Path,
    snapshot: &Snapshot,
    screen: &Screen,
    control: &Control,
) -> Result<Report, Error> {
    let folder = Folder::open(dir, &snapshot.store().identity()?)?;
    let mut export = Export::new(snapshot, screen, &folder);
    let ids = snapshot.sessions_in_log_order()?;
    for (id, done) in ids.iter().zip(1..) {
        control.check()?;
        export.add(snapshot.session(id)?)?;
        control.report(done, ids.len() as u64);
    }
    let mut partitions = Vec::new();
    let rows = [
        export.sessions.finish(&mut partitions)?,
        export.turns.finish(&mut partitions)?,
        export.responses.finish(&mut partitions)?,
        export.calls.finish(&mut partitions)?,
    ];
    Ok(Report { rows, published: folder.publish(&rows.map(|(table, _)| table), &partitions)? })
}

struct Export<'a> {
    snapshot: &'a Snapshot,
    prices: &'a Prices,
    /// Of the parents met so far, so that a long chain is climbed once.
    depths: HashMap<SessionId, u64>,
    /// The current session's calls that have no result yet.
    waiting: Pairing<CallItem>,
    sessions: Sink<'a, Priced<SessionItem>>,
    turns: Sink<'a, TurnItem>,
    responses: Sink<'a, Priced<CountedResponse>>,
    calls: Sink<'a, CallItem>,
}

impl<'a> Export<'a> {
    fn new(snapshot: &'a Snapshot, screen: &'a Screen, folder: &'a Folder) -> Self {
        Self {
            snapshot,
            prices: &screen.prices,
            depths: HashMap::default(),
            waiting: Pairing::default(),
            sessions: Sink::new(folder, screen.mask),
            turns: Sink::new(folder, screen.mask),
            responses: Sink::new(folder, screen.mask),
            calls: Sink::new(folder, screen.mask),
        }
    }

    fn add(&mut self, session: Session) -> Result<(), Error> {
        let placed = Arc::new(Placed { depth: self.depth(&session)?, session });
        let Session { id, own, machines, started_at, .. } = &placed.session;
        let machines = serde_json::Value::from(machines.clone()).to_string();
        let item = self.priced(own, SessionItem { machines });
        self.sessions.push(&placed, Some(*started_at), item)?;
        for response in self.snapshot.responses(id)? {
            let item = self.priced(&response.bill(), response);
            self.responses.push(&placed, item.what.at, item)?;
        }
        for turn in Turns::of(self.snapshot, &placed.session) {
            let (ordinal, turn) = turn?;
            self.add_turn(&placed, ordinal, turn)?;
        }
        let mut unanswered: Vec<_> = std::mem::take(&mut self.waiting).into_unanswered().collect();
        unanswered.sort_by_key(|call| (call.turn.ordinal, call.block));
        for call in unanswered {
            self.add_call(&placed, call)?;
        }
        Ok(())
    }

    fn priced<T>(&self, bill: &Bill, what: T) -> Priced<T> {
        Priced { what, usage: bill.usage(), cost: self.prices.cost(bill) }
    }

    fn depth(&mut self, session: &Session) -> Result<u64, Error> {
        let mut climbed = Vec::new();
        let mut above = session.parent.clone().filter(|_| !session.parent_missing);
        while let Some(id) = above.take_if(|id| !self.depths.contains_key(id)) {
            let ancestor = self.snapshot.session(&id)?;
            above = ancestor.parent.filter(|_| !ancestor.parent_missing);
            climbed.push(id);
        }
        let top = above.and_then(|id| self.depths.get(&id)).map_or(0, |depth| depth + 1);
        let depth = top + climbed.len() as u64;
        self.depths.extend(climbed.into_iter().rev().zip(top..));
        Ok(depth)
    }

    fn add_turn(&mut self, placed: &Arc<Placed>, ordinal: u64, turn: Turn) -> Result<(), Error> {
        let has_error = turn.has_error();
        let Turn { id, role, at, blocks, model, .. } = turn;
        let turn = TurnStamp { id, ordinal, at };
        let (mut text, mut thinking, mut tool_calls) = (None, None, 0);
        for (content, block) in blocks.into_iter().zip(0..) {
            let bare = |id| CallItem { turn: turn.clone(), block, id, request: None, answer: None };
            match content {
                Block::Text(part) => add_paragraph(&mut text, part),
                Block::Thinking(part) => add_paragraph(&mut thinking, part),
                Block::ToolCall { id, name: tool, input } => {
                    tool_calls += 1;
                    let has_room = self.waiting.waiting_count() < MAX_WAITING_INPUTS;
                    let request = has_room.then_some(Request { tool, input });
                    let call = CallItem { request, ..bare(id.clone()) };
                    if let Some(unanswered) = self.waiting.call(id.as_ref(), call) {
                        self.add_call(placed, unanswered)?;
                    }
                }
                Block::ToolResult { call: id, text, is_error } => {
                    let answer = Some(Answer { at, text, is_error });
                    match self.waiting.result(id.as_ref()) {
                        Some(call) => self.add_call(placed, CallItem { answer, ..call })?,
                        None => {
                            self.calls.push(placed, Some(at), CallItem { answer, ..bare(id) })?
                        }
                    }
                }
                _ => {}
            }
        }
        let item = TurnItem { turn, role, model, text, thinking, tool_calls, has_error };
        self.turns.push(placed, Some(at), item)
    }

    fn add_call(&mut self, placed: &Arc<Placed>, mut call: CallItem) -> Result<(), Error> {
        if call.request.is_none() {
            let page = Page { offset: call.turn.ordinal, limit: 1 };
            let turns = self.snapshot.turns(&placed.session.id, page)?.items;
            let block = turns.into_iter().flat_map(|turn| turn.blocks).nth(call.block as usize);
            if let Some(Block::ToolCall { name: tool, input, .. }) = block {
                call.request = Some(Request { tool, input });
            }
        }
        self.calls.push(placed, Some(call.turn.at), call)
    }
}

fn add_paragraph(text: &mut Option<String>, paragraph: String) {
    match text {
        Some(text) => text.extend(["\n\n", &paragraph]),
        None => *text = Some(paragraph).filter(|paragraph| !paragraph.is_empty()),
    }
}
