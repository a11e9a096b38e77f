//! Writing the log anew: forget, vacuum, reparse and salvage.
