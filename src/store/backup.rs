//! A copy of the log that is itself a store.
