//! Archived files, and what a restore did with them.

use std::io::{self, Write};

use kinlog::sync::{ArchivedFile, RestoreReport};
use serde_json::{Value, json};

use super::Screen;
use super::number::{bytes, counted};
use super::table::{self, Column};

pub fn table(out: &mut dyn Write, screen: &Screen, files: &[ArchivedFile]) -> io::Result<()> {
    let columns = [
        Column::text("GENERATION"),
        Column::text(""),
        Column::number("SIZE"),
        Column::text("CAPTURED").optional(1),
        Column::id("PATH"),
    ];
    let row = |file: &ArchivedFile| {
        [
            file.generation.to_string(),
            age(file).into(),
            bytes(file.bytes),
            file.last_seen.as_ref().map_or_else(|| "in part".into(), |seen| screen.minute(seen.at)),
            file.home_path.clone(),
        ]
    };
    table::write(out, screen, columns, files.iter().map(row))
}

fn age(file: &ArchivedFile) -> &'static str {
    match (file.is_newest, file.is_fuller) {
        (true, _) => "newest",
        (false, true) => "fullest",
        (false, false) => "earlier",
    }
}

pub fn file_json(file: &ArchivedFile) -> Value {
    let seen = file.last_seen.as_ref();
    json!({
        "path": file.home_path,
        "source": file.source,
        "session_id": file.session,
        "generation": file.generation.to_string(),
        "newest": file.is_newest,
        "fuller": file.is_fuller,
        "bytes": file.bytes,
        "source_file": seen.map(|seen| &seen.path),
        "machine": seen.map(|seen| &seen.machine),
        "captured_at": seen.map(|seen| seen.at),
    })
}

pub fn restored(report: &RestoreReport) -> String {
    let written = format!("Restored {} ({})", counted(report.written, "file"), bytes(report.bytes));
    match report.identical {
        0 => format!("{written}."),
        same => format!("{written}; {} there already.", counted(same, "identical file")),
    }
}

pub fn restored_json(report: &RestoreReport, fuller: &[ArchivedFile]) -> Value {
    json!({
        "written": report.written,
        "bytes": report.bytes,
        "identical": report.identical,
        "different": report.different.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "displaced": report.displaced.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "fuller": fuller.iter().map(file_json).collect::<Vec<_>>(),
        "failures": report.failures.iter().map(ToString::to_string).collect::<Vec<_>>(),
    })
}
