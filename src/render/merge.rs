//! What a merge or a backup did.
