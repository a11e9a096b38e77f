//! What an audit found.

use std::io::{self, Write};

use kinlog::maintenance::{AuditReport, Check, Violation};
use serde_json::{Value, json};

use super::Screen;
use super::number::{bytes, counted, exact};
use super::table::write_fields;

/// The totals, and the first `limit` violations.
pub fn write(
    out: &mut dyn Write,
    screen: &Screen,
    report: &AuditReport,
    limit: usize,
) -> io::Result<()> {
    let log = format!("{} in {}", counted(report.events, "event"), counted(report.frames, "frame"));
    if report.damage().is_some() {
        write_fields(out, screen, &[("Log", format!("{log} before the damage"))])?;
    } else {
        let files = format!("{}, {}", counted(report.files, "file"), bytes(report.archived_bytes));
        let fields = [
            ("Log", log),
            ("Evidence", files),
            ("Sessions", exact(report.sessions)),
            ("Orphans", exact(report.orphans)),
            ("Conflicts", exact(report.conflicts)),
        ];
        write_fields(out, screen, &fields)?;
    }
    if report.is_sound() {
        return writeln!(
            out,
            "\nThe log and the evidence are whole, and all nine invariants hold."
        );
    }
    let shown = &report.violations[..limit.min(report.violations.len())];
    for violations in shown.chunk_by(|one, next| one.check == next.check) {
        writeln!(out, "\n{}", screen.strong(heading(violations[0].check)))?;
        violations.iter().try_for_each(|violation| write_violation(out, screen, violation))?;
    }
    Ok(())
}

fn write_violation(out: &mut dyn Write, screen: &Screen, violation: &Violation) -> io::Result<()> {
    let Violation { check, position, session, detail, .. } = violation;
    let session =
        session.as_ref().map(|id| format!("{}: ", screen.mask.one_line(id))).unwrap_or_default();
    let preposition = if *check == Check::Log { "after" } else { "at" };
    let position = position.map(|at| format!(" ({preposition} {at})")).unwrap_or_default();
    writeln!(out, "  {session}{}{}", screen.mask.one_line(detail), screen.faint(position))
}

fn heading(check: Check) -> String {
    let rule = match check {
        Check::Log => return "The log is not whole".into(),
        Check::Evidence => return "The evidence is not whole".into(),
        Check::DerivedIndex => "the child index follows from the children's own events",
        Check::OneParent => "a child has one parent, which never changes",
        Check::UnmixedLineage => "a session is a subagent or has an origin, never both",
        Check::NoCycle => "nobody is their own ancestor",
        Check::Reachable => "the listing leads to every session exactly once",
        Check::SubagentCount => "a count of subagents equals the rows listed",
        Check::UsageOnce => "each response counts once",
        Check::OrderFree => "answers do not depend on order",
        Check::Rebuildable => "the catalog equals a rebuilt one",
        _ => "another rule",
    };
    format!("Invariant {} is broken: {rule}", check.invariant().unwrap_or_default())
}

pub fn to_json(report: &AuditReport, limit: usize) -> Value {
    let violation = |violation: &Violation| {
        json!({
            "check": violation.check,
            "invariant": violation.check.invariant(),
            "session": violation.session,
            "position": violation.position.map(|position| position.to_string()),
            "detail": violation.detail,
        })
    };
    json!({
        "ok": report.is_sound(),
        "frames": report.frames,
        "events": report.events,
        "sessions": report.sessions,
        "files": report.files,
        "archived_bytes": report.archived_bytes,
        "orphans": report.orphans,
        "conflicts": report.conflicts,
        "violation_count": report.violations.len(),
        "violations": report.violations.iter().take(limit).map(violation).collect::<Vec<_>>(),
    })
}
