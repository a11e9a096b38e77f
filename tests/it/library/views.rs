//! Projections of the caller's own, and following the log.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use kinlog::{
    Control, Error, Frame, Position, Projection, Replay, Result, SessionId, Store, Table, Tables,
    View,
};

use super::{say, start};
use crate::support::{Scratch, id};

/// Only so that a test that is broken ends.
const PATIENCE: Duration = Duration::from_secs(60);

const EVENTS: Table<SessionId, u64> = Table::new(0);

/// Counts each session's events in its table, and in its field how many this instance has folded.
#[derive(Default)]
struct Counter<const VERSION: u32> {
    folded: u64,
}

impl<const VERSION: u32> Projection for Counter<VERSION> {
    const NAME: &'static str = "catalog";
    const VERSION: u32 = VERSION;

    fn fold(&mut self, frame: &Frame, tables: &mut Tables) -> Result<()> {
        frame.events().try_for_each(|event| {
            self.folded += 1;
            tables.update(EVENTS, event.session, |count| *count += 1)
        })
    }
}

/// The events in all, and those that were folded to know it.
fn counts<const VERSION: u32>(view: &mut View<Counter<VERSION>>) -> (u64, u64) {
    let read = view.read(|counter, tables| {
        let total = tables.scan(EVENTS, &()).map(|row| Ok(row?.1)).sum::<Result<u64>>()?;
        Ok((total, counter.folded))
    });
    read.unwrap()
}

fn with_three_events() -> Scratch {
    let scratch = Scratch::new();
    scratch.store.append([start("a"), say("a", "t1", "Hi"), start("b")]).unwrap();
    scratch
}

#[test]
fn a_view_in_memory_folds_each_event_once_and_leaves_no_file() {
    let Scratch { store, folder: _folder } = &with_three_events();
    let mut view = store.view_in_memory::<Counter<1>>();
    assert_eq!(counts(&mut view), (3, 3));
    store.append([say("b", "t1", "Hi")]).unwrap();
    assert_eq!((counts(&mut view), counts(&mut view)), ((4, 4), (4, 4)));
    drop(view);
    assert!(!store.dir().join("derived/views").exists());
}

#[test]
fn a_persisted_view_carries_on_from_its_checkpoint_until_its_version_changes() {
    let Scratch { store, folder: _folder } = &with_three_events();
    assert_eq!(counts(&mut store.view::<Counter<1>>()), (3, 3));
    store.append([say("b", "t1", "Hi")]).unwrap();
    assert_eq!(counts(&mut Store::open(store.dir()).unwrap().view::<Counter<1>>()), (4, 1));

    assert_eq!(counts(&mut store.view::<Counter<2>>()), (4, 4));
    assert_eq!(counts(&mut store.view::<Counter<2>>()), (4, 0));
    super::assert_sound(store);
}

#[test]
fn a_damaged_view_is_built_again() {
    let Scratch { store, folder: _folder } = &with_three_events();
    counts(&mut store.view::<Counter<1>>());
    let file = store.dir().join("derived/views/catalog.redb");
    fs::write(&file, vec![7; fs::metadata(&file).unwrap().len() as usize]).unwrap();
    assert_eq!(counts(&mut store.view::<Counter<1>>()), (3, 3));
    assert_eq!(counts(&mut store.view::<Counter<1>>()), (3, 0));
}

#[test]
fn a_name_that_could_be_taken_for_another_is_refused() {
    #[derive(Default)]
    struct Named<const WHICH: usize>;

    impl<const WHICH: usize> Projection for Named<WHICH> {
        const NAME: &'static str = ["stats_v", "stats.v", "../catalog", ""][WHICH];
        const VERSION: u32 = 1;

        fn fold(&mut self, _: &Frame, _: &mut Tables) -> Result<()> {
            Ok(())
        }
    }

    fn refused<P: Projection>(store: &Store) -> bool {
        let read = store.view::<P>().read(|_, _| Ok(()));
        read.is_err_and(|error| matches!(error, Error::BadView { name, .. } if name == P::NAME))
    }

    let Scratch { store, folder: _folder } = &with_three_events();
    assert!(refused::<Named<1>>(store) && refused::<Named<2>>(store) && refused::<Named<3>>(store));
    assert!(!store.dir().join("derived/views").exists());
    store.view::<Named<0>>().read(|_, _| Ok(())).unwrap();
}

#[test]
fn a_value_that_cannot_be_read_back_is_refused_when_it_is_put() {
    const RAW: Table<u8, serde_json::Value> = Table::new(3);

    #[derive(Default)]
    struct Loose;

    impl Projection for Loose {
        const NAME: &'static str = "loose";
        const VERSION: u32 = 1;

        fn fold(&mut self, _: &Frame, tables: &mut Tables) -> Result<()> {
            tables.put(RAW, &0, &serde_json::json!({"a": 1}))
        }
    }

    let Scratch { store, folder: _folder } = &with_three_events();
    for mut view in [store.view::<Loose>(), store.view_in_memory()] {
        for _ in 0..2 {
            let error = view.read(|_, _| Ok(())).unwrap_err();
            assert!(matches!(error, Error::BadView { name: "loose", .. }));
            assert!(error.to_string().contains("Value in table 3"), "{error}");
        }
    }
}

#[test]
fn a_rewrite_starts_views_over_and_makes_positions_stale() {
    let Scratch { store, folder: _folder } = &with_three_events();
    counts(&mut store.view::<Counter<1>>());
    let mut views = [store.view::<Counter<1>>(), store.view_in_memory()];
    assert_eq!(views.each_mut().map(counts), [(3, 0), (3, 3)]);
    let mut replay = store.replay(None).unwrap();
    let first = positions(&mut replay)[0];

    store.forget(&store.plan_forget(&[id("a")]).unwrap(), &Control::default()).unwrap();
    assert!(views[0].wait(Duration::ZERO).unwrap());
    assert_eq!(views.each_mut().map(counts), [(1, 1), (1, 1)]);
    assert!(matches!(replay.wait(Duration::ZERO), Err(Error::StalePosition(_))));
    assert!(
        matches!(store.replay(Some(first)), Err(Error::StalePosition(stale)) if stale == first)
    );
}

#[test]
fn a_fold_that_panics_leaves_no_half_of_a_frame_behind() {
    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

    #[derive(Default)]
    struct Shaky(usize);

    impl Projection for Shaky {
        const NAME: &'static str = "shaky";
        const VERSION: u32 = 1;

        fn fold(&mut self, frame: &Frame, _: &mut Tables) -> Result<()> {
            self.0 += frame.events().count();
            assert!(HAS_PANICKED.swap(true, Relaxed), "the first fold fails");
            Ok(())
        }
    }

    let scratch = with_three_events();
    let mut view = scratch.store.view_in_memory::<Shaky>();
    assert!(catch_unwind(AssertUnwindSafe(|| view.read(|_, _| Ok(())))).is_err());
    assert_eq!(view.read(|shaky, _| Ok(shaky.0)).unwrap(), 3);
}

fn positions(replay: &mut Replay) -> Vec<Position> {
    let of_frame = |frame: Result<Frame>| {
        frame.unwrap().events().map(|event| event.position).collect::<Vec<_>>()
    };
    replay.flat_map(of_frame).collect()
}

#[test]
fn a_replay_starts_at_any_event_even_inside_a_batch() {
    let Scratch { store, folder: _folder } = &with_three_events();
    store.append([say("b", "t1", "Hi"), say("b", "t2", "Hi")]).unwrap();
    let all = positions(&mut store.replay(None).unwrap());
    assert!(all.len() == 5 && all.is_sorted());
    for (index, position) in all.iter().enumerate() {
        let parsed = position.to_string().parse().unwrap();
        assert_eq!(positions(&mut store.replay(Some(parsed)).unwrap()), all[index..]);
    }
}

#[test]
fn followers_get_each_event_of_another_handle_once() {
    let Scratch { store, folder: _folder } = &with_three_events();
    let (mut replay, mut view) = (store.replay(None).unwrap(), store.view::<Counter<1>>());
    let mut followed = positions(&mut replay);
    counts(&mut view);
    assert!(!replay.wait(Duration::ZERO).unwrap() && !view.wait(Duration::ZERO).unwrap());

    thread::scope(|scope| {
        scope.spawn(|| {
            let writer = Store::open(store.dir()).unwrap();
            for turn in 0..50 {
                writer.append([say("b", &turn.to_string(), "Hi")]).unwrap();
            }
        });
        while followed.len() < 53 {
            assert!(replay.wait(PATIENCE).unwrap());
            followed.extend(positions(&mut replay));
        }
    });
    assert_eq!(followed, positions(&mut store.replay(None).unwrap()));
    assert!(view.wait(PATIENCE).unwrap());
    assert_eq!(counts(&mut view), (53, 53));
}
