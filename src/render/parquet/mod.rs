//! The archive as Parquet tables.
