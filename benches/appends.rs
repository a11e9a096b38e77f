//! Appends and lookups, beside SQLite.

fn main() {}
