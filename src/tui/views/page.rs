//! A page of labelled lines: the help, the archive's totals, or what is known of a session.

use kinlog::{Result, Session, SessionId};
use ratatui::layout::Size;
use ratatui::text::Line;

use super::{State, View, rows_in};
use crate::render::{Mask, conversation, listing, overview};
use crate::tui::document::fields;
use crate::tui::keys::{Action, BINDINGS, Binding, Move};
use crate::tui::{World, theme};

enum Topic {
    Help,
    Stats,
    Facts(SessionId),
}

pub struct Page {
    topic: Topic,
    session: Option<Session>,
    pub title: String,
    pub lines: Vec<Line<'static>>,
    pub top: usize,
    room: Size,
}

impl Page {
    fn new(topic: Topic) -> Self {
        Self {
            topic,
            session: None,
            title: String::new(),
            lines: Vec::new(),
            top: 0,
            room: Size::default(),
        }
    }

    pub fn help() -> Self {
        Self::new(Topic::Help)
    }

    pub fn stats() -> Self {
        Self::new(Topic::Stats)
    }

    pub fn facts(id: SessionId) -> Self {
        Self::new(Topic::Facts(id))
    }

    pub fn is_help(&self) -> bool {
        matches!(self.topic, Topic::Help)
    }
}

fn help(width: usize) -> Vec<Line<'static>> {
    let field = |binding: &Binding| {
        let names: Vec<_> = binding.keys.iter().map(|(names, _)| *names).collect();
        (format!("{:24}", names.join(", ")), binding.help.to_owned())
    };
    let section = |(title, bindings): &(&'static str, &[Binding])| {
        let keys: Vec<_> = bindings.iter().map(field).collect();
        let title = Line::styled(*title, theme::STRONG);
        [vec![title], fields(Mask::On, &keys, theme::ACCENT, width), vec![Line::default()]].concat()
    };
    BINDINGS.iter().flat_map(section).collect()
}

impl State for Page {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        if std::mem::replace(&mut self.room, room) != room || self.lines.is_empty() {
            self.refresh(world)?;
        }
        self.top = self.top.min(self.lines.len().saturating_sub(rows_in(room, 0)));
        Ok(())
    }

    fn refresh(&mut self, World { store, screen }: &World) -> Result<()> {
        let width = self.room.width.saturating_sub(2).into();
        (self.title, self.lines) = match &self.topic {
            Topic::Help => ("Keys".into(), help(width)),
            Topic::Stats => {
                let totals = overview::stats_fields(screen, store.dir(), &store.stats()?);
                ("The archive".into(), fields(screen.mask, &totals, theme::FAINT, width))
            }
            Topic::Facts(id) => {
                let session = self.session.insert(store.session(id)?);
                let mut facts = conversation::facts(screen, session);
                facts.extend(session.source_file.clone().map(|path| ("File", path)));
                (
                    listing::title(screen.mask, session),
                    fields(screen.mask, &facts, theme::FAINT, width),
                )
            }
        };
        Ok(())
    }

    fn apply(&mut self, action: Action, _: &World) -> Result<Option<View>> {
        let height = rows_in(self.room, 0);
        self.top = match action {
            Action::Move(Move::Up) => self.top.saturating_sub(1),
            Action::Move(Move::Down) => self.top + 1,
            Action::Move(Move::PageUp) => self.top.saturating_sub(height),
            Action::Move(Move::PageDown) | Action::Fold => self.top + height,
            Action::Move(Move::First) => 0,
            Action::Move(Move::Last) => self.lines.len(),
            _ => self.top,
        };
        Ok(None)
    }

    fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }
}
