//! The fields that every page has, and cutting a text.

use kinlog::Page;
use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use crate::render::number::counted;

#[derive(Serialize, JsonSchema)]
pub struct Paging {
    /// How many there are on all pages.
    total: u64,
    offset: u64,
    limit: u64,
    has_more: bool,
    next_offset: Option<u64>,
}

impl Paging {
    /// For `page` of `total` items. If more follow, a hint says so.
    pub fn new(call: &mut Call, page: Page, total: u64, noun: &str) -> Self {
        let Page { offset, limit } = page;
        let next_offset = Some(offset.saturating_add(limit)).filter(|&next| next < total);
        if let Some(next) = next_offset {
            let rest = counted(total - next, &format!("more {noun}"));
            call.hints.push(format!("{rest}: pass offset {next}."));
        } else if offset >= total.max(1) {
            call.hints.push(format!("offset is past the end of {}.", counted(total, noun)));
        }
        Self { total, offset, limit, has_more: next_offset.is_some(), next_offset }
    }
}

/// At most `most` characters of `text` from the character `from` on, and how many come after them.
/// The text has to be masked already.
pub fn excerpt(text: &str, from: u64, most: u64) -> (&str, u64) {
    fn split(text: &str, chars: u64) -> (&str, &str) {
        let at = text.char_indices().nth(chars.try_into().unwrap_or(usize::MAX));
        text.split_at(at.map_or(text.len(), |(at, _)| at))
    }
    let (kept, rest) = split(split(text, from).1, most);
    (kept, rest.chars().count() as u64)
}
