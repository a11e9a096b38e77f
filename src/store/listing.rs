//! Lists of sessions.

use super::session::{self, APPENDED, Session};
use super::{Page, Paged, Store};
use crate::error::Result;
use crate::model::{SessionId, Time};
use crate::projection::Tables;
use crate::projection::catalog::schema::{
    CHILDREN, Counts, EVERY_SESSION, Listing, TOP_LEVEL, TOTALS,
};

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
    /// The test for a listing, with what can be prepared once prepared.
    pub(super) fn matcher(&self) -> impl Fn(&Listing) -> bool {
        let project = self
            .project
            .as_ref()
            .map(|project| project.trim_end_matches(['/', '\\']).to_lowercase());
        let machine = self.machine.as_deref().map(str::to_lowercase);
        move |listing| {
            let source = listing.source.as_deref().unwrap_or(APPENDED);
            self.since.is_none_or(|since| listing.ended >= since)
                && self.until.is_none_or(|until| listing.started < until)
                && self.source.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(source))
                && machine.as_ref().is_none_or(|wanted| {
                    listing.machines.iter().any(|name| name.to_lowercase() == *wanted)
                })
                && project.as_ref().is_none_or(|wanted| {
                    listing
                        .project
                        .as_ref()
                        .is_some_and(|path| path.to_lowercase().contains(wanted))
                })
        }
    }
}

impl Store {
    /// A page of sessions, the latest to start first.
    ///
    /// Without a filter it costs what it returns. With one, the scope's index is read to its end, to
    /// give the total.
    pub fn sessions(&self, scope: &Scope, filter: &Filter, page: Page) -> Result<Paged<Session>> {
        self.archive.read(|tables, _| {
            let Paged { items, offset, total } = listed_ids(tables, scope, filter, page)?;
            let items = items.iter().map(|id| session::load(tables, id)).collect::<Result<_>>()?;
            Ok(Paged { items, offset, total })
        })
    }
}

fn listed_ids(
    tables: &Tables,
    scope: &Scope,
    filter: &Filter,
    page: Page,
) -> Result<Paged<SessionId>> {
    let is_filtered = *filter != Filter::default();
    let matches = filter.matcher();
    let indexed = |table| {
        tables
            .scan_back(table, &())
            .map(|entry| entry.map(|((_, id), listing)| matches(&listing).then_some(id)))
    };
    let totals = || Ok::<_, crate::Error>(tables.get(TOTALS, &())?.unwrap_or_default());
    let (in_scope, ids): (u64, Box<dyn Iterator<Item = Result<Option<SessionId>>>>) = match scope {
        Scope::TopLevel => (totals()?.top_level, Box::new(indexed(TOP_LEVEL))),
        Scope::All => (
            totals()?.by_source.values().sum::<Counts>().sessions,
            Box::new(indexed(EVERY_SESSION)),
        ),
        Scope::ChildrenOf(parent) => {
            let children = tables.scan_back(CHILDREN, parent).map(|entry| {
                let ((.., child), ()) = entry?;
                Ok((!is_filtered || matches(&session::row(tables, &child)?.1.listing))
                    .then_some(child))
            });
            (session::row(tables, parent)?.1.children, Box::new(children))
        }
    };
    let needed =
        if is_filtered { usize::MAX } else { page.range().end.try_into().unwrap_or(usize::MAX) };
    let ids: Vec<_> = ids.filter_map(Result::transpose).take(needed).collect::<Result<_>>()?;
    let paged = page.of(ids);
    Ok(if is_filtered { paged } else { Paged { total: in_scope, ..paged } })
}
