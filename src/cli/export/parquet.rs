use std::io::Write;
use std::path::{Path, PathBuf};

use indicatif::ProgressStyle;
use kinlog::Control;
use serde_json::{Map, Value};
use walkdir::WalkDir;

use crate::cli::context::{Context, progress_bar, stop_flag};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::output::Protected;
use crate::export::parquet::{self, Error, Report};
use crate::render::number::{bytes, counted};

const TABLES: [&str; 4] = ["sessions", "turns", "responses", "tool_calls"];

pub fn run(dir: &Path, context: &mut Context) -> Outcome {
    let snapshot = context.open_to_query()?;
    let real = check_folder(dir, &Protected::new(context, Some(snapshot.store())))?;
    let bar = progress_bar("Exporting").with_style(ProgressStyle::default_bar());
    let control = Control::stopped_by(&stop_flag()?).on_progress(move |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
    });
    let written = parquet::write(&real, &snapshot, &context.screen, &control);
    drop(control);
    let Report { rows, published } = written.map_err(|error| match error {
        Error::Read(error) => error.into(),
        error => Failure::new(error),
    })?;
    if context.json {
        let sizes = [("files", published.files), ("bytes", published.bytes)];
        let fields = rows.into_iter().chain(sizes).map(|(name, count)| (name.into(), count.into()));
        context.write_json(&fields.collect::<Map<String, Value>>())?;
    } else {
        let [sessions, turns, responses, calls] = rows
            .map(|(table, count)| counted(count, &table.trim_end_matches('s').replace('_', " ")));
        writeln!(
            context.out,
            "Wrote {sessions}, {turns}, {responses} and {calls} to {} ({}, {}).",
            context.screen.mask.sanitise(&dir.to_string_lossy()),
            counted(published.files, "file"),
            bytes(published.bytes),
        )?;
    }
    if published.other_stores > 0 {
        let others = counted(published.other_stores, "other store");
        context.note(format_args!("The folder also holds the files of {others}, which stay."))?;
    }
    Ok(())
}

/// Checks `dir` and the folders of each table, machine and month in it, any of which may be a link.
/// Returns where `dir` leads.
fn check_folder(dir: &Path, protected: &Protected) -> Outcome<PathBuf> {
    let real = protected.check_place(dir)?;
    for table in TABLES.map(|table| real.join(table)) {
        protected.check_place(&table)?;
        for entry in WalkDir::new(table).follow_links(true).max_depth(2).into_iter().flatten() {
            protected.check_place(entry.path())?;
        }
    }
    Ok(real)
}
