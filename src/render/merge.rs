//! What `backup` and `merge` have to say.

use std::io::{self, Write};
use std::path::Path;

use kinlog::maintenance::{BackupReport, MergeReport};
use serde_json::{Value, json};

use super::number::{bytes, counted};
use super::text::sanitise;

/// `problems` lists them all.
const MAX_CONFLICTS_SHOWN: usize = 20;

pub fn backup(out: &mut dyn Write, dir: &Path, report: &BackupReport) -> io::Result<()> {
    let dir = dir.to_string_lossy();
    let (dir, copied, size) = (sanitise(&dir), bytes(report.copied_bytes), bytes(report.log_bytes));
    if report.replaced {
        writeln!(out, "The log was rewritten, so the backup in {dir} was replaced ({size}).")
    } else if report.copied_bytes == 0 {
        writeln!(out, "The backup in {dir} is up to date ({size}).")
    } else {
        writeln!(out, "Copied {copied} to {dir}, which now holds {size}.")
    }
}

pub fn backup_json(report: &BackupReport) -> Value {
    json!({
        "copied_bytes": report.copied_bytes,
        "log_bytes": report.log_bytes,
        "replaced": report.replaced,
    })
}

/// `removed` is how many sessions tombstones took away.
pub fn merge(out: &mut dyn Write, report: &MergeReport, removed: u64) -> io::Result<()> {
    let MergeReport { added, archived_bytes, left_out, conflicts, .. } = report;
    if (added.sessions, added.turns, *archived_bytes) == (0, 0, 0) {
        writeln!(out, "No new sessions, turns or files.")?;
    } else {
        writeln!(
            out,
            "New: {} ({}), {}, {} of agents' files.",
            counted(added.sessions, "session"),
            counted(added.subagents, "subagent"),
            counted(added.turns, "turn"),
            bytes(*archived_bytes),
        )?;
    }
    if removed > 0 {
        writeln!(out, "Forgot {}.", counted(removed, "session"))?;
    }
    if *left_out > 0 {
        writeln!(out, "Left out {} forgotten here.", counted(*left_out, "item"))?;
    }
    if !conflicts.is_empty() {
        let count = counted(conflicts.len() as u64, "conflict");
        writeln!(out, "Settled {count}, which `kinlog problems` lists:")?;
    }
    conflicts
        .iter()
        .take(MAX_CONFLICTS_SHOWN)
        .try_for_each(|(id, how)| writeln!(out, "  {}", sanitise(&format!("{id}: {how}"))))
}

pub fn merge_json(report: &MergeReport, removed: u64) -> Value {
    let conflicts =
        report.conflicts.iter().map(|(id, how)| json!({"session_id": id, "detail": how}));
    json!({
        "new_sessions": report.added.sessions,
        "new_subagent_sessions": report.added.subagents,
        "new_turns": report.added.turns,
        "new_archived_bytes": report.archived_bytes,
        "forgotten_sessions": removed,
        "left_out": report.left_out,
        "conflicts": Value::from_iter(conflicts),
    })
}
