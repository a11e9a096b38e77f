//! The browser's styles. They use only the terminal's own palette, so light and dark themes both work.

use ratatui::style::Style;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const SELECTED: Style = Style::new().cyan().reversed().not_dim();
pub const PERSON: Style = Style::new().green();
pub const SUBAGENT: Style = Style::new().magenta();
pub const CODE: Style = Style::new().yellow();
pub const MATCH: Style = Style::new().yellow().reversed().not_dim();
pub const FAILURE: Style = Style::new().red();
pub const REMOVED: Style = Style::new().red();
pub const ADDED: Style = Style::new().green();

#[derive(Clone)]
pub struct Markdown;

impl tui_markdown::StyleSheet for Markdown {
    fn heading(&self, _level: u8) -> Style {
        ACCENT.bold()
    }

    fn heading_marker(&self, _level: u8) -> &str {
        ""
    }

    fn code(&self) -> Style {
        CODE
    }

    fn blockquote(&self) -> Style {
        PLAIN.italic()
    }

    fn table_header(&self) -> Style {
        STRONG
    }

    fn table_border(&self) -> Style {
        FAINT
    }

    fn list_marker(&self) -> Style {
        PLAIN
    }
}
