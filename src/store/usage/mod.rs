//! Usage and its price.
