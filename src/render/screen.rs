//! What text is laid out for.

use std::fmt::Display;

use console::{Style, StyledObject};
use jiff::tz::TimeZone;
use kinlog::{Bill, Prices, Time};

use super::number;

pub struct Screen {
    /// `None` where lines may be of any length.
    pub width: Option<usize>,
    pub has_colour: bool,
    pub zone: TimeZone,
    pub prices: Prices,
}

impl Screen {
    pub fn cost(&self, bill: &Bill) -> String {
        number::cost(&self.prices.cost(bill))
    }

    pub fn minute(&self, time: Time) -> String {
        self.zone.to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M").to_string()
    }

    pub fn second(&self, time: Time) -> String {
        self.zone.to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M:%S").to_string()
    }

    pub fn paint<D: Display>(&self, style: Style, text: D) -> StyledObject<D> {
        style.force_styling(self.has_colour).apply_to(text)
    }

    pub fn strong<D: Display>(&self, text: D) -> StyledObject<D> {
        self.paint(Style::new().bold(), text)
    }

    pub fn faint<D: Display>(&self, text: D) -> StyledObject<D> {
        self.paint(Style::new().dim(), text)
    }
}
