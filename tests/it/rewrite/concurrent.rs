//! Other handles go on while the log is rewritten under them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use kinlog::{Control, Error, Page, Store};

use super::{assert_sound, files_holding, say, turn};
use crate::support::{Scratch, id};

#[test]
fn appenders_and_readers_follow_each_new_log() {
    let scratch = Scratch::new();
    say(&scratch.store, "busy", None, "First.");
    let open = || Store::open(scratch.store.dir()).unwrap();
    let (acknowledged, is_done) = (AtomicU64::new(1), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            let appender = open();
            for number in (0..).take_while(|_| !is_done.load(SeqCst)) {
                appender.append_turn(&id("busy"), turn(&format!("t{number}"), "More.")).unwrap();
                acknowledged.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_micros(500));
            }
        });
        scope.spawn(|| {
            let reader = open();
            while !is_done.load(SeqCst) {
                let known = acknowledged.load(SeqCst);
                assert!(reader.turns(&id("busy"), Page::ALL).unwrap().items.len() as u64 >= known);
            }
        });
        let rewrites: Vec<_> = (0..12).map(|_| open().vacuum(&Control::default())).collect();
        is_done.store(true, SeqCst);
        assert!(rewrites.iter().all(Result::is_ok), "{rewrites:?}");
    });
    assert_eq!(scratch.session("busy").turn_count, acknowledged.load(SeqCst));
    assert_sound(&scratch.store);
}

#[test]
fn what_is_appended_during_a_forget_is_judged_like_the_rest() {
    let scratch = Scratch::new();
    let (store, runtime) = (&scratch.store, Store::open(scratch.store.dir()).unwrap());
    say(store, "doomed", None, "quokkazebra");
    let plan = store.plan_forget(&[id("doomed")]).unwrap();
    let once = std::sync::Once::new();
    let meanwhile = |_| {
        once.call_once(|| {
            runtime.append_turn(&id("doomed"), turn("late", "quokkazebra")).unwrap();
            say(&runtime, "child", Some("doomed"), "quokkazebra");
            say(&runtime, "grandchild", Some("child"), "quokkazebra");
            say(&runtime, "stranger", None, "Hello.");
        });
    };
    store.forget(&plan, &Control::default().on_progress(meanwhile)).unwrap();

    assert_eq!(scratch.sessions().len(), 1);
    assert_eq!(runtime.session(&id("stranger")).unwrap().turn_count, 1);
    drop(runtime);
    assert!(files_holding(store.dir(), "quokkazebra").is_empty());
}

/// A sync takes a lock of the search index's first, which the rewrite must not wait for in turn.
#[cfg(feature = "search")]
#[test]
fn a_sync_that_waits_for_a_rewrite_goes_on_after_it() {
    let scratch = Scratch::new();
    say(&scratch.store, "a", None, "Hello.");
    thread::scope(|scope| {
        let sync = std::sync::OnceLock::new();
        // The rewrite holds the capture lock while it reports its progress.
        let meanwhile = |_| {
            let sync =
                sync.get_or_init(|| scope.spawn(|| scratch.sync(&crate::support::fixture("demo"))));
            let began = std::time::Instant::now();
            while !is_sync_lock_held(&scratch.store) {
                assert!(began.elapsed().as_secs() < 60, "the sync never took its lock");
                assert!(!sync.is_finished(), "the sync did not wait");
                thread::yield_now();
            }
        };
        scratch.store.vacuum(&Control::default().on_progress(meanwhile)).unwrap();
        assert!(sync.get().is_some(), "the rewrite reported no progress");
    });
    assert_eq!(scratch.sessions().len(), 8);
}

#[cfg(feature = "search")]
fn is_sync_lock_held(store: &Store) -> bool {
    match std::fs::File::open(store.dir().join("derived/search.sync.lock")) {
        Ok(lock) => lock.try_lock_shared().is_err(),
        Err(_) => false,
    }
}

#[test]
fn a_follower_is_told_to_start_over() {
    let scratch = Scratch::new();
    say(&scratch.store, "a", None, "Hello.");
    let mut follower = Store::open(scratch.store.dir()).unwrap().replay(None).unwrap();
    scratch.store.vacuum(&Control::default()).unwrap();
    assert!(matches!(follower.wait(Duration::ZERO), Err(Error::StalePosition(_))));
}
