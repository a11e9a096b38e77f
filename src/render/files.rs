//! Archived files.
