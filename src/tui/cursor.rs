//! The selected row of a list, and the rows on screen.

use std::ops::Range;

use super::keys::Move;

#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    pub selected: usize,
    pub len: usize,
    top: usize,
    height: usize,
}

impl Cursor {
    /// Takes a new length and height, and scrolls no more than it must to show the selection.
    pub fn fit(&mut self, len: usize, height: usize) {
        (self.len, self.height) = (len, height.max(1));
        self.selected = self.selected.min(len.saturating_sub(1));
        let lowest = (self.selected + 1).saturating_sub(self.height);
        self.top = self.top.clamp(lowest, self.selected).min(len.saturating_sub(self.height));
    }

    pub fn step(&mut self, step: Move) {
        match step {
            Move::Up => self.selected = self.selected.saturating_sub(1),
            Move::Down => self.selected += 1,
            Move::PageUp => self.shift_to(self.selected.saturating_sub(self.height)),
            Move::PageDown => self.shift_to(self.selected + self.height),
            Move::First => self.selected = 0,
            Move::Last => self.selected = self.len,
        }
        self.fit(self.len, self.height);
    }

    /// Selects `row`, and scrolls so that the selection keeps its place on the screen.
    pub fn shift_to(&mut self, row: usize) {
        self.top = (self.top + row).saturating_sub(self.selected);
        self.selected = row;
    }

    pub fn visible(&self) -> Range<usize> {
        self.top..self.len.min(self.top + self.height)
    }
}

/// The rows of a long list that are in memory.
pub struct Window<T> {
    pub offset: usize,
    pub items: Vec<T>,
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self { offset: 0, items: Vec::new() }
    }
}

impl<T> Window<T> {
    pub fn get(&self, row: usize) -> Option<&T> {
        self.items.get(row.checked_sub(self.offset)?)
    }

    pub fn end(&self) -> usize {
        self.offset + self.items.len()
    }

    pub fn holds(&self, rows: &Range<usize>) -> bool {
        self.offset <= rows.start && rows.end <= self.end()
    }
}

impl<T> From<kinlog::Paged<T>> for Window<T> {
    fn from(paged: kinlog::Paged<T>) -> Self {
        Self { offset: paged.offset as usize, items: paged.items }
    }
}
