//! Ctrl-C and SIGTERM.
//!
//! They end the process at once, unless a command has asked for the stop flag. That command gets a
//! short time to stop by itself. Ending it after that is safe, as the store survives any kill.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::context::tell_above_bars;
use super::failure::{Failure, Outcome};

const POLL: Duration = Duration::from_millis(200);

/// How long a command may take to stop by itself.
const GRACE: Duration = Duration::from_secs(2);

/// A flag that Ctrl-C sets, so that work can end cleanly. A second Ctrl-C ends the process.
pub fn stop_flag() -> Outcome<Arc<AtomicBool>> {
    static FLAG: LazyLock<io::Result<Arc<AtomicBool>>> = LazyLock::new(listen);
    match &*FLAG {
        Ok(flag) => Ok(flag.clone()),
        Err(error) => Err(Failure::new(format_args!("cannot listen for Ctrl-C: {error}"))),
    }
}

fn listen() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::<AtomicBool>::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    let watched = flag.clone();
    thread::Builder::new().spawn(move || exit_after_signal(&watched))?;
    Ok(flag)
}

fn exit_after_signal(flag: &AtomicBool) -> ! {
    while !flag.load(Relaxed) {
        thread::sleep(POLL);
    }
    if is_at_prompt() {
        tell_above_bars("\nerror: interrupted");
        process::exit(1);
    }
    thread::sleep(GRACE);
    if crossterm::terminal::is_raw_mode_enabled().unwrap_or(false) {
        ratatui::restore();
    }
    tell_above_bars("error: interrupted, and the work did not stop by itself, so it was cut short");
    tell_above_bars("hint: the store is whole; run it again to finish");
    process::exit(1);
}

/// Whether the command waits for a person's answer. Reading one holds the lock of standard input,
/// which has no `try_lock`, so another thread finds out.
fn is_at_prompt() -> bool {
    if !io::stdin().is_terminal() {
        return false;
    }
    let probe = thread::Builder::new().spawn(|| drop(io::stdin().lock()));
    thread::sleep(POLL);
    probe.is_ok_and(|probe| !probe.is_finished())
}
