//! What text is laid out for.

use std::fmt::Display;
use std::sync::LazyLock;

use console::{Style, StyledObject};
use jiff::tz::TimeZone;
use kinlog::usage::Bill;
use kinlog::{Prices, Time};

use super::{Mask, number};

type FindZone = Box<dyn FnOnce() -> TimeZone + Send>;

pub struct Screen {
    /// `None` where lines may be of any length.
    pub width: Option<usize>,
    pub has_colour: bool,
    pub mask: Mask,
    /// The system's is slow to find, and most JSON does not need it.
    pub zone: LazyLock<TimeZone, FindZone>,
    pub prices: Prices,
}

impl Clone for Screen {
    fn clone(&self) -> Self {
        let plain = Self::plain(Some(self.zone.clone()), self.prices.clone());
        Self { width: self.width, has_colour: self.has_colour, mask: self.mask, ..plain }
    }
}

impl Screen {
    /// Masked lines of any length without colour, in `zone` or else the system's.
    pub fn plain(zone: Option<TimeZone>, prices: Prices) -> Self {
        let find: FindZone = Box::new(|| zone.unwrap_or_else(TimeZone::system));
        Self { width: None, has_colour: false, mask: Mask::On, zone: LazyLock::new(find), prices }
    }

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
