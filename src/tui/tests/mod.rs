//! The browser on ratatui's test backend. Tests with a real terminal are in `tests/it/tui`.

mod archives;
mod navigation;
#[cfg(unix)]
mod panic;
mod safety;
mod screens;

use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;
use kinlog::{Control, Prices, Store, SyncOptions};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tempfile::TempDir;

use super::{App, Chores, Syncer, World, draw};
use crate::render::Screen;

struct Browser {
    app: App,
    terminal: Terminal<TestBackend>,
    /// It holds the store, and exports go into it.
    folder: TempDir,
}

impl Browser {
    /// At 80x24, on a store that `fill` has written to.
    fn of(fill: impl FnOnce(&Store)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().join("store")).unwrap();
        fill(&store);
        let screen =
            Screen { has_colour: true, ..Screen::plain(Some(TimeZone::UTC), Prices::default()) };
        let syncer: Syncer = Arc::new(|store, control| store.sync(&demo_sync(), control));
        let app =
            App::new(World { store, screen }, Chores::new(syncer, folder.path().into()), None);
        let mut browser =
            Self { app, terminal: Terminal::new(TestBackend::new(80, 24)).unwrap(), folder };
        browser.follow();
        browser
    }

    fn demo() -> Self {
        Self::of(|store| drop(store.sync(&demo_sync(), &Control::default()).unwrap()))
    }

    fn store(&self) -> &Store {
        &self.app.world.store
    }

    fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.terminal.backend_mut().resize(width, height);
        self.settle()
    }

    /// Takes in whatever has been written to the store.
    fn follow(&mut self) -> &mut Self {
        self.app.follow();
        self.settle()
    }

    /// Presses keys by name, and waits for what each starts. Any other word is typed.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.split(' ').flat_map(key_events) {
            self.app.press(key);
            self.settle();
        }
        self
    }

    fn settle(&mut self) -> &mut Self {
        loop {
            let app = &mut self.app;
            self.terminal.draw(|frame| draw::prepared(frame, app)).unwrap();
            if !app.is_busy() {
                return self;
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
            app.collect();
        }
    }

    /// Every cell, with its style.
    fn cells(&self) -> Buffer {
        self.terminal.backend().buffer().clone()
    }

    fn text(&self) -> String {
        let cells = self.cells();
        let line = |row: &[ratatui::buffer::Cell]| {
            row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned()
        };
        cells.content.chunks(cells.area.width.into()).map(line).collect::<Vec<_>>().join("\n")
    }

    /// The lines that are marked as selected.
    fn selection(&self) -> String {
        let (cells, text) = (self.cells(), self.text());
        let is_selected = |(line, row): &(&str, u16)| {
            line.starts_with('▌')
                || cells[(0, *row)].modifier.contains(ratatui::style::Modifier::REVERSED)
        };
        text.lines()
            .zip(0..)
            .skip(2)
            .filter(is_selected)
            .map(|(line, _)| line)
            .collect::<Vec<_>>()
            .join("\n")
    }

    #[track_caller]
    fn shows(&mut self, wanted: &str) -> &mut Self {
        assert!(self.text().contains(wanted), "no {wanted:?} in\n{}", self.text());
        self
    }

    #[track_caller]
    fn lacks(&mut self, unwanted: &str) -> &mut Self {
        assert!(!self.text().contains(unwanted), "{unwanted:?} in\n{}", self.text());
        self
    }

    #[track_caller]
    fn selects(&mut self, wanted: &str) -> &mut Self {
        assert!(
            self.selection().contains(wanted),
            "{wanted:?} is not selected in\n{}",
            self.text()
        );
        self
    }
}

fn demo_sync() -> SyncOptions {
    SyncOptions::new([Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/demo")])
}

fn key_events(word: &str) -> Vec<KeyEvent> {
    let letters = |text: &str, modifiers| {
        text.chars().map(|letter| KeyEvent::new(KeyCode::Char(letter), modifiers)).collect()
    };
    let code = match word {
        "enter" => KeyCode::Enter,
        "esc" => KeyCode::Esc,
        "tab" => KeyCode::Tab,
        "space" => KeyCode::Char(' '),
        "down" => KeyCode::Down,
        "pgup" => KeyCode::PageUp,
        "pgdn" => KeyCode::PageDown,
        _ => match word.strip_prefix("ctrl-") {
            Some(letter) => return letters(letter, KeyModifiers::CONTROL),
            None => return letters(word, KeyModifiers::NONE),
        },
    };
    vec![code.into()]
}
