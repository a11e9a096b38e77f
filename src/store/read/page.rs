//! Taking a long answer a part at a time.

use std::ops::Range;

/// Which part of an answer to return.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Page {
    /// How many items to pass over.
    pub offset: u64,
    /// The most items to return.
    pub limit: u64,
}

impl Page {
    /// Every item.
    pub const ALL: Self = Self::first(u64::MAX);

    /// The first `limit` items.
    pub const fn first(limit: u64) -> Self {
        Self { offset: 0, limit }
    }

    pub(crate) fn range(self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.limit)
    }

    /// This page of `all`, which is counted to its end.
    pub(crate) fn of<T>(self, all: impl IntoIterator<Item = T>) -> Paged<T> {
        let mut paged = Paged { items: Vec::new(), offset: self.offset, total: 0 };
        for item in all {
            paged.items.extend(Some(item).filter(|_| self.range().contains(&paged.total)));
            paged.total += 1;
        }
        paged
    }
}

/// A part of an answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Paged<T> {
    /// The items on this page.
    pub items: Vec<T>,
    /// How many items come before them.
    pub offset: u64,
    /// How many items the whole answer has.
    pub total: u64,
}

impl<T> Paged<T> {
    /// How many items come after this page.
    pub fn remaining(&self) -> u64 {
        self.total.saturating_sub(self.offset).saturating_sub(self.items.len() as u64)
    }

    /// Each item with its index in the whole answer. For turns, that is the ordinal.
    pub fn numbered(&self) -> impl Iterator<Item = (u64, &T)> {
        self.items.iter().enumerate().map(|(index, item)| (self.offset + index as u64, item))
    }
}
