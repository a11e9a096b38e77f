//! Captures the rows of agents that keep their sessions in SQLite.
