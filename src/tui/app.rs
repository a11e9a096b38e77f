//! The views that are open, and the actions that mean the same in all of them.

use kinlog::{Counts, Result, Session, SessionId};
use ratatui::crossterm::event::KeyEvent;
use ratatui::layout::Size;

use super::World;
use super::chores::{Chores, Notice};
use super::follow::Follower;
use super::keys::{self, Action, Tab};
use super::views::{Conversation, Page, Search, Sessions, Tree, View};
use crate::export::Format;
use crate::render::number::counted;

/// Back goes this far. Beyond it, the oldest views are closed, but for the first.
const MAX_VIEWS: usize = 100;

/// What only the terminal can do.
pub enum Request {
    Quit,
    Suspend,
    Repaint,
    Copy(String),
}

struct Visit {
    view: View,
    /// The tab that it is, if it is one.
    tab: Option<Tab>,
    /// Whether the archive has changed since it was last shown.
    is_stale: bool,
}

pub struct App {
    pub(super) world: World,
    /// A view is kept whole while others lie over it, so Back finds it as it was left.
    below: Vec<Visit>,
    top: Visit,
    follower: Follower,
    pub(super) chores: Chores,
    pub(super) totals: Option<Counts>,
    /// It lasts until the next key.
    pub(super) notice: Option<Notice>,
    /// Why the view cannot be shown.
    pub(super) fault: Option<String>,
    request: Option<Request>,
}

impl App {
    /// Starts at the list of sessions, or with `session` open over it.
    pub fn new(world: World, chores: Chores, session: Option<Session>) -> Self {
        let view = View::Sessions(Sessions::default());
        let mut app = Self {
            world,
            below: Vec::new(),
            top: Visit { view, tab: Some(Tab::Sessions), is_stale: false },
            follower: Follower::default(),
            chores,
            totals: None,
            notice: None,
            fault: None,
            request: None,
        };
        if let Some(session) = session {
            app.open(View::Conversation(Conversation::new(session)));
        }
        app
    }

    pub(super) fn view(&self) -> &View {
        &self.top.view
    }

    /// The tab that led to the view.
    pub(super) fn tab(&self) -> Option<Tab> {
        self.top.tab.or_else(|| self.below.iter().rev().find_map(|visit| visit.tab))
    }

    /// Whether `q` would quit.
    pub(super) fn has_only_tabs(&self) -> bool {
        self.below.iter().chain([&self.top]).all(|visit| visit.tab.is_some())
    }

    /// Reads what the view needs to fill `room`.
    pub(super) fn prepare(&mut self, room: Size) {
        let Visit { view, is_stale, .. } = &mut self.top;
        let state = view.state_mut();
        let refreshed = if *is_stale { state.refresh(&self.world) } else { Ok(()) };
        *is_stale = refreshed.is_err();
        let loaded = refreshed.and_then(|()| state.load(&self.world, room));
        self.fault = loaded.err().map(|error| error.to_string());
    }

    pub(super) fn follow(&mut self) {
        self.follower.look(&self.world.store);
        self.top.is_stale |= self.view().state().is_provisional();
    }

    /// Whether the screen is about to change without a key.
    pub(super) fn is_busy(&self) -> bool {
        let is_loading =
            self.fault.is_none() && (self.top.is_stale || self.view().state().is_busy());
        is_loading || self.follower.is_busy() || self.chores.status().is_some()
    }

    /// Takes in what other threads have finished.
    pub(super) fn collect(&mut self) {
        match self.follower.take() {
            Some(Ok(stats)) => {
                self.totals = Some(stats.counts);
                self.expire();
            }
            Some(Err(error)) => self.tell(Notice::Failed(error.to_string())),
            None => {}
        }
        if let Some(notice) = self.chores.take() {
            self.tell(notice);
        }
        self.attempt(self.view().state().postponed());
    }

    /// Shows a warning of the library on the bottom line.
    pub(super) fn warn(&mut self, warning: String) {
        if let Some(notice) = self.chores.hear(warning) {
            self.tell(notice);
        }
    }

    pub(super) fn take_request(&mut self) -> Option<Request> {
        self.request.take()
    }

    pub(super) fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        self.attempt(keys::action(key, self.view().state().is_typing()));
    }

    fn attempt(&mut self, action: Option<Action>) {
        if let Some(Err(error)) = action.map(|action| self.act(action)) {
            self.tell(Notice::Failed(error.to_string()));
        }
    }

    fn act(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Quit => self.request = Some(Request::Quit),
            Action::Suspend => self.request = Some(Request::Suspend),
            Action::Close if self.has_only_tabs() => self.request = Some(Request::Quit),
            Action::Close | Action::Back => self.back(),
            Action::Go(tab) => self.go(tab),
            Action::Help if matches!(self.view(), View::Page(page) if page.is_help()) => {
                self.back()
            }
            Action::Help => self.open(View::Page(Page::help())),
            Action::Sync => self.chores.start_or_stop_sync(&self.world.store),
            Action::Reload => {
                self.request = Some(Request::Repaint);
                self.expire();
            }
            _ => {
                if let Some(view) = self.top.view.state_mut().apply(action, &self.world)? {
                    self.open(view);
                } else if let Some(session) = self.view().state().session().cloned() {
                    self.act_on(session, action)?;
                }
            }
        }
        Ok(())
    }

    fn act_on(&mut self, session: Session, action: Action) -> Result<()> {
        let (world, id) = (&self.world, &session.id);
        match action {
            Action::Subagents if session.subagent_count == 0 => self.say("It has no subagents."),
            Action::Subagents => self.open(View::Tree(Tree::new(id.clone(), None))),
            Action::WholeTree => self.open(View::Tree(Tree::new(session.root, Some(session.id)))),
            Action::Parent => self.open_parent(&session)?,
            Action::Find => self.open(View::Search(Search::within(session))),
            Action::Facts => self.open(View::Page(Page::facts(session.id))),
            Action::ExportMarkdown => self.chores.export(world, id, Format::Markdown),
            Action::ExportHtml => self.chores.export(world, id, Format::Html),
            Action::CopyConversation => self.chores.copy_conversation(world, id),
            Action::Copy => {
                let text = match self.view() {
                    View::Conversation(conversation) => conversation.selected_text(),
                    _ => None,
                };
                self.tell(Notice::copy(
                    text.unwrap_or_else(|| self.world.screen.mask.sanitise(id).into()),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// A branch or a revision has no parent, so it leads to its origin.
    fn open_parent(&mut self, session: &Session) -> Result<()> {
        let origin = session.origin.as_ref();
        let above: Option<&SessionId> = session.parent.as_ref().or(origin.map(|from| &from.from));
        match above {
            None => self.say("It is no subagent, so it has no parent."),
            Some(_) if session.parent_missing => self.say("Its parent is not in the archive."),
            Some(id) => {
                let parent = self.world.store.session(id)?;
                self.open(View::Conversation(Conversation::above(&self.world, parent, session)?));
            }
        }
        Ok(())
    }

    fn open(&mut self, view: View) {
        self.push(Visit { view, tab: None, is_stale: false });
    }

    fn push(&mut self, visit: Visit) {
        self.below.push(std::mem::replace(&mut self.top, visit));
        if self.below.len() > MAX_VIEWS {
            self.below.remove(1);
        }
    }

    fn back(&mut self) {
        if let Some(visit) = self.below.pop() {
            self.top = visit;
        }
    }

    /// Going from tab to tab finds each as it was left, and does not lengthen the way back.
    fn go(&mut self, tab: Tab) {
        if self.top.tab != Some(tab) {
            let tabs = self.below.iter().enumerate().rev();
            let mut tabs = tabs.take_while(|(_, visit)| self.top.tab.and(visit.tab).is_some());
            let visit = match tabs.find(|(_, visit)| visit.tab == Some(tab)) {
                Some((index, _)) => self.below.remove(index),
                None => Visit { view: View::of(tab), tab: Some(tab), is_stale: false },
            };
            self.push(visit);
        }
        if let View::Search(search) = &mut self.top.view {
            search.is_browsing = false;
        }
    }

    fn expire(&mut self) {
        self.top.is_stale = true;
        for visit in &mut self.below {
            visit.is_stale = true;
        }
    }

    fn say(&mut self, message: &str) {
        self.tell(Notice::Done(message.into()));
    }

    fn tell(&mut self, notice: Notice) {
        self.notice = Some(match notice {
            Notice::Copied(text) => {
                let size = counted(text.chars().count() as u64, "character");
                self.request = Some(Request::Copy(text));
                Notice::Done(format!("Sent {size} to the terminal's clipboard."))
            }
            other => other,
        });
    }
}
