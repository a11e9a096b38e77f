//! What `forget`, `vacuum` and a salvage have to say.

use std::io::{self, Write};

use kinlog::maintenance::{Copies, RewriteReport, Salvage, Tombstone};
use kinlog::{APPENDED, ForgetPlan};
use serde_json::{Value, json};

use super::Screen;
use super::number::{bytes, counted, exact};
use super::table::{self, Column};
use super::text::sanitise;

/// A longer list of files that have no other copy is cut short on screen.
const MAX_ONLY_COPIES: usize = 20;

/// `12.4 MB to 9.1 MB`.
pub fn sizes(report: &RewriteReport) -> String {
    format!("{} to {}", bytes(report.bytes_before), bytes(report.bytes_after))
}

pub fn report_json(report: &RewriteReport) -> Value {
    json!({"bytes_before": report.bytes_before, "bytes_after": report.bytes_after})
}

/// `5 sessions, 31 turns and 9 archived files (21.8 kB)`.
pub fn extent(plan: &ForgetPlan) -> String {
    let sessions = counted(plan.sessions.len() as u64, "session");
    let turns = counted(plan.sessions.iter().map(|session| session.turn_count).sum(), "turn");
    match plan.files {
        0 => format!("{sessions} and {turns}"),
        files => format!(
            "{sessions}, {turns} and {} ({})",
            counted(files, "archived file"),
            bytes(plan.bytes)
        ),
    }
}

/// The sessions at the top of what goes, and the survivors that hold copies.
pub fn plan(out: &mut dyn Write, screen: &Screen, plan: &ForgetPlan) -> io::Result<()> {
    let ids: foldhash::HashSet<_> = plan.sessions.iter().map(|session| &session.id).collect();
    let tops = plan
        .sessions
        .iter()
        .filter(|session| session.parent.as_ref().is_none_or(|parent| !ids.contains(parent)));
    let columns = [
        Column::id("ID"),
        Column::text("STARTED").optional(1),
        Column::number("SUBS"),
        Column::text("PROJECT").optional(2),
        Column::elastic("TITLE"),
    ];
    let rows = tops.map(|session| {
        [
            session.id.to_string(),
            screen.minute(session.started_at),
            exact(session.descendant_count),
            session.project.clone().unwrap_or_default(),
            session.title.clone().unwrap_or_default(),
        ]
    });
    if !plan.sessions.is_empty() {
        table::write(out, screen, columns, rows)?;
    }
    if !plan.holders.is_empty() {
        writeln!(out, "\nThese stay and hold copies; forget them too to remove those:")?;
    }
    for holder in &plan.holders {
        writeln!(out, "  {}  {}", screen.mask.sanitise(&holder.session), copies(holder.holds).1)?;
    }
    only_copies(out, screen, plan)
}

/// What no later sync could bring back.
fn only_copies(out: &mut dyn Write, screen: &Screen, plan: &ForgetPlan) -> io::Result<()> {
    let files = plan.only_copies.len();
    if files > 0 {
        let count = counted(files as u64, "file");
        writeln!(
            out,
            "\nThe store may have the only copy of {count}, which the agent no longer has:"
        )?;
    }
    for path in plan.only_copies.iter().take(MAX_ONLY_COPIES) {
        writeln!(out, "  {}", screen.mask.sanitise(path))?;
    }
    if files > MAX_ONLY_COPIES {
        writeln!(
            out,
            "  and {} more, which --json lists",
            exact((files - MAX_ONLY_COPIES) as u64)
        )?;
    }
    let appended = plan.sessions.iter().filter(|session| session.source == APPENDED).count();
    if appended > 0 {
        let count = counted(appended as u64, "appended session");
        writeln!(out, "\nThe store may have the only copy of {count}, which no sync brings back.")?;
    }
    Ok(())
}

/// Its name in JSON, and in words.
fn copies(copies: Copies) -> (&'static str, &'static str) {
    match copies {
        Copies::Summary => ("summary", "a summary"),
        Copies::TaskAndResult => ("task_and_result", "its subagent's task and result"),
        Copies::Progress => ("progress", "its subagent's messages, as progress lines"),
        Copies::History => ("history", "a branch, which keeps the turns up to its fork"),
        _ => ("turns", "turns in common"),
    }
}

pub fn plan_json(plan: &ForgetPlan, is_done: bool) -> Value {
    let ids: Vec<_> = plan.sessions.iter().map(|session| &session.id).collect();
    let holders = plan
        .holders
        .iter()
        .map(|holder| json!({"session_id": holder.session, "holds": copies(holder.holds).0}));
    json!({
        "forgotten": is_done,
        "sessions": ids,
        "files": plan.files,
        "bytes": plan.bytes,
        "only_copies": plan.only_copies,
        "holders": Value::from_iter(holders),
    })
}

pub fn tombstones(out: &mut dyn Write, screen: &Screen, all: &[Tombstone]) -> io::Result<()> {
    let columns = [Column::id("TOMBSTONE"), Column::text("FORGOTTEN"), Column::number("SESSIONS")];
    let rows = all
        .iter()
        .map(|one| [one.id.to_string(), screen.minute(one.at), exact(one.session_count())]);
    table::write(out, screen, columns, rows)
}

pub fn tombstones_json(all: &[Tombstone]) -> Value {
    let one = |one: &Tombstone| json!({"id": one.id.to_string(), "at": one.at, "sessions": one.session_count()});
    all.iter().map(one).collect()
}

pub fn salvage(out: &mut dyn Write, salvage: &Salvage) -> io::Result<()> {
    if !salvage.was_damaged {
        return writeln!(out, "The log is whole. Nothing was changed.");
    }
    let mut lost = Vec::new();
    for gap in &salvage.gaps {
        let len = gap.len.map_or("everything".into(), |len| counted(len, "byte"));
        lost.push(format!("{len} of segment {}, from byte {}", gap.segment, exact(gap.byte)));
    }
    for file in &salvage.files {
        let name = file.name.as_deref().unwrap_or("a file whose name is lost");
        lost.push(format!(
            "{} of the {} of {name}",
            exact(file.lost_bytes),
            counted(file.bytes, "byte")
        ));
    }
    for short in &salvage.sessions {
        let what = short
            .lost_turns
            .filter(|&turns| turns > 0)
            .map_or("the start".into(), |turns| counted(turns, "turn"));
        lost.push(format!("{what} of session {}", short.session));
    }
    let outcome = if lost.is_empty() { "Nothing was lost." } else { "Lost:" };
    writeln!(out, "The log is whole again. {outcome}")?;
    lost.iter().try_for_each(|loss| writeln!(out, "  {}", sanitise(loss)))?;
    salvage.damaged_log.iter().try_for_each(|kept| {
        writeln!(out, "The damaged log is kept in {}.", sanitise(&kept.to_string_lossy()))
    })
}

pub fn salvage_json(salvage: &Salvage) -> Value {
    let gaps = salvage
        .gaps
        .iter()
        .map(|gap| json!({"segment": gap.segment, "byte": gap.byte, "len": gap.len}));
    let files = salvage
        .files
        .iter()
        .map(|file| json!({"name": file.name, "bytes": file.bytes, "lost_bytes": file.lost_bytes}));
    let sessions = salvage
        .sessions
        .iter()
        .map(|short| json!({"session_id": short.session, "lost_turns": short.lost_turns}));
    json!({
        "was_damaged": salvage.was_damaged,
        "gaps": Value::from_iter(gaps),
        "files": Value::from_iter(files),
        "sessions": Value::from_iter(sessions),
        "damaged_log": salvage.damaged_log.as_ref().map(|kept| kept.to_string_lossy()),
    })
}
