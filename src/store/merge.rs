//! Taking in another archive.
