//! Every integration test, in one binary so that it links once.

#[cfg(feature = "cli")]
mod cli;
mod corpus;
mod durability;
#[cfg(feature = "cli")]
mod export;
#[cfg(feature = "sqlite")]
mod histories;
mod library;
#[cfg(feature = "cli")]
mod mcp;
mod merge;
#[cfg(feature = "cli")]
mod parquet;
mod query;
mod rewrite;
#[cfg(feature = "search")]
mod search;
mod sources;
mod support;
mod sync;
#[cfg(all(unix, feature = "cli"))]
mod tui;
mod usage;
