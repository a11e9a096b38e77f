//! Dates are read by [`kinlog::parse_date`].
