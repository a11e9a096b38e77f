//! Captures evidence that an archive already holds.
