use jiff::tz::TimeZone;
use kinlog::query::{Search, known_sources};
use kinlog::{Error, Query};

use super::context::{Context, page};
use super::failure::{Failure, Outcome};
use crate::render::search::{self, FoundJson};

const FILTERS: &str = "\
Filters go in the query, and a leading - negates a filter or a word:
  project:TEXT   model:TEXT     source:NAME    machine:NAME
  session:ID     that session and those below it
  role:ROLE      user, assistant, tool or system
  tool:NAME      calls of that tool, and their results
  file:PATH      tool calls that name that file
  after:DATE     from that day on; before:DATE ends before it
  has:error      has:toolerror  has:subagent

Examples:
  kinlog search ECONNREFUSED
  kinlog search '\"permission denied\" -role:tool after:7d'
  kinlog search file:src/main.rs --sessions
  kinlog search --regex 'v\\d+\\.\\d+ tool:Bash'";

/// Search every turn of every session, subagents included
///
/// Each hit starts with the arguments that make `kinlog show` open it.
#[derive(clap::Args)]
#[command(after_help = FILTERS)]
pub struct Args {
    /// Words, "phrases" and filters, all of which a turn must meet
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// More of the query
    // Apart from the first word, because a list that allows hyphens would swallow the options after it.
    more: Vec<String>,
    /// Take the query, apart from filters at its ends, as a regular expression
    #[arg(long)]
    regex: bool,
    /// Show only the best hit of each session
    #[arg(long)]
    sessions: bool,
    /// The most hits to show; 0 for all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u64,
    /// How many to pass over
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: u64,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let text = [vec![self.query], self.more].concat().join(" ");
        let parse = if self.regex { Query::parse_regex } else { Query::parse };
        // Finding the system's zone takes a while, and only a filter can need it.
        let zone = if text.contains(':') { &*context.screen.zone } else { &TimeZone::UTC };
        let query = parse(&text, zone).map_err(|error| Failure::WrongCall(error.to_string()))?;
        let request = Search::new(query);
        let mut options = search::options(context.screen.mask, page(self.offset, self.limit));
        options.one_per_session = self.sessions;
        let found = request.run(&context.open_to_query()?, &options).map_err(explain)?;

        if context.json {
            context.write_json(&FoundJson::new(&found, &request))?;
        } else {
            search::hits(&mut context.out, &context.screen, &found.hits.items)?;
            let gap = if found.hits.items.is_empty() { "" } else { "\n" };
            context.note(format_args!("{gap}{}", search::summary(&found, &request)))?;
        }
        if let Some(warning) = search::warning(&found) {
            context.note(warning)?;
        }
        let next = found.hits.total - found.hits.remaining();
        context.note_rest(
            &found.hits,
            "hit",
            &format!("--offset {next} goes on, and --limit 0 shows all"),
        )
    }
}

fn explain(error: Error) -> Failure {
    match error {
        Error::UnknownSource(_) => {
            let names: Vec<_> = known_sources().collect();
            Failure::WrongCall(format!("{error}; source: takes {}", names.join(", ")))
        }
        _ => error.into(),
    }
}
