//! Searching every turn.
