//! Search as you type. Queries run on another thread, and only the hits near the screen are read.

use kinlog::search::{Hit, QueryError};
use kinlog::{Page, Query, Result, Session, SessionId, query};
use ratatui::crossterm::event::Event;
use ratatui::layout::Size;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::{Conversation, State, View, rows_in};
use crate::render::search;
use crate::tui::World;
use crate::tui::cursor::{Cursor, Window};
use crate::tui::keys::{Action, Move};
use crate::tui::task::Latest;

#[derive(Clone, Default, PartialEq)]
struct Terms {
    text: String,
    within: Option<SessionId>,
    is_regex: bool,
    one_per_session: bool,
}

#[derive(Default)]
pub struct Results {
    pub hits: Window<Hit>,
    total: usize,
    pub summary: String,
    /// Whether a running sync has yet to index a part of the log.
    is_partial: bool,
}

#[derive(Default)]
pub struct Search {
    pub input: Input,
    /// Whether keys go to the hits, not to the box.
    pub is_browsing: bool,
    /// The session that the search keeps to, with its subagents.
    pub within: Option<Session>,
    pub is_regex: bool,
    pub one_per_session: bool,
    pub results: Results,
    /// What is wrong with the query. The hits of the last good one stay.
    pub error: Option<String>,
    pub cursor: Cursor,
    /// What the results answer.
    answered: Terms,
    searching: Latest<(Terms, Page, usize), Result<Results, String>>,
    /// Whether Enter came before the hits did.
    must_open: bool,
}

impl Search {
    /// The box, and the line below it.
    pub const TAKEN: u16 = 2;
    pub const LINES_PER_HIT: usize = 3;

    pub fn within(session: Session) -> Self {
        Self { within: Some(session), ..Self::default() }
    }

    fn terms(&self) -> Terms {
        Terms {
            text: self.input.value().into(),
            within: self.within.as_ref().map(|session| session.id.clone()),
            is_regex: self.is_regex,
            one_per_session: self.one_per_session,
        }
    }

    fn hit(&self) -> Option<&Hit> {
        self.results.hits.get(self.cursor.selected)
    }

    fn take_answer(&mut self) {
        let Some(((terms, ..), answer)) = self.searching.take() else { return };
        self.error = answer.as_ref().err().cloned();
        if let Ok(results) = answer {
            let is_selected = |hit: &Hit| {
                self.hit()
                    .is_some_and(|old| old.turn == hit.turn && old.session.id == hit.session.id)
            };
            if terms != self.answered {
                self.cursor.step(Move::First);
            } else if let Some(row) = results.hits.items.iter().position(is_selected) {
                self.cursor.shift_to(results.hits.offset + row);
            }
            self.results = results;
        }
        self.answered = terms;
    }

    fn open(&self, world: &World) -> Result<Option<View>> {
        let hit = self.hit().filter(|_| self.error.is_none());
        hit.map(|hit| Conversation::at_hit(world, hit).map(View::Conversation)).transpose()
    }
}

fn find(world: &World, (terms, page, chars): &(Terms, Page, usize)) -> Result<Results, String> {
    let parse = if terms.is_regex { Query::parse_regex } else { Query::parse };
    let query = match parse(&terms.text, &world.screen.zone) {
        Err(QueryError::Empty) => return Ok(Results::default()),
        parsed => parsed.map_err(|error| error.to_string())?,
    };
    let mut request = query::Search::new(query.as_typed());
    if let Some(id) = &terms.within {
        request = request.within(id);
    }
    let mut options = search::options(world.screen.mask, *page);
    (options.snippet_chars, options.one_per_session) = (*chars, terms.one_per_session);
    let found = world.store.read(|snapshot| request.run(snapshot, &options));
    let found = found.map_err(|error| error.to_string())?;
    let warning = search::warning(&found).unwrap_or_default();
    Ok(Results {
        summary: format!("{} {warning}", search::summary(&found, &request)),
        total: found.hits.total as usize,
        is_partial: found.unindexed_bytes > 0,
        hits: found.hits.into(),
    })
}

impl State for Search {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        self.take_answer();
        let height = (rows_in(room, Self::TAKEN) / Self::LINES_PER_HIT).max(1);
        self.cursor.fit(self.results.total, height);
        let (terms, visible) = (self.terms(), self.cursor.visible());
        // The screen before and the one after are read too, so that scrolling seldom waits.
        let screen = if terms == self.answered { visible.start / height } else { 0 };
        let offset = screen.saturating_sub(1) * height;
        let page = Page { offset: offset as u64, limit: ((screen + 2) * height - offset) as u64 };
        let snippet_chars = room.width.saturating_sub(4).into();
        let world = world.clone();
        self.searching.ask((terms, page, snippet_chars), move |question| find(&world, question));
        Ok(())
    }

    fn refresh(&mut self, _: &World) -> Result<()> {
        self.searching.expire();
        Ok(())
    }

    fn apply(&mut self, action: Action, world: &World) -> Result<Option<View>> {
        self.must_open = false;
        match action {
            Action::Type(key) => drop(self.input.handle_event(&Event::Key(key))),
            Action::Move(step) => self.cursor.step(step),
            Action::Focus => self.is_browsing = !self.is_browsing,
            Action::Regex => self.is_regex = !self.is_regex,
            Action::OnePerSession => self.one_per_session = !self.one_per_session,
            Action::Open if self.answered != self.terms() => self.must_open = true,
            Action::Open | Action::Right => return self.open(world),
            _ => {}
        }
        Ok(None)
    }

    fn postponed(&self) -> Option<Action> {
        (self.must_open && self.answered == self.terms()).then_some(Action::Open)
    }

    fn session(&self) -> Option<&Session> {
        self.hit().map(|hit| &hit.session)
    }

    fn is_busy(&self) -> bool {
        self.searching.is_running() || self.must_open
    }

    fn is_provisional(&self) -> bool {
        self.results.is_partial
    }

    fn is_typing(&self) -> bool {
        !self.is_browsing
    }
}
