//! Sessions in the order of their turns in the log.
