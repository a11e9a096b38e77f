//! Searching every turn of every session.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::index::{Excerpt, Query, Searcher, SessionFilter, SessionKey, Snippet, TextKind};
use crate::model::{Role, SessionId, Time, TurnId};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::{TurnKey, turn_keys};
use crate::sources::source_names;
use crate::store::read::lineage;
use crate::store::read::session;
use crate::store::{APPENDED, Filter, Page, Paged, Session, Snapshot};

/// Which hits to return, and how.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SearchOptions {
    /// The page of hits.
    pub page: Page,
    /// Keeps only each session's best hit.
    pub one_per_session: bool,
    /// The most characters in a snippet.
    pub snippet_chars: usize,
    /// Changes a turn's whole text before its snippet is cut. Secrets have to be masked here,
    /// because what a cut leaves of one is no longer recognised.
    pub prepare: fn(&str) -> Cow<str>,
}

impl SearchOptions {
    /// One page of hits, with snippets of 200 characters of the text as it is.
    pub fn new(page: Page) -> Self {
        Self { page, one_per_session: false, snippet_chars: 200, prepare: |text| text.into() }
    }
}

/// The answer to a search.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// A page of the hits, the best first.
    pub hits: Paged<Hit>,
    /// How many sessions have a hit, on any page.
    pub sessions: u64,
    /// How much of the log a sync that is still running has yet to make searchable. Otherwise 0.
    pub unindexed_bytes: u64,
}

/// A turn that meets a query.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hit {
    /// The session that it is in.
    pub session: Session,
    /// Its id.
    pub turn: TurnId,
    /// How many turns come before it.
    pub ordinal: u64,
    /// Who it comes from.
    pub role: Role,
    /// What kind of text matched.
    pub kind: TextKind,
    /// When.
    pub at: Time,
    /// The text around the match.
    pub snippet: Snippet,
}

impl Snapshot {
    /// The turns that meet `query`, subagents' included. What was said ranks before tools' input and
    /// output; a query of filters alone gives the latest first.
    ///
    /// ```
    /// use jiff::tz::TimeZone;
    /// use kinlog::{Page, Query, Role, SearchOptions, SessionStarted, Store, Time, Turn};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let (store, session, now) = (Store::open(&folder)?, "a".parse()?, Time::now());
    /// # store.start_session(&session, SessionStarted::at(now))?;
    /// store.append_turn(&session, Turn::text("t1".parse()?, Role::User, now, "Why useLocalSearch?"))?;
    ///
    /// let query = Query::parse("localsearch role:user", &TimeZone::UTC)?;
    /// let found = store.search(&query, &SearchOptions::new(Page::first(20)))?;
    /// let snippet = &found.hits.items[0].snippet;
    /// assert_eq!(&snippet.text[snippet.highlights[0].clone()], "LocalSearch");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn search(&self, query: &Query, options: &SearchOptions) -> Result<Found> {
        self.with_index(|index| self.search_in(index, query, options))
    }

    /// Each tool that was called, and the number of turns that call it.
    pub fn tools(&self) -> Result<BTreeMap<String, u64>> {
        self.with_index(Searcher::tools)
    }

    fn with_index<T>(&self, mut query: impl FnMut(&Searcher) -> Result<T>) -> Result<T> {
        self.with_catalog(|catalog| {
            self.store.search.read(&self.store.archive, catalog, &mut query)
        })
    }

    fn search_in(&self, index: &Searcher, query: &Query, options: &SearchOptions) -> Result<Found> {
        let tables = index.tables();
        let listed = self.listed_sessions(tables, query)?;
        let keys = listed.as_ref().map(|listed| listed.keys().copied().collect());
        let mut matches = index.select(query, keys.as_ref())?;
        index.drop_sessionless(&mut matches)?;
        if let Some(listed) = listed {
            // Loading a session is slow, so only those with a match are loaded.
            index.keep_sessions(&mut matches, |matched| {
                let mut kept = HashSet::default();
                for (key, id) in &listed {
                    if matched.contains(key) && passes_by_row(tables, id, query)? {
                        kept.insert(*key);
                    }
                }
                Ok(kept)
            })?;
        }
        index.scan(query, &mut matches)?;

        let [start, end] = [options.page.range().start, options.page.range().end]
            .map(|at| at.try_into().unwrap_or(usize::MAX));
        let ranking = index.rank(matches, query, options.one_per_session, end)?;
        let page = ranking.top.get(start..).unwrap_or_default();
        let excerpts = index.excerpts(query, page, options.snippet_chars, options.prepare)?;
        let items = hits(tables, &excerpts)?;
        Ok(Found {
            hits: Paged { items, offset: options.page.offset, total: ranking.hits },
            sessions: ranking.sessions,
            unindexed_bytes: index.unindexed_bytes(),
        })
    }

    /// The sessions that pass the filters which need no more than a listing. `None` stands for all.
    fn listed_sessions(
        &self,
        tables: &Tables,
        query: &Query,
    ) -> Result<Option<HashMap<SessionKey, SessionId>>> {
        if query.session_tests.is_empty() {
            return Ok(None);
        }
        let (mut filters, mut trees) = (Vec::new(), Vec::new());
        for test in &query.session_tests {
            let mut filter = Filter::default();
            match test.filter.clone() {
                SessionFilter::Tree(prefix) => {
                    let top = self.resolve(&prefix)?;
                    let below = lineage::descendants(tables, &top)?;
                    trees.push((
                        below.into_iter().chain([top]).collect::<HashSet<_>>(),
                        test.expected,
                    ));
                    continue;
                }
                SessionFilter::Project(project) => filter.project = Some(project),
                SessionFilter::Source(source) => filter.source = Some(known_source(source)?),
                SessionFilter::Machine(machine) => filter.machine = Some(machine),
                SessionFilter::Model(_) | SessionFilter::HasError | SessionFilter::HasSubagent => {
                    continue;
                }
            }
            filters.push((filter, test.expected));
        }
        let matchers: Vec<_> =
            filters.iter().map(|(filter, expected)| (filter.matcher(), *expected)).collect();
        let candidates: Box<dyn Iterator<Item = Result<_>>> =
            match trees.iter().find(|(_, expected)| *expected) {
                Some((tree, _)) => Box::new(
                    tree.iter().map(|id| Ok((id.clone(), session::row(tables, id)?.1.listing))),
                ),
                None => Box::new(catalog::latest_sessions(tables, catalog::Listed::All, None)),
            };
        let mut listed = HashMap::default();
        for candidate in candidates {
            let (id, listing) = candidate?;
            if matchers.iter().all(|(matches, expected)| matches(&listing) == *expected)
                && trees.iter().all(|(tree, expected)| tree.contains(&id) == *expected)
            {
                listed.insert(SessionKey::of(&id), id);
            }
        }
        Ok(Some(listed))
    }
}

fn known_source(name: String) -> Result<String> {
    let is_known = source_names().chain([APPENDED]).any(|known| known.eq_ignore_ascii_case(&name));
    if is_known { Ok(name) } else { Err(Error::UnknownSource(name)) }
}

fn passes_by_row(tables: &Tables, id: &SessionId, query: &Query) -> Result<bool> {
    for test in &query.session_tests {
        let row = || session::row(tables, id);
        let holds = match &test.filter {
            SessionFilter::HasError => row()?.0.has_error,
            SessionFilter::HasSubagent => row()?.1.children > 0,
            SessionFilter::Model(wanted) => {
                let (row, place) = row()?;
                let billed = place.own.lines().iter().map(|(rate, _)| &*rate.model);
                billed
                    .chain(row.model().map(|model| &**model))
                    .any(|model| model.to_lowercase().contains(wanted))
            }
            _ => continue,
        };
        if holds != test.expected {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Loads each session once, however many hits it has.
fn hits(tables: &Tables, excerpts: &[Excerpt]) -> Result<Vec<Hit>> {
    let mut wanted = HashMap::<_, HashSet<_>>::default();
    for excerpt in excerpts {
        wanted.entry(&excerpt.session).or_default().insert(TurnKey::of(&excerpt.turn));
    }
    let mut loaded = HashMap::default();
    for (id, turns) in wanted {
        let (row, place) = session::row(tables, id)?;
        let numbered = turn_keys(tables, id)?.into_iter().zip(0..);
        let ordinals: HashMap<_, u64> = numbered.filter(|(key, _)| turns.contains(key)).collect();
        loaded.insert(id, (session::from_row(tables, id, &row, place)?, ordinals));
    }
    let hits = excerpts.iter().map(|Excerpt { session: id, turn, role, kind, at, snippet }| {
        let (session, ordinals) = &loaded[id];
        let ordinal = ordinals.get(&TurnKey::of(turn));
        Ok(Hit {
            session: session.clone(),
            turn: turn.clone(),
            ordinal: *ordinal.ok_or_else(|| Error::Bug(format!("{id} lacks its turn {turn}")))?,
            role: *role,
            kind: *kind,
            at: *at,
            snippet: snippet.clone(),
        })
    });
    hits.collect()
}
