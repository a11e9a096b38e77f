//! A list of sessions, of which only the rows near the screen are in memory.

use kinlog::query::ListSessions;
use kinlog::{Block, Filter, Page, Result, Role, Scope, Session, SessionId};
use ratatui::layout::Size;

use super::{State, View, rows_in};
use crate::tui::World;
use crate::tui::cursor::{Cursor, Window};
use crate::tui::keys::Action;

/// How many rows are read beyond each edge of the screen.
const MARGIN: usize = 100;

/// A preview names so many subagents, and looks for an answer in so many turns.
const PREVIEW: u64 = 8;

pub struct Preview {
    of: SessionId,
    /// The latest subagents.
    pub children: Vec<Session>,
    /// The last thing that the model said, sanitised.
    pub last_answer: Option<String>,
}

impl Preview {
    fn read(World { store, screen }: &World, session: &Session) -> Result<Self> {
        let latest = ListSessions::new(Page::first(PREVIEW)).subagents_of(session.id.to_string());
        let snapshot = store.snapshot()?;
        let children = latest.run(&snapshot)?.items;
        let end = Page { offset: session.turn_count.saturating_sub(PREVIEW), limit: PREVIEW };
        let turns = snapshot.turns(&session.id, end)?.items;
        let answers = turns.iter().filter(|turn| turn.role == Role::Assistant);
        let last =
            answers.flat_map(|turn| &turn.blocks).rfind(|block| matches!(block, Block::Text(_)));
        let last_answer = last.map(|block| screen.mask.sanitise(block.text()).into());
        Ok(Self { of: session.id.clone(), children, last_answer })
    }
}

#[derive(Default)]
pub struct Sessions {
    /// What narrows the list, in words.
    pub subject: Option<String>,
    pub scope: Scope,
    filter: Filter,
    pub cursor: Cursor,
    /// `None` until it is first read.
    window: Option<Window<Session>>,
    /// Of the selected session, where there is room for it.
    pub preview: Option<Preview>,
    /// Until a key is pressed, the selection stays on the newest session, whichever that is.
    is_touched: bool,
}

impl Sessions {
    /// The header, and the two lines about the selection.
    const TAKEN: u16 = 4;

    /// From this width on, what there is to say of the selection is beside the list.
    const WIDE: u16 = 150;

    pub fn matching(subject: String, filter: Filter) -> Self {
        Self { subject: Some(subject), filter, ..Self::default() }
    }

    pub fn get(&self, row: usize) -> Option<&Session> {
        self.window.as_ref()?.get(row)
    }

    fn read(&mut self, world: &World, height: usize) -> Result<()> {
        let visible = self.cursor.visible();
        let (scope, filter, limit) = (&self.scope, &self.filter, height + 2 * MARGIN);
        // Going on from the last row costs the same anywhere, which an offset does not.
        if let Some(window) = &mut self.window
            && (window.offset..=window.end()).contains(&visible.start)
            && let Some(last) = window.items.last()
        {
            let more = world.store.sessions_after(scope, filter, last, limit)?;
            let passed = (visible.start - window.offset).saturating_sub(MARGIN);
            window.items.drain(..passed);
            window.offset += passed;
            window.items.extend(more);
            return Ok(());
        }
        let page =
            Page { offset: visible.start.saturating_sub(MARGIN) as u64, limit: limit as u64 };
        let paged = world.store.sessions(scope, filter, page)?;
        self.cursor.fit(paged.total as usize, height);
        self.window = Some(paged.into());
        Ok(())
    }

    /// Drops what was read, and selects the first of `wanted` that the list has.
    fn select_again(&mut self, world: &World, wanted: &[SessionId]) -> Result<()> {
        for id in wanted {
            if let Some(row) = world.store.session_offset(&self.scope, &self.filter, id)? {
                self.cursor.shift_to(row as usize);
                break;
            }
        }
        (self.window, self.preview) = (None, None);
        Ok(())
    }
}

impl State for Sessions {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        let is_wide = room.width >= Self::WIDE;
        let height = rows_in(room, if is_wide { 1 } else { Self::TAKEN });
        if self.window.is_none() {
            self.read(world, height)?;
        }
        self.cursor.fit(self.cursor.len, height);
        if !self.window.as_ref().is_some_and(|window| window.holds(&self.cursor.visible())) {
            self.read(world, height)?;
        }
        let selected = self.session().filter(|_| is_wide);
        if selected.map(|session| &session.id) != self.preview.as_ref().map(|preview| &preview.of) {
            self.preview = selected.map(|session| Preview::read(world, session)).transpose()?;
        }
        Ok(())
    }

    fn refresh(&mut self, world: &World) -> Result<()> {
        let selected = self.session().filter(|_| self.is_touched).map(|session| session.id.clone());
        self.select_again(world, selected.as_slice())
    }

    fn apply(&mut self, action: Action, world: &World) -> Result<Option<View>> {
        self.is_touched = true;
        match action {
            Action::Move(step) => self.cursor.step(step),
            Action::Open | Action::Right => return Ok(self.session().map(View::reading)),
            Action::ShowAll => {
                let wanted = self.session().map(|it| vec![it.id.clone(), it.root.clone()]);
                self.scope = if self.scope == Scope::All { Scope::TopLevel } else { Scope::All };
                self.select_again(world, &wanted.unwrap_or_default())?;
            }
            _ => {}
        }
        Ok(None)
    }

    fn session(&self) -> Option<&Session> {
        self.get(self.cursor.selected)
    }
}
