//! The key loop, and taking over and giving back the terminal.

use std::io::{self, stdout};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::clipboard::CopyToClipboard;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::{execute, terminal};

use super::app::{App, Request};
use super::draw;

/// How often the log is looked at.
const FOLLOW_EVERY: Duration = Duration::from_millis(200);

/// How often work on other threads is looked at, while there is any.
const COLLECT_EVERY: Duration = Duration::from_millis(8);

/// Runs until the person quits or `stop` is set. `take_warning` gives the latest that the library has
/// traced since it was last called.
pub fn run(
    mut app: App,
    stop: &AtomicBool,
    mut take_warning: impl FnMut() -> Option<String>,
) -> io::Result<()> {
    with_terminal(|terminal| {
        let (mut followed, mut must_draw) = (None::<Instant>, true);
        while !stop.load(Relaxed) {
            // A panic that the store recovered from has given the terminal back, and so has Ctrl-Z.
            if !terminal::is_raw_mode_enabled()? {
                take_again(terminal)?;
                must_draw = true;
            }
            if must_draw {
                terminal.draw(|frame| draw::prepared(frame, &mut app))?;
            }
            if followed.is_none_or(|last| last.elapsed() >= FOLLOW_EVERY) {
                app.follow();
                followed = Some(Instant::now());
            }
            must_draw = app.is_busy();
            if event::poll(if must_draw { COLLECT_EVERY } else { FOLLOW_EVERY })? {
                must_draw = true;
                if let Event::Key(key) = event::read()?
                    && !key.is_release()
                {
                    app.press(key);
                }
            }
            if let Some(warning) = take_warning() {
                app.warn(warning);
                must_draw = true;
            }
            app.collect();
            match app.take_request() {
                Some(Request::Quit) => break,
                Some(Request::Suspend) => suspend(terminal)?,
                Some(Request::Repaint) => take_again(terminal)?,
                Some(Request::Copy(text)) => {
                    execute!(stdout(), CopyToClipboard::to_clipboard_from(text))?
                }
                None => {}
            }
        }
        Ok(())
    })
}

/// Gives the terminal back however `work` ends. For a panic, ratatui's hook does it before the message.
pub(super) fn with_terminal(
    work: impl FnOnce(&mut DefaultTerminal) -> io::Result<()>,
) -> io::Result<()> {
    let worked = ratatui::try_init().and_then(|mut terminal| work(&mut terminal));
    worked.and(ratatui::try_restore())
}

fn take_again(terminal: &mut DefaultTerminal) -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(stdout(), terminal::EnterAlternateScreen)?;
    let size = terminal.size()?;
    terminal.resize(size.into())
}

/// Returns when the shell lets the program go on. Only Unix has such a thing.
fn suspend(terminal: &mut DefaultTerminal) -> io::Result<()> {
    terminal.show_cursor()?;
    ratatui::try_restore()?;
    #[cfg(unix)]
    signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
    Ok(())
}
