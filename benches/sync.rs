//! Times a sync.

fn main() {}
