//! Lists of sessions.

use crate::error::Result;
use crate::model::{SessionId, Time};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::schema::{Counts, Listing};
use crate::store::read::session::{self, APPENDED, Session};
use crate::store::{Page, Paged, Snapshot};

/// Which sessions a listing draws from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Scope {
    /// Roots, and subagents whose parent is absent. Every other session is below one of these.
    #[default]
    TopLevel,
    /// Every session.
    All,
    /// The children of one session.
    ChildrenOf(SessionId),
}

/// Conditions that a session must all meet. The default has none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// Its project's path contains this, in any letter case.
    pub project: Option<String>,
    /// Its project's path is exactly this. The empty path stands for no project.
    pub project_path: Option<String>,
    /// Its [source](Session::source) is this, in any letter case.
    pub source: Option<String>,
    /// One of its [machines](Session::machines) is this, in any letter case.
    pub machine: Option<String>,
    /// It was active at or after this time.
    pub since: Option<Time>,
    /// It was active before this time.
    pub until: Option<Time>,
}

impl Filter {
    /// Whether the project at `path` meets its conditions on projects.
    pub fn admits_project(&self, path: &str) -> bool {
        self.project_matcher()(Some(path))
    }

    fn project_matcher(&self) -> impl Fn(Option<&str>) -> bool {
        let part =
            self.project.as_ref().map(|part| part.trim_end_matches(['/', '\\']).to_lowercase());
        move |path| {
            let has = |part: &String| path.is_some_and(|path| path.to_lowercase().contains(part));
            self.project_path.as_deref().is_none_or(|wanted| path.unwrap_or_default() == wanted)
                && part.as_ref().is_none_or(has)
        }
    }

    /// The test for a listing, with what can be prepared once prepared.
    pub(in crate::store) fn matcher(&self) -> impl Fn(&Listing) -> bool {
        let admits_project = self.project_matcher();
        let machine = self.machine.as_deref().map(str::to_lowercase);
        move |listing| {
            let source = listing.source.as_deref().unwrap_or(APPENDED);
            self.since.is_none_or(|since| listing.ended >= since)
                && self.until.is_none_or(|until| listing.started < until)
                && self.source.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(source))
                && machine.as_ref().is_none_or(|wanted| {
                    listing.machines.iter().any(|name| name.to_lowercase() == *wanted)
                })
                && admits_project(listing.project.as_deref())
        }
    }
}

impl Snapshot {
    /// A page of sessions, the latest to start first.
    ///
    /// Without a filter it costs its offset and its limit. With one, the scope's index is read to its
    /// end, to give the total.
    ///
    /// ```
    /// use kinlog::{Filter, Page, Scope};
    /// # use kinlog::SessionStarted;
    /// # let folder = tempfile::tempdir()?;
    /// # let store = kinlog::Store::open(&folder)?;
    /// # store.start_session(&"a".parse()?, SessionStarted::default().in_project("/home/dev/shop"))?;
    ///
    /// let mut filter = Filter::default();
    /// filter.project = Some("shop".into());
    /// let page = store.sessions(&Scope::TopLevel, &filter, Page::first(50))?;
    /// assert_eq!((page.items[0].project_name(), page.remaining()), (Some("shop"), 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn sessions(&self, scope: &Scope, filter: &Filter, page: Page) -> Result<Paged<Session>> {
        self.read(|tables, _| {
            let known_total =
                Some(sessions_in(tables, scope)?).filter(|_| *filter == Filter::default());
            let needed = known_total.map_or(u64::MAX, |_| page.range().end);
            let (mut items, mut counted) = (Vec::new(), 0);
            for (index, id) in (0..needed).zip(matching(tables, scope, filter, None)) {
                let id = id?;
                if page.range().contains(&index) {
                    items.push(session::load(tables, &id)?);
                }
                counted += 1;
            }
            Ok(Paged { items, offset: page.offset, total: known_total.unwrap_or(counted) })
        })
    }

    /// How many sessions [`sessions`](Self::sessions) lists before `id`, or `None` if it does not
    /// list it.
    pub fn session_offset(
        &self,
        scope: &Scope,
        filter: &Filter,
        id: &SessionId,
    ) -> Result<Option<u64>> {
        self.read(|tables, _| {
            for (offset, listed) in (0..).zip(matching(tables, scope, filter, None)) {
                if listed? == *id {
                    return Ok(Some(offset));
                }
            }
            Ok(None)
        })
    }

    /// Up to `limit` of the sessions that [`sessions`](Self::sessions) lists after `last`.
    ///
    /// Unlike an offset, it does not read the pages before, and sessions that start in the meantime
    /// do not shift it. Use it to walk a long list.
    pub fn sessions_after(
        &self,
        scope: &Scope,
        filter: &Filter,
        last: &Session,
        limit: usize,
    ) -> Result<Vec<Session>> {
        self.read(|tables, _| {
            let ids = matching(tables, scope, filter, Some(last)).take(limit);
            ids.map(|id| session::load(tables, &id?)).collect()
        })
    }
}

fn sessions_in(tables: &Tables, scope: &Scope) -> Result<u64> {
    let totals = || catalog::totals(tables);
    Ok(match scope {
        Scope::TopLevel => totals()?.top_level,
        Scope::All => totals()?.by_source.values().sum::<Counts>().sessions,
        Scope::ChildrenOf(parent) => session::row(tables, parent)?.1.children,
    })
}

/// The ids of a listing, in its order, from its start or from the one after `last`.
fn matching<'a>(
    tables: &'a Tables,
    scope: &Scope,
    filter: &'a Filter,
    last: Option<&Session>,
) -> Box<dyn Iterator<Item = Result<SessionId>> + 'a> {
    let matches = filter.matcher();
    let last = last.map(|last| (last.started_at, last.id.clone()));
    let listed = match scope {
        Scope::TopLevel => catalog::Listed::TopLevel,
        Scope::All => catalog::Listed::All,
        Scope::ChildrenOf(parent) => {
            let takes_all = *filter == Filter::default();
            let children = catalog::latest_children(tables, parent, last).map(move |child| {
                let child = child?;
                let is_taken = takes_all || matches(&session::row(tables, &child)?.1.listing);
                Ok(is_taken.then_some(child))
            });
            return Box::new(children.filter_map(Result::transpose));
        }
    };
    Box::new(catalog::latest_sessions(tables, listed, last).filter_map(move |row| {
        row.map(|(id, listing)| matches(&listing).then_some(id)).transpose()
    }))
}
