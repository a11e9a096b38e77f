//! The browser, in a real terminal.
