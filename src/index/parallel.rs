//! Shares work among the cores.

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{panic, thread};

/// Looked up once, because that reads several files.
pub(super) static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// Runs `work` on so many threads, of which the caller's is one.
pub(super) fn on_threads<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        // Where the system refuses a thread, the others do its share.
        let others: Vec<_> = (1..threads)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, &work).ok())
            .collect();
        let own = work();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|bug| panic::resume_unwind(bug)));
        joined.chain([own]).collect()
    })
}

/// Maps `items` in order. If more threads are worthwhile, each has a state of its own.
pub(super) fn map_in_parallel<I: Sync, S, T: Send, E: Send>(
    items: &[I],
    is_worthwhile: bool,
    state: impl Fn() -> S + Sync,
    map: impl Fn(&mut S, &I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let threads = if is_worthwhile && items.len() > 1 { items.len().min(*CORES) } else { 1 };
    let shares = on_threads(threads, || {
        let mut state = state();
        let mut mapped = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { return Ok(mapped) };
            mapped.push((index, map(&mut state, item)?));
        }
    });
    let mut mapped = Vec::with_capacity(items.len());
    for share in shares {
        mapped.extend(share?);
    }
    mapped.sort_by_key(|(index, _)| *index);
    Ok(mapped.into_iter().map(|(_, value)| value).collect())
}
