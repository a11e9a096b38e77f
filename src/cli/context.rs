//! What every command needs from its surroundings. Only this file reads the environment.

use std::env;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use etcetera::BaseStrategy;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use jiff::tz::TimeZone;
use kinlog::query::Freshness;
use kinlog::sync::Environment;
use kinlog::{Control, Page, Paged, Snapshot, Store, Time};
use serde::Serialize;

use super::config::Config;
use super::failure::{Failure, Outcome, tell};
pub use super::interrupt::stop_flag;
use super::trace;
use crate::render::{Mask, Screen, json, number, orient};

/// There may be several: indexing shows its bar while that of a sync still stands.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// The store's folder [default: `kinlog` in the platform's data folder]
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        env = "KINLOG_DATA_DIR",
        hide_env_values = true
    )]
    data_dir: Option<PathBuf>,
    /// The config file [default: config.toml in the store's folder]
    #[arg(long, global = true, value_name = "FILE", env = "KINLOG_CONFIG", hide_env_values = true)]
    config: Option<PathBuf>,
    /// Write JSON
    #[arg(long, global = true)]
    json: bool,
    /// Show API keys, tokens and passwords instead of masking them
    #[arg(long, global = true)]
    no_mask: bool,
    /// The zone that times are shown and read in, such as Europe/Berlin [default: the system's]
    #[arg(long, global = true, value_name = "ZONE", value_parser = TimeZone::get)]
    timezone: Option<TimeZone>,
    /// Trace the work on standard error; repeat for more detail [env: KINLOG_LOG]
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

impl GlobalArgs {
    pub fn start_tracing(&self) -> Outcome {
        let directives = env::var_os("KINLOG_LOG").filter(|value| !value.is_empty());
        trace::start(
            self.verbose,
            directives.as_ref().map(|value| value.to_string_lossy()).as_deref(),
        )
    }
}

pub struct Context {
    pub data_dir: PathBuf,
    pub config: Config,
    /// The config file that was named, if one was.
    pub config_file: Option<PathBuf>,
    pub json: bool,
    pub screen: Screen,
    pub out: BufWriter<Stdout>,
}

impl Context {
    pub fn new(args: GlobalArgs) -> Outcome<Self> {
        let data_dir = match args.data_dir {
            Some(dir) => dir,
            None => etcetera::base_strategy::choose_native_strategy()
                .map_err(no_home)?
                .data_dir()
                .join("kinlog"),
        };
        let terminal = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
        let width = env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok())
            .filter(|&columns| columns > 0)
            .or(terminal);
        let has_colour =
            anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let config = Config::read(args.config.as_deref(), &data_dir)?;
        let mask = if args.no_mask { Mask::Off } else { Mask::On };
        let screen =
            Screen { width, has_colour, mask, ..Screen::plain(args.timezone, config.prices()) };
        Ok(Self {
            config,
            config_file: args.config,
            data_dir,
            json: args.json,
            screen,
            out: BufWriter::with_capacity(64 << 10, io::stdout()),
        })
    }

    pub fn open(&self) -> Outcome<Store> {
        let bar = LazyLock::new(|| progress_bar("Deriving from the log"));
        Ok(Store::open_observed(&self.data_dir, move |done, total| {
            bar.set_length(total);
            bar.set_position(done);
            if done == total {
                bar.finish_and_clear();
            }
        })?)
    }

    /// The store as it is now, for a query. It does not sync, and tells a person if that matters.
    pub fn open_to_query(&self) -> Outcome<Snapshot> {
        let snapshot = self.open()?.snapshot()?;
        if io::stderr().is_terminal()
            && let Some(note) = orient::staleness(Freshness::read(&snapshot, Time::now())?)
        {
            tell(note);
        }
        Ok(snapshot)
    }

    pub fn write_json(&mut self, value: &impl Serialize) -> Outcome {
        Ok(json::write(&mut self.out, self.screen.mask, value)?)
    }

    /// Says how much a list has left out, and how to get it.
    pub fn note_rest<T>(&mut self, paged: &Paged<T>, noun: &str, how: &str) -> Outcome {
        if paged.remaining() > 0 {
            self.note(format_args!(
                "{}; {how}.",
                number::counted(paged.remaining(), &format!("more {noun}"))
            ))?;
        }
        Ok(())
    }

    /// Tells a person something after the answer so far, without making it a part of the answer.
    pub fn note(&mut self, message: impl std::fmt::Display) -> Outcome {
        self.out.flush()?;
        tell_above_bars(message);
        Ok(())
    }
}

pub fn environment() -> Outcome<Environment> {
    Ok(Environment {
        home: etcetera::home_dir().map_err(no_home)?,
        variables: env::vars_os().collect(),
    })
}

/// Text as people save it: UTF-8, or whatever a byte order mark says.
pub fn decoded(bytes: impl io::Read) -> impl io::Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes)
}

pub fn machine_name() -> String {
    gethostname::gethostname().to_string_lossy().into()
}

/// As [`tell`], for when a progress bar may be showing.
pub fn tell_above_bars(message: impl std::fmt::Display) {
    BARS.suspend(|| tell(message));
}

/// Stops long work at Ctrl-C, and shows its progress until it is dropped.
pub fn control(label: &'static str) -> Outcome<Control<'static>> {
    let bar = progress_bar(label);
    Ok(Control::stopped_by(&stop_flag()?).on_progress(move |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
    }))
}

/// A bar of bytes on standard error. It shows only on a terminal.
pub fn progress_bar(label: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::no_length().with_style(style).with_message(label);
    BARS.add(bar.with_finish(ProgressFinish::AndClear))
}

/// The page for `--limit`, where 0 means all.
pub fn page(offset: u64, limit: u64) -> Page {
    Page { offset, limit: if limit == 0 { u64::MAX } else { limit } }
}

fn no_home(error: etcetera::HomeDirError) -> Failure {
    Failure::with_hint(error, "set HOME, or name the folders with --data-dir and a path")
}
