//! Hits, as text and as JSON.
