//! A conversation as lines. Turns are read a chunk at a time and laid out a step at a time, so the cost
//! of showing a place does not depend on the length of the whole.

mod layout;
mod markdown;
mod steps;
mod wrap;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use kinlog::{Result, Session};
use ratatui::text::Line;
use regex::Regex;

pub use layout::fields;
pub use markdown::markdown;
pub use steps::{Body, REACH, Step, StepId};

use super::World;
use layout::Layout;
use steps::Children;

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
    /// `None` until it is first needed.
    children: Option<Children>,
    chunks: BTreeMap<u64, Chunk>,
    width: usize,
    /// What to highlight.
    marks: Option<Regex>,
    is_all_unfolded: bool,
    /// The steps that are not as `is_all_unfolded` says.
    exceptions: HashSet<StepId>,
}

impl Document {
    pub fn new(session: Session, marks: Option<Regex>) -> Self {
        let (children, chunks, width, is_all_unfolded, exceptions) = Default::default();
        Self { session, children, chunks, width, marks, is_all_unfolded, exceptions }
    }

    /// Drops what it has read, if the session has changed.
    pub fn refresh(&mut self, world: &World) -> Result<()> {
        let session = world.store.session(&self.session.id)?;
        if session != self.session {
            (self.session, self.children) = (session, None);
            self.chunks.clear();
        }
        Ok(())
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
        let steps = self.chunks.values_mut().flatten();
        steps.filter(|(id, _)| is_meant(**id)).for_each(|(_, (_, lines))| *lines = None);
    }

    pub fn has_mark(&self, step: &Step) -> bool {
        self.marks.as_ref().is_some_and(|marks| marks.is_match(&step.text()))
    }

    fn chunk(&mut self, world: &World, number: u64) -> Result<&mut Chunk> {
        if !self.chunks.contains_key(&number) {
            let children = match &self.children {
                Some(children) => children,
                None => self.children.insert(Children::of(&world.store, &self.session.id)?),
            };
            let turns = number * CHUNK_TURNS..(number + 1) * CHUNK_TURNS;
            let steps = steps::read(&world.store, &self.session.id, turns, children)?;
            let chunk = steps.into_iter().map(|step| (step.id, (Rc::new(step), None))).collect();
            self.chunks.retain(|kept, _| kept.abs_diff(number) <= NEAR_CHUNKS);
            self.chunks.insert(number, chunk);
        }
        Ok(self.chunks.entry(number).or_default())
    }

    /// The step at `from`, or else the nearest one that way.
    pub fn nearest(&mut self, world: &World, from: StepId, way: Way) -> Result<Option<Rc<Step>>> {
        let last = self.session.turn_count.saturating_sub(1) / CHUNK_TURNS;
        let mut number = Some((from.turn / CHUNK_TURNS).min(last));
        while let Some(current) = number.filter(|&number| number <= last) {
            let chunk = self.chunk(world, current)?;
            let found;
            (found, number) = match way {
                Way::Up => (chunk.range(..=from).next_back(), current.checked_sub(1)),
                Way::Down => (chunk.range(from..).next(), Some(current + 1)),
            };
            if let Some((_, (step, _))) = found {
                return Ok(Some(step.clone()));
            }
        }
        Ok(None)
    }

    /// The step before or after `id`.
    pub fn beside(&mut self, world: &World, id: StepId, way: Way) -> Result<Option<Rc<Step>>> {
        match way {
            Way::Down => self.nearest(world, StepId { block: id.block + 1, ..id }, way),
            Way::Up => id.before().map_or(Ok(None), |before| self.nearest(world, before, way)),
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
