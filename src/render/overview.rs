//! The store's totals, and what a sync did.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use kinlog::Stats;
use kinlog::sync::SyncReport;
use kinlog::usage::Tally;

use super::number::{bytes, counted, exact};
use super::{Screen, table, usage};

pub fn stats(out: &mut dyn Write, screen: &Screen, dir: &Path, stats: &Stats) -> io::Result<()> {
    table::write_fields(out, screen, &stats_fields(screen, dir, stats))
}

pub fn stats_fields(screen: &Screen, dir: &Path, stats: &Stats) -> Vec<(&'static str, String)> {
    let Tally { usage, unfinished, responses, .. } = stats.bill.total();
    let sources = stats
        .by_source
        .iter()
        .map(|(source, counts)| format!("{source} {}", exact(counts.sessions)));
    let floor = match unfinished {
        0 => String::new(),
        _ => format!(
            " (a floor: {} of {} record no end)",
            exact(unfinished),
            counted(responses, "response")
        ),
    };
    let span = |(first, latest)| format!("{} to {}", screen.minute(first), screen.minute(latest));
    let fields = [
        ("Sessions", exact(stats.counts.sessions)),
        (
            "  subagents",
            format!(
                "{} ({} without their parent)",
                exact(stats.counts.subagents),
                exact(stats.orphans)
            ),
        ),
        ("  by source", sources.collect::<Vec<_>>().join(", ")),
        ("  started", stats.started.map_or_else(String::new, span)),
        ("Projects", exact(stats.projects)),
        ("Turns", exact(stats.counts.turns)),
        ("Tokens", exact(usage.total())),
        ("  input", exact(usage.input_tokens)),
        ("  output", exact(usage.output_tokens) + &floor),
        ("  cache write", exact(usage.cache_write_tokens)),
        ("  cache read", exact(usage.cache_read_tokens)),
        ("Cost", usage::cost_in_words(screen, &stats.bill)),
        (
            "Archived",
            format!("{} in {}", bytes(stats.archived_bytes), counted(stats.files, "file")),
        ),
        ("Store", dir.display().to_string()),
        ("  log", format!("{}, {}", bytes(stats.log_bytes), counted(stats.events, "event"))),
        ("  derived", bytes(stats.derived_bytes)),
        ("Problems", exact(stats.problems)),
        ("Last sync", stats.last_sync.map_or_else(|| "unknown".into(), |time| screen.minute(time))),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

pub fn sync_summary(out: &mut dyn Write, report: &SyncReport, took: Duration) -> io::Result<()> {
    let files = counted(report.files, "file");
    if report.files_changed == 0 {
        return writeln!(out, "Nothing new in {files}.");
    }
    let (changed, read, seconds) =
        (exact(report.files_changed), bytes(report.bytes_read), took.as_secs_f64());
    writeln!(out, "Read {read} from {changed} of {files} in {seconds:.2} s.")?;
    writeln!(
        out,
        "New: {} ({}), {}, {}.",
        counted(report.added.sessions, "session"),
        counted(report.added.subagents, "subagent"),
        counted(report.added.turns, "turn"),
        counted(report.new_problems, "problem"),
    )
}
