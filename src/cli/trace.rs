//! Shows the library's warnings, and on request what the program does, on standard error.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::time::Instant;

use parking_lot::Mutex;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::fmt::format::{DefaultFields, FormatFields, Writer};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::context::tell_above_bars;
use super::failure::{Failure, Outcome};

/// The target of the library and of the program.
const OWN_TARGET: &str = "kinlog";

const MAX_HELD_LINES: usize = 1000;

/// The latest lines that came while the browser had the screen.
static HELD: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// `verbosity` counts the `-v`s, and `directives` is the value of `KINLOG_LOG`.
pub fn start(verbosity: u8, directives: Option<&str>) -> Outcome {
    let level = match verbosity {
        0 => LevelFilter::WARN,
        1 => LevelFilter::INFO,
        2 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let named = match directives {
        Some(directives) => parse(directives)?,
        None => Targets::new(),
    };
    // Dependencies trace whole requests and documents, so no setting lets theirs through.
    let is_shown = move |event: &Metadata| {
        is_own(event.target())
            && (*event.level() <= level || named.would_enable(event.target(), event.level()))
    };
    let printer = Printer { started: Instant::now() };
    let subscriber = tracing_subscriber::registry().with(printer).with(filter_fn(is_shown));
    tracing::subscriber::set_global_default(subscriber).map_err(Failure::new)
}

/// Takes the lines that were held back while the terminal was in raw mode, for a screen that has a
/// place for them. Those that nobody takes are printed when the command ends.
pub fn take_held() -> Vec<String> {
    HELD.lock().drain(..).collect()
}

fn parse(directives: &str) -> Outcome<Targets> {
    let targets: Targets = directives.parse().map_err(|error| {
        Failure::WrongCall(format!(
            "KINLOG_LOG is not like `debug` or `kinlog::log=trace`: {error}"
        ))
    })?;
    for (target, _) in targets.iter() {
        if !is_own(target) {
            print(format!(
                "KINLOG_LOG names {target:?}, but only kinlog's own targets are traced."
            ));
        }
    }
    Ok(targets)
}

fn is_own(target: &str) -> bool {
    target.split("::").next() == Some(OWN_TARGET)
}

struct Printer {
    started: Instant,
}

impl<S: Subscriber> Layer<S> for Printer {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let (level, target) = (event.metadata().level(), event.metadata().target());
        // A warning is a sentence for a person, like the program's other notes.
        let mut line = match *level {
            Level::ERROR | Level::WARN => String::new(),
            _ => format!("{:7.3}s {level:5} {target}: ", self.started.elapsed().as_secs_f64()),
        };
        if DefaultFields::new().format_fields(Writer::new(&mut line), event).is_ok() {
            print(line);
        }
    }
}

fn print(line: String) {
    let would_spoil_screen =
        io::stderr().is_terminal() && crossterm::terminal::is_raw_mode_enabled().unwrap_or(false);
    if !would_spoil_screen {
        return tell_above_bars(line);
    }
    let mut held = HELD.lock();
    if held.len() == MAX_HELD_LINES {
        held.pop_front();
    }
    held.push_back(line);
}
