//! Reading a conversation. The selection moves step by step, and scrolls through a step that is long.

use std::rc::Rc;

use kinlog::query::{Content, StepId, dispatching_turn, turn_at};
use kinlog::search::Hit;
use kinlog::{Result, Session};
use ratatui::layout::Size;
use ratatui::text::{Line, Span};
use regex::RegexBuilder;

use super::{State, Tree, View, rows_in};
use crate::tui::document::{Document, Spot, Step, Way};
use crate::tui::keys::{Action, Move};
use crate::tui::{World, theme};

/// How many lines one key scrolls inside a step.
const SCROLL_LINES: usize = 3;

/// One key looks no further for a prompt, so that it never has to read all of a long session.
const MAX_STEPS_TO_PROMPT: usize = 1000;

/// A subagent's step is looked for so many turns before the one at which it started.
const MAX_TURNS_TO_DISPATCH: u64 = 32;

/// Lies after every step.
const END: StepId = StepId::start_of(u64::MAX);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Anchor {
    /// The top line stays where it is.
    Top,
    /// The selection, or its best match, is yet to be brought into view.
    Selection,
    /// The last line stays in view as turns arrive.
    End,
}

pub struct Conversation {
    pub document: Document,
    anchor: Anchor,
    top: Spot,
    selected: StepId,
    /// The selected step, and the lines on screen, as of the last load.
    pub step: Option<Rc<Step>>,
    pub rows: Vec<(Spot, Line<'static>)>,
    height: usize,
}

impl Conversation {
    /// The line about the session.
    pub const TAKEN: u16 = 1;

    /// The mark of the selection, and the scroll bar.
    pub const MARGINS: u16 = 4;

    pub fn new(session: Session) -> Self {
        Self::of(Document::new(session, None))
    }

    fn of(document: Document) -> Self {
        Self {
            document,
            anchor: Anchor::Top,
            top: Spot::default(),
            selected: StepId::default(),
            step: None,
            rows: Vec::new(),
            height: 0,
        }
    }

    /// Opens at the hit, with what matched unfolded and highlighted.
    pub fn at_hit(world: &World, hit: &Hit) -> Result<Self> {
        let matched = hit.snippet.pieces().filter(|(_, is_match)| *is_match);
        let phrases = matched.map(|(text, _)| regex::escape(text).replace(' ', r"\s+"));
        let pattern = phrases.reduce(|all, phrase| format!("{all}|{phrase}"));
        let marks =
            pattern.and_then(|all| RegexBuilder::new(&all).case_insensitive(true).build().ok());
        let mut view = Self::of(Document::new(hit.session.clone(), marks));
        view.document.refresh(world)?;

        let steps = view.document.steps_of(world, hit.ordinal)?;
        let best = steps.iter().find(|step| view.document.has_mark(step)).or(steps.first());
        view.selected = best.map_or(StepId::start_of(hit.ordinal), |step| step.id);
        view.document.set_unfolded(view.selected, true);
        Ok(Self { anchor: Anchor::Selection, ..view })
    }

    /// Opens `parent` at the step that `child` comes from or, if that is not known, at the time when it
    /// started.
    pub fn above(world: &World, parent: Session, child: &Session) -> Result<Self> {
        let known = match child.origin.as_ref().and_then(|origin| origin.turn_id.as_ref()) {
            Some(fork) => world.store.turn_ordinal(&parent.id, fork)?,
            None => dispatching_turn(&world.store.snapshot()?, child)?,
        };
        let ordinal = match known {
            Some(ordinal) => ordinal,
            None => turn_at(&world.store.snapshot()?, &parent, child.started_at)?,
        };
        let mut view = Self::new(parent);
        let first = StepId::start_of(ordinal.saturating_sub(MAX_TURNS_TO_DISPATCH));
        view.selected = StepId { turn: ordinal, block: Some(0) };
        let mut next = view.document.nearest(world, first, Way::Down)?;
        while let Some(step) = next.filter(|step| step.id <= StepId::start_of(ordinal + 1)) {
            if step.children.iter().any(|it| it.id == child.id) {
                view.selected = step.id;
                break;
            }
            next = view.document.beside(world, step.id, Way::Down)?;
        }
        Ok(Self { anchor: Anchor::Selection, ..view })
    }

    pub fn is_following(&self) -> bool {
        self.anchor == Anchor::End
    }

    pub fn is_selected(&self, spot: Spot) -> bool {
        spot.step == self.selected
    }

    pub fn selected_text(&self) -> Option<String> {
        self.step.as_ref()?.text()
    }

    fn scroll(&mut self, world: &World, way: Way, count: usize) -> Result<()> {
        self.top = self.document.walk(world, self.top, way, count)?;
        Ok(())
    }

    /// Puts the selection's line with the most highlights, or else its first, a third of the way down.
    fn reveal(&mut self, world: &World) -> Result<()> {
        let marked = |line: &Line| -> usize {
            line.iter().filter(|span| span.style == theme::MATCH).map(Span::width).sum()
        };
        let lines = self.document.lines(world, self.selected)?;
        let best = (0..lines.len()).rev().max_by_key(|&line| marked(&lines[line]));
        self.top = Spot { step: self.selected, line: best.unwrap_or(0) };
        self.scroll(world, Way::Up, self.height / 3)
    }

    fn fill(&mut self, world: &World) -> Result<()> {
        self.rows.clear();
        let mut next = Some(self.top);
        while let Some(Spot { step, line: first }) = next.filter(|_| self.rows.len() < self.height)
        {
            let lines = self.document.lines(world, step)?;
            let shown = lines.iter().enumerate().skip(first).take(self.height - self.rows.len());
            self.rows.extend(shown.map(|(line, text)| (Spot { step, line }, text.clone())));
            let after = self.document.beside(world, step, Way::Down)?;
            next = after.map(|after| Spot { step: after.id, line: 0 });
        }
        Ok(())
    }

    /// How many lines of a step that is on the screen or next to it are on it, and beyond it that way.
    fn extent(&mut self, world: &World, id: StepId, way: Way) -> Result<(usize, usize)> {
        let all = self.document.lines(world, id)?.len();
        let shown = self.rows.iter().filter(|(spot, _)| spot.step == id);
        let shown: Vec<_> = shown.map(|(spot, _)| spot.line).collect();
        let beyond = match way {
            Way::Up => shown.first().copied(),
            Way::Down => shown.last().map(|last| all.saturating_sub(last + 1)),
        };
        Ok((shown.len(), beyond.unwrap_or(all)))
    }

    fn move_step(&mut self, world: &World, way: Way) -> Result<()> {
        let (_, beyond) = self.extent(world, self.selected, way)?;
        if beyond > 0 {
            return self.scroll(world, way, beyond.min(SCROLL_LINES));
        }
        let Some(next) = self.document.beside(world, self.selected, way)? else {
            self.anchor = if way == Way::Down { Anchor::End } else { Anchor::Top };
            return Ok(());
        };
        self.selected = next.id;
        let (shown, beyond) = self.extent(world, next.id, way)?;
        self.scroll(world, way, beyond.min(self.height.div_ceil(2).saturating_sub(shown)))
    }

    fn move_page(&mut self, world: &World, way: Way) -> Result<()> {
        let edge = if way == Way::Up { self.rows.first() } else { self.rows.last() };
        self.selected = edge.map_or(self.selected, |(spot, _)| spot.step);
        self.scroll(world, way, self.height.saturating_sub(2).max(1))
    }

    fn move_to_prompt(&mut self, world: &World, way: Way) -> Result<()> {
        for _ in 0..MAX_STEPS_TO_PROMPT {
            let Some(next) = self.document.beside(world, self.selected, way)? else { break };
            self.selected = next.id;
            if matches!(next.body, Content::Prompt(_)) {
                break;
            }
        }
        self.top = Spot { step: self.selected, line: 0 };
        Ok(())
    }

    /// Changes what is folded, and keeps the start of the selection where it is on the screen.
    fn refold(&mut self, world: &World, change: impl FnOnce(&mut Document)) -> Result<()> {
        let row = self.rows.iter().position(|(spot, _)| spot.step == self.selected).unwrap_or(0);
        let before = self.document.lines(world, self.selected)?.len();
        change(&mut self.document);
        let after = self.document.lines(world, self.selected)?.len();
        if self.top.step == self.selected && after == before {
            return Ok(());
        }
        self.top = Spot { step: self.selected, line: 0 };
        let room = if after > before { self.height.saturating_sub(after) } else { row };
        self.scroll(world, Way::Up, row.min(room))
    }
}

impl State for Conversation {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        self.height = rows_in(room, Self::TAKEN);
        self.document.set_width(room.width.saturating_sub(Self::MARGINS).into());
        self.document.read_on(world)?;
        if self.is_following() {
            (self.selected, self.top.step) = (END, END);
        }
        let selected = self.document.settle(world, self.selected)?;
        let Some((selected, top)) = selected.zip(self.document.settle(world, self.top.step)?)
        else {
            (self.top, self.selected) = (Spot::default(), StepId::default());
            (self.step, self.rows) = (None, Vec::new());
            return Ok(());
        };
        (self.selected, self.top.step) = (selected.id, top.id);
        match self.anchor {
            Anchor::Top => self.scroll(world, Way::Down, 0)?,
            Anchor::End => {
                self.top.line = usize::MAX;
                self.scroll(world, Way::Up, self.height - 1)?;
            }
            Anchor::Selection => {
                self.anchor = Anchor::Top;
                self.reveal(world)?;
            }
        }
        self.fill(world)?;
        if self.rows.len() < self.height {
            self.scroll(world, Way::Up, self.height - self.rows.len())?;
            self.fill(world)?;
        }
        if let Some(((first, _), (last, _))) = self.rows.first().zip(self.rows.last()) {
            self.selected = self.selected.clamp(first.step, last.step);
        }
        self.step = self.document.settle(world, self.selected)?;
        Ok(())
    }

    fn refresh(&mut self, world: &World) -> Result<()> {
        self.document.refresh(world)
    }

    fn apply(&mut self, action: Action, world: &World) -> Result<Option<View>> {
        self.anchor = Anchor::Top;
        let (id, is_unfolded) = (self.selected, self.document.is_unfolded(self.selected));
        match (action, self.step.as_ref().map_or(&[][..], |step| &step.children)) {
            (Action::Open, [only]) => return Ok(Some(View::reading(only))),
            (Action::Open, [first, ..]) => {
                let tree = Tree::new(self.document.session.id.clone(), Some(first.id.clone()));
                return Ok(Some(View::Tree(tree)));
            }
            (Action::Open | Action::Fold, _) => {
                self.refold(world, |document| document.set_unfolded(id, !is_unfolded))?
            }
            (Action::Left | Action::Right, _) => {
                self.refold(world, |document| document.set_unfolded(id, action == Action::Right))?
            }
            (Action::FoldAll, _) => self.refold(world, Document::toggle_all)?,
            (Action::Move(Move::Up), _) => self.move_step(world, Way::Up)?,
            (Action::Move(Move::Down), _) => self.move_step(world, Way::Down)?,
            (Action::Move(Move::PageUp), _) => self.move_page(world, Way::Up)?,
            (Action::Move(Move::PageDown), _) => self.move_page(world, Way::Down)?,
            (Action::Move(Move::First), _) => (self.top, self.selected) = Default::default(),
            (Action::Move(Move::Last), _) => self.anchor = Anchor::End,
            (Action::PreviousPrompt, _) => self.move_to_prompt(world, Way::Up)?,
            (Action::NextPrompt, _) => self.move_to_prompt(world, Way::Down)?,
            _ => {}
        }
        Ok(None)
    }

    fn is_busy(&self) -> bool {
        self.document.is_unfinished()
    }

    fn session(&self) -> Option<&Session> {
        Some(&self.document.session)
    }
}
