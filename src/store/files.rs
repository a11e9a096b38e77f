//! Archived files, and putting them back.
