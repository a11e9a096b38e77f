use std::io::{self, BufRead, BufReader, Read, Write};
use std::mem::take;
use std::num::NonZeroUsize;

use kinlog::{Error, Event, MAX_BATCH_BYTES, Refusal};
use serde::Serialize;

use super::context::{Context, decoded};
use super::failure::{Failure, Outcome};
use crate::render::json::parse_event;
use crate::render::number::counted;

/// JSON spends several bytes on each that the log holds.
const MAX_INPUT_BYTES: u64 = 8 * MAX_BATCH_BYTES as u64;

/// Append JSON Lines events from standard input, as one atomic batch
///
/// It reads what `replay --json` writes. An event that is stored already is a no-op, so a retry is
/// safe. A field that cannot be stored is an error, except for `position`: this log gives its own.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  echo '{"type":"session_started","session":"a","at":"2027-01-02T10:00:00Z"}' | kinlog append
  kinlog replay --json | kinlog append --data-dir copy --batch 10000"#)]
pub struct Args {
    /// Commit after every so many events, for input that is over 64 MiB or does not end
    #[arg(long, value_name = "EVENTS")]
    batch: Option<NonZeroUsize>,
}

#[derive(Default, Serialize)]
struct Tally {
    appended: u64,
    already_stored: u64,
    skipped_imported: u64,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let mut tally = Tally::default();
        self.append_input(context, &mut tally).map_err(|stop| stop.explained(tally.appended))?;
        if context.json {
            context.write_json(&tally)?;
        } else {
            let appended = counted(tally.appended, "event");
            writeln!(context.out, "Appended {appended}; {} stored already.", tally.already_stored)?;
        }
        if tally.skipped_imported > 0 {
            context.note(format_args!(
                "Left out {} that only a sync or a merge brings in.",
                counted(tally.skipped_imported, "event")
            ))?;
        }
        Ok(())
    }

    fn append_input(&self, context: &Context, tally: &mut Tally) -> Result<(), Stop> {
        let store = context.open().map_err(Stop::Failed)?;
        let mut commit = |events: Vec<Event>| {
            let given = events.len();
            let new = store.append(events)?;
            tally.appended += new as u64;
            tally.already_stored += (given - new) as u64;
            Ok::<_, Stop>(())
        };
        let mut input = BufReader::new(decoded(io::stdin())).take(MAX_INPUT_BYTES);
        let (mut events, mut line) = (Vec::new(), String::new());
        for number in 1.. {
            line.clear();
            let read = input.read_line(&mut line);
            if input.limit() == 0 {
                return Err(Stop::Refused(Refusal::BatchTooLarge { limit_bytes: MAX_BATCH_BYTES }));
            }
            if read.map_err(|error| Stop::line(number, error))? == 0 {
                break;
            }
            if line.trim().is_empty() {
                continue;
            }
            match parse_event(line.trim_end()).map_err(|error| Stop::line(number, error))? {
                Some(event) => events.push(event),
                None => tally.skipped_imported += 1,
            }
            if self.batch.is_some_and(|batch| events.len() == batch.get()) {
                commit(take(&mut events))?;
                input.set_limit(MAX_INPUT_BYTES);
            }
        }
        commit(events)
    }
}

/// Why the input was not appended to its end.
enum Stop {
    Unreadable(String),
    Refused(Refusal),
    Failed(Failure),
}

impl Stop {
    fn line(number: u64, why: impl ToString) -> Self {
        // serde_json saw one line only, so its own line number would mislead.
        let why = why.to_string().replace(" at line 1 column ", " at column ");
        Self::Unreadable(format!("line {number}: {why}"))
    }

    fn explained(self, appended: u64) -> Failure {
        let (message, remedy) = match self {
            Self::Failed(failure) => return failure,
            Self::Unreadable(message) => (message, "mend the line and send the input again"),
            Self::Refused(refusal @ Refusal::BatchTooLarge { .. }) => {
                (refusal.to_string(), "`--batch 1000` commits it in parts")
            }
            Self::Refused(refusal) => (refusal.to_string(), "mend the batch and send it again"),
        };
        let kept = match appended {
            0 => "nothing was appended".into(),
            _ => format!("earlier batches appended {}", counted(appended, "event")),
        };
        Failure::with_hint(message, format_args!("{kept}; {remedy}"))
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => Self::Refused(refusal),
            error => Self::Failed(error.into()),
        }
    }
}
