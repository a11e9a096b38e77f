use std::collections::HashSet;
use std::path::Path;

use jiff::tz::TimeZone;

use super::*;
use crate::error::Error;
use crate::log::RealDisk;
use crate::model::{Block, Entry, Event, Role, SessionId, SessionStarted, Time, Turn};
use crate::projection::catalog;

struct Site {
    archive: Archive,
    search: Search,
}

impl Site {
    fn new(dir: &Path) -> Self {
        let archive = Archive::open(dir, Arc::new(RealDisk), None).unwrap();
        Self { archive, search: Search::default() }
    }

    /// A session with one turn, which says "word" and takes at least `bytes` of the log.
    fn append(&self, name: &str, bytes: u64) {
        let id = SessionId::new(name).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut turn = Turn::text("t".parse().unwrap(), Role::User, Time::default(), "word");
        turn.blocks.push(Block::Media((0..2 * bytes).map(|_| random.alphanumeric()).collect()));
        let mut entries = Vec::new();
        Entry::push_event(&mut entries, Event::new(&id, SessionStarted::default()), None);
        Entry::push_event(&mut entries, Event::new(&id, turn), None);
        self.archive.commit_entries(entries).unwrap();
    }

    /// As a sync does, it leaves a new saved segment.
    fn sync(&self, name: &str) {
        let capture = |_: &(dyn Fn() + Sync)| {
            // In unit tests a batch outgrows its log segment, and then only its excess over the
            // last counts.
            self.append(name, TAIL_BYTES + self.archive.log.snapshot()?.size());
            Ok(())
        };
        self.search.beside(&self.archive, &crate::Control::default(), capture).unwrap();
    }

    fn hits(&self) -> usize {
        self.search.read(&self.archive, &self.archive.snapshot().unwrap(), hits).unwrap()
    }

    fn segments(&self) -> Vec<segment::IndexSegment> {
        self.search.latest.lock().as_ref().unwrap().segments.clone()
    }
}

fn hits(searcher: &Searcher) -> Result<usize> {
    Ok(searcher.select(&Query::parse("word", &TimeZone::UTC).unwrap(), None)?.len())
}

#[test]
fn a_running_process_opens_each_saved_segment_once() {
    let dir = tempfile::tempdir().unwrap();
    let (server, other) = (Site::new(dir.path()), Site::new(dir.path()));
    for (round, syncer) in [&other, &server, &other, &server].into_iter().enumerate() {
        syncer.sync(&format!("synced{round}"));
        assert_eq!(server.hits(), 2 * round + 1);
        other.append(&format!("appended{round}"), 0);
        assert_eq!(server.hits(), 2 * round + 2);
    }
    let openings = server.search.segments.openings.lock();
    assert_eq!((openings.len(), openings.iter().collect::<HashSet<_>>().len()), (4, 4));
}

#[test]
fn an_append_adds_to_the_indexed_tail_whose_segments_stay_few() {
    let dir = tempfile::tempdir().unwrap();
    let site = Site::new(dir.path());
    site.append("first", 0);
    site.hits();
    let first = site.segments().remove(0);
    site.append("second", 0);
    assert_eq!(site.hits(), 2);
    assert!(Arc::ptr_eq(&first.text, &site.segments()[0].text));

    for count in 3..40 {
        site.append(&format!("s{count}"), 0);
        assert_eq!(site.hits(), count);
        assert!(site.segments().len() <= 16);
    }
}

#[test]
fn a_search_sees_the_index_and_the_catalog_at_one_point_of_the_log() {
    let dir = tempfile::tempdir().unwrap();
    let site = Site::new(dir.path());
    site.sync("before");
    let seen = site.search.read(&site.archive, &site.archive.snapshot().unwrap(), |searcher| {
        site.sync("during");
        Ok((hits(searcher)?, catalog::session_rows(searcher.tables()).count()))
    });
    assert_eq!((seen.unwrap(), site.hits()), ((1, 1), 2));
}

#[test]
fn a_panic_in_a_search_leaves_a_sound_index_alone() {
    let dir = tempfile::tempdir().unwrap();
    let site = Site::new(dir.path());
    site.sync("a");
    let list = || std::fs::read(dir.path().join("derived/search/meta.json")).unwrap();
    let before = list();
    let failed = site.search.read(&site.archive, &site.archive.snapshot().unwrap(), |_| {
        guarded::<()>(|| panic!("a slip"))
    });
    assert!(matches!(failed, Err(Error::Bug(why)) if why.contains("a slip")));
    assert_eq!(list(), before);
}
