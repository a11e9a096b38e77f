//! Random histories of a store, checked against a model of what it must hold.
