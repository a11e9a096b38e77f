//! The questions that every surface asks.
