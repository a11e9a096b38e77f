//! `sync --watch`.
