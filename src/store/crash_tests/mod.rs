//! Crashes at every write and sync.
