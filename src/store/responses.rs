//! Each counted response.
