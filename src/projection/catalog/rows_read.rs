//! Counts the rows that this thread reads, for the tests that bound work. Otherwise it does nothing.

#[cfg(test)]
thread_local! {
    static COUNT: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

pub(crate) fn note() {
    #[cfg(test)]
    COUNT.set(COUNT.get() + 1);
}

/// What `work` returns, and how many rows it reads.
#[cfg(test)]
pub(crate) fn during<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let before = COUNT.get();
    (work(), COUNT.get() - before)
}
