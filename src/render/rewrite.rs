//! What a rewrite did.
