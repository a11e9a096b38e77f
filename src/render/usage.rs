//! Usage as a table with bars.
