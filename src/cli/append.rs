use std::io::{self, Read, Write};

use kinlog::{Error, MAX_BATCH_BYTES, Refusal};

use super::context::{Context, decoded};
use super::failure::{Failure, Outcome};
use crate::render::json::parse_event;
use crate::render::number::counted;

/// JSON spends several bytes on each that the log holds.
const MAX_INPUT_BYTES: usize = 8 * MAX_BATCH_BYTES;

/// Append JSON Lines events from standard input, as one atomic batch
///
/// It reads what `replay --json` writes. An event that is stored already is a no-op, so a retry is safe.
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"type":"session_started","session":"a","at":"2027-01-02T10:00:00Z"}' | kinlog append"#)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let mut input = String::new();
        let read = decoded(io::stdin()).take(MAX_INPUT_BYTES as u64 + 1).read_to_string(&mut input);
        if read
            .map_err(|error| Failure::new(format_args!("cannot read standard input: {error}")))?
            > MAX_INPUT_BYTES
        {
            return Err(Error::from(Refusal::BatchTooLarge { limit_bytes: MAX_BATCH_BYTES }).into());
        }

        let (mut events, mut imported) = (Vec::new(), 0);
        for (line, number) in input.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            match parse_event(line).map_err(|error| unreadable(number, &error))? {
                Some(event) => events.push(event),
                None => imported += 1,
            }
        }
        drop(input);

        let given = events.len();
        let new = context.open()?.append(events)?;
        if context.json {
            context.write_json(&serde_json::json!({"appended": new, "already_stored": given - new, "skipped_imported": imported}))?;
        } else {
            writeln!(
                context.out,
                "Appended {}; {} stored already.",
                counted(new as u64, "event"),
                given - new
            )?;
        }
        if imported > 0 {
            context.note(format_args!(
                "Left out {} read from agents' files, which only a sync or a merge brings in.",
                counted(imported, "event")
            ))?;
        }
        Ok(())
    }
}

fn unreadable(line: u64, error: &serde_json::Error) -> Failure {
    // serde_json saw one line only, so its own line number would mislead.
    let why = error.to_string().replace(" at line 1 column ", " at column ");
    Failure::with_hint(
        format_args!("line {line}: {why}"),
        "nothing was appended; mend the line and send the batch again",
    )
}
