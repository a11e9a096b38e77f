//! The whole archive as four Parquet tables, partitioned by machine and month.

mod columns;
mod folder;
mod sink;
mod tables;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;
use indexmap::IndexMap;
use kinlog::{Bill, Block, CallId, CountedResponse, Page, Prices, Session, SessionId, Store, Turn};

use folder::{Folder, Published};
use sink::Sink;
use tables::{Answer, CallItem, Placed, Priced, Request, SessionItem, TurnItem, TurnStamp};

const PAGE_TURNS: u64 = 256;

/// A call is written without its result once this many later ones wait for theirs.
const MAX_OPEN_CALLS: usize = 1024;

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
/// that one stays. `observe` is told the sessions done and the sessions in all.
pub fn write(
    dir: &Path,
    store: &Store,
    prices: &Prices,
    stop: &AtomicBool,
    mut observe: impl FnMut(u64, u64),
) -> Result<Report, Error> {
    let folder = Folder::open(dir, &store.identity()?)?;
    let mut export = Export::new(store, prices, &folder);
    let ids = store.sessions_in_log_order()?;
    for (id, done) in ids.iter().zip(1..) {
        if stop.load(Relaxed) {
            return Err(kinlog::Error::Stopped.into());
        }
        export.add(store.session(id)?)?;
        observe(done, ids.len() as u64);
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
    store: &'a Store,
    prices: &'a Prices,
    /// Of the parents met so far, so that a long chain is climbed once.
    depths: HashMap<SessionId, u64>,
    /// The current session's calls that have no result yet, oldest first.
    open_calls: IndexMap<CallId, CallItem>,
    sessions: Sink<'a, Priced<SessionItem>>,
    turns: Sink<'a, TurnItem>,
    responses: Sink<'a, Priced<CountedResponse>>,
    calls: Sink<'a, CallItem>,
}

impl<'a> Export<'a> {
    fn new(store: &'a Store, prices: &'a Prices, folder: &'a Folder) -> Self {
        Self {
            store,
            prices,
            depths: HashMap::default(),
            open_calls: IndexMap::new(),
            sessions: Sink::new(folder),
            turns: Sink::new(folder),
            responses: Sink::new(folder),
            calls: Sink::new(folder),
        }
    }

    fn add(&mut self, session: Session) -> Result<(), Error> {
        let placed = Arc::new(Placed { depth: self.depth(&session)?, session });
        let Session { id, own, machines, started_at, turn_count, .. } = &placed.session;
        let machines = serde_json::Value::from(machines.clone()).to_string();
        let item = self.priced(own, SessionItem { machines });
        self.sessions.push(&placed, Some(*started_at), item)?;
        for response in self.store.responses(id)? {
            let item = self.priced(&response.bill(), response);
            self.responses.push(&placed, item.what.at, item)?;
        }
        for offset in (0..*turn_count).step_by(PAGE_TURNS as usize) {
            let page = Page { offset, limit: PAGE_TURNS.min(turn_count - offset) };
            for (turn, ordinal) in self.store.turns(id, page)?.items.into_iter().zip(offset..) {
                self.add_turn(&placed, ordinal, turn)?;
            }
        }
        let unanswered = std::mem::take(&mut self.open_calls);
        unanswered.into_values().try_for_each(|call| self.add_call(&placed, call))
    }

    fn priced<T>(&self, bill: &Bill, what: T) -> Priced<T> {
        Priced { what, usage: bill.usage(), cost: self.prices.cost(bill) }
    }

    fn depth(&mut self, session: &Session) -> Result<u64, Error> {
        let mut climbed = Vec::new();
        let mut above = session.parent.clone().filter(|_| !session.parent_missing);
        while let Some(id) = above.take_if(|id| !self.depths.contains_key(id)) {
            let ancestor = self.store.session(&id)?;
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
                    let request = Some(Request { tool, input });
                    self.open_call(placed, CallItem { request, ..bare(id) })?;
                }
                Block::ToolResult { call: id, text, is_error } => {
                    let call = id.as_ref().and_then(|id| self.open_calls.shift_remove(id));
                    let answer = Some(Answer { at, text, is_error });
                    self.add_call(placed, CallItem { answer, ..call.unwrap_or_else(|| bare(id)) })?;
                }
                Block::Media(_) => {}
            }
        }
        let item = TurnItem { turn, role, model, text, thinking, tool_calls, has_error };
        self.turns.push(placed, Some(at), item)
    }

    fn open_call(&mut self, placed: &Arc<Placed>, call: CallItem) -> Result<(), Error> {
        let hopeless = match call.id.clone() {
            Some(id) => self.open_calls.insert(id, call),
            None => Some(call),
        };
        let is_crowded = self.open_calls.len() > MAX_OPEN_CALLS;
        let oldest = is_crowded.then(|| self.open_calls.shift_remove_index(0)).flatten();
        let mut closed = hopeless.into_iter().chain(oldest.map(|(_, call)| call));
        closed.try_for_each(|call| self.add_call(placed, call))
    }

    fn add_call(&mut self, placed: &Arc<Placed>, call: CallItem) -> Result<(), Error> {
        self.calls.push(placed, Some(call.turn.at), call)
    }
}

fn add_paragraph(text: &mut Option<String>, paragraph: String) {
    match text {
        Some(text) => text.extend(["\n\n", &paragraph]),
        None => *text = Some(paragraph).filter(|paragraph| !paragraph.is_empty()),
    }
}
