//! A conversation as lines. Turns are read a chunk at a time and laid out a step at a time, so the cost
//! of showing a place does not depend on the length of the whole.

mod layout;
mod markdown;
mod steps;
mod wrap;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::rc::Rc;

use kinlog::query::{Conversation, ListSessions, StepId};
use kinlog::{Page, Result, Session, SessionId};
use ratatui::text::Line;
use regex::Regex;

pub use layout::fields;
pub use markdown::markdown;
pub use steps::Step;

use super::World;
use layout::Layout;

const CHUNK_TURNS: u64 = 48;

/// Chunks further than this from the one being read are dropped.
const NEAR_CHUNKS: u64 = 8;

pub type Lines = Rc<[Line<'static>]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Up,
    Down,
}

/// A line of a step.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Spot {
    pub step: StepId,
    pub line: usize,
}

/// Each step, and its lines once they have been asked for.
type Chunk = BTreeMap<StepId, (Rc<Step>, Option<Lines>)>;

pub struct Document {
    pub session: Session,
    conversation: Box<Conversation>,
    /// `None` until they are first needed.
    children: Option<HashMap<SessionId, Session>>,
    chunks: BTreeMap<u64, Chunk>,
    /// The chunks that are shown while the rest of the session is searched for what they may lack.
    unfinished: HashSet<u64>,
    width: usize,
    /// What to highlight.
    marks: Option<Regex>,
    is_all_unfolded: bool,
    /// The steps that are not as `is_all_unfolded` says.
    exceptions: HashSet<StepId>,
}

impl Document {
    pub fn new(session: Session, marks: Option<Regex>) -> Self {
        Self {
            conversation: Box::new(Conversation::new(&session)),
            session,
            children: None,
            chunks: BTreeMap::new(),
            unfinished: HashSet::new(),
            width: 0,
            marks,
            is_all_unfolded: false,
            exceptions: HashSet::new(),
        }
    }

    /// Drops what it has read, if the session has changed.
    pub fn refresh(&mut self, world: &World) -> Result<()> {
        let snapshot = world.store.snapshot()?;
        let session = snapshot.session(&self.session.id)?;
        if session != self.session {
            self.conversation.refresh(&snapshot, &session)?;
            (self.session, self.children) = (session, None);
            self.chunks.clear();
            self.unfinished.clear();
        }
        Ok(())
    }

    pub fn is_unfinished(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Searches a little further for what a chunk may lack, so that no key waits for a long session.
    pub fn read_on(&mut self, world: &World) -> Result<()> {
        let Some(&number) = self.unfinished.iter().next() else { return Ok(()) };
        if self.conversation.page(&world.store.snapshot()?, turns_of(number))?.is_final {
            self.unfinished.remove(&number);
            self.chunks.remove(&number);
        }
        Ok(())
    }

    /// The steps that show the blocks of a turn. A result is in the step of its call.
    pub fn steps_of(&mut self, world: &World, turn: u64) -> Result<Vec<Rc<Step>>> {
        let mut steps = Vec::new();
        for id in self.conversation.step_ids_of(&world.store.snapshot()?, turn)? {
            if let Some((step, _)) = self.chunk(world, id.turn / CHUNK_TURNS)?.get(&id) {
                steps.push(step.clone());
            }
        }
        Ok(steps)
    }

    pub fn set_width(&mut self, width: usize) {
        if std::mem::replace(&mut self.width, width) != width {
            self.forget_lines(|_| true);
        }
    }

    pub fn is_unfolded(&self, id: StepId) -> bool {
        self.is_all_unfolded != self.exceptions.contains(&id)
    }

    pub fn set_unfolded(&mut self, id: StepId, is_unfolded: bool) {
        if self.is_unfolded(id) != is_unfolded {
            if !self.exceptions.remove(&id) {
                self.exceptions.insert(id);
            }
            self.forget_lines(|step| step == id);
        }
    }

    pub fn toggle_all(&mut self) {
        self.is_all_unfolded = !self.is_all_unfolded;
        self.exceptions.clear();
        self.forget_lines(|_| true);
    }

    fn forget_lines(&mut self, is_meant: impl Fn(StepId) -> bool) {
        for (id, (_, lines)) in self.chunks.values_mut().flatten() {
            if is_meant(*id) {
                *lines = None;
            }
        }
    }

    pub fn has_mark(&self, step: &Step) -> bool {
        self.marks.as_ref().zip(step.text()).is_some_and(|(marks, text)| marks.is_match(&text))
    }

    fn chunk(&mut self, world: &World, number: u64) -> Result<&mut Chunk> {
        if !self.chunks.contains_key(&number) {
            self.chunks.retain(|kept, _| kept.abs_diff(number) <= NEAR_CHUNKS);
            self.unfinished.retain(|kept| self.chunks.contains_key(kept));
            let chunk = self.read_chunk(world, number)?;
            self.chunks.insert(number, chunk);
        }
        Ok(self.chunks.entry(number).or_default())
    }

    fn read_chunk(&mut self, world: &World, number: u64) -> Result<Chunk> {
        let children = match &self.children {
            Some(children) => children,
            None => {
                let request =
                    ListSessions::new(Page::ALL).subagents_of(self.session.id.to_string());
                let children = request.run(&world.store.snapshot()?)?.items;
                self.conversation.set_subagents(children.iter().rev());
                self.children.insert(children.into_iter().map(|it| (it.id.clone(), it)).collect())
            }
        };
        let page = self.conversation.page(&world.store.snapshot()?, turns_of(number))?;
        if !page.is_final {
            self.unfinished.insert(number);
        }
        let mut chunk = Chunk::new();
        for step in page.steps {
            let subagents =
                step.subagents.iter().filter_map(|id| children.get(id)).cloned().collect();
            chunk.insert(step.id, (Rc::new(Step::new(world.screen.mask, step, subagents)), None));
        }
        Ok(chunk)
    }

    /// The step at `from`, or else the nearest one that way.
    pub fn nearest(&mut self, world: &World, from: StepId, way: Way) -> Result<Option<Rc<Step>>> {
        self.first_from(world, from.turn, Included(from), way)
    }

    /// The step before or after `id`.
    pub fn beside(&mut self, world: &World, id: StepId, way: Way) -> Result<Option<Rc<Step>>> {
        self.first_from(world, id.turn, Excluded(id), way)
    }

    /// The first step that way of `from`, which lies in `turn`.
    fn first_from(
        &mut self,
        world: &World,
        turn: u64,
        from: Bound<StepId>,
        way: Way,
    ) -> Result<Option<Rc<Step>>> {
        // Subagents after the last turn have the ordinal of the next.
        let last = self.session.turn_count / CHUNK_TURNS;
        let mut number = (turn / CHUNK_TURNS).min(last);
        loop {
            let chunk = self.chunk(world, number)?;
            let found = match way {
                Way::Up => chunk.range((Unbounded, from)).next_back(),
                Way::Down => chunk.range((from, Unbounded)).next(),
            };
            if let Some((_, (step, _))) = found {
                return Ok(Some(step.clone()));
            }
            match way {
                Way::Up if number > 0 => number -= 1,
                Way::Down if number < last => number += 1,
                _ => return Ok(None),
            }
        }
    }

    /// The step at `id` or after it, or else the last.
    pub fn settle(&mut self, world: &World, id: StepId) -> Result<Option<Rc<Step>>> {
        match self.nearest(world, id, Way::Down)? {
            None => self.nearest(world, id, Way::Up),
            found => Ok(found),
        }
    }

    /// A step has at least one line, and what is no step has none.
    pub fn lines(&mut self, world: &World, id: StepId) -> Result<Lines> {
        let step = match self.chunk(world, id.turn / CHUNK_TURNS)?.get(&id) {
            None => return Ok(Lines::default()),
            Some((_, Some(lines))) => return Ok(lines.clone()),
            Some((step, None)) => step.clone(),
        };
        let layout = Layout {
            screen: &world.screen,
            session: &self.session,
            width: self.width,
            marks: self.marks.as_ref(),
            is_unfolded: self.is_unfolded(id),
        };
        let lines: Lines = layout.lines(&step).into();
        self.chunk(world, id.turn / CHUNK_TURNS)?.insert(id, (step, Some(lines.clone())));
        Ok(lines)
    }

    /// The line `count` lines from `spot`, or the first or last one.
    pub fn walk(
        &mut self,
        world: &World,
        mut spot: Spot,
        way: Way,
        mut count: usize,
    ) -> Result<Spot> {
        loop {
            let last = self.lines(world, spot.step)?.len().saturating_sub(1);
            spot.line = spot.line.min(last);
            let within = count.min(if way == Way::Up { spot.line } else { last - spot.line });
            spot.line = if way == Way::Up { spot.line - within } else { spot.line + within };
            if within == count {
                return Ok(spot);
            }
            let Some(next) = self.beside(world, spot.step, way)? else { return Ok(spot) };
            spot = Spot { step: next.id, line: if way == Way::Up { usize::MAX } else { 0 } };
            count -= within + 1;
        }
    }
}

fn turns_of(chunk: u64) -> std::ops::Range<u64> {
    chunk * CHUNK_TURNS..(chunk + 1) * CHUNK_TURNS
}
