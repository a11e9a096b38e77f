//! Sessions, projects and problems as tables.

use std::io::{self, Write};

use kinlog::sync::ArchiveProblem;
use kinlog::{Project, Session};

use super::number::{brief, exact};
use super::table::{self, Column};
use super::text::fit;
use super::{Mask, Screen};

/// For a project's name beside a session, and in the list of projects.
const MAX_PROJECT_WIDTH: usize = 16;
const MAX_NAME_WIDTH: usize = 24;

pub fn title(mask: Mask, session: &Session) -> String {
    session.title.as_deref().map(|text| mask.one_line(text)).unwrap_or_else(|| "(untitled)".into())
}

/// The title, after a mark if it is a subagent's.
pub fn marked_title(mask: Mask, session: &Session) -> String {
    let mark = match (&session.parent, session.parent_missing) {
        (None, _) => "",
        (Some(_), false) => "↳ ",
        (Some(_), true) => "(orphan) ",
    };
    format!("{mark}{}", title(mask, session))
}

pub fn sessions(out: &mut dyn Write, screen: &Screen, sessions: &[Session]) -> io::Result<()> {
    let columns = [
        Column::id("ID"),
        Column::text("STARTED").optional(1),
        Column::text("PROJECT").optional(2),
        Column::number("TURNS").minor(3),
        Column::number("SUBS"),
        Column::number("TOKENS").minor(2),
        Column::number("COST").minor(1),
        Column::number("TREE COST"),
        Column::elastic("TITLE"),
    ];
    let row = |session: &Session| {
        [
            session.id.to_string(),
            screen.minute(session.started_at),
            fit(&screen.mask.one_line(session.project_name().unwrap_or("-")), MAX_PROJECT_WIDTH)
                .into(),
            exact(session.turn_count),
            exact(session.subagent_count),
            brief(session.tree.usage().total()),
            screen.cost(&session.own),
            screen.cost(&session.tree),
            marked_title(screen.mask, session),
        ]
    };
    table::write(out, screen, columns, sessions.iter().map(row))
}

pub fn projects(out: &mut dyn Write, screen: &Screen, projects: &[Project]) -> io::Result<()> {
    let columns = [
        Column::text("PROJECT"),
        Column::number("SESSIONS"),
        Column::number("SUBS").optional(3),
        Column::number("TOKENS").optional(2),
        Column::number("COST"),
        Column::text("LAST ACTIVE").optional(1),
        Column::path("PATH"),
    ];
    let row = |project: &Project| {
        [
            fit(&screen.mask.one_line(project.name().unwrap_or("(none)")), MAX_NAME_WIDTH).into(),
            exact(project.counts.sessions),
            exact(project.counts.subagents),
            brief(project.bill.usage().total()),
            screen.cost(&project.bill),
            screen.minute(project.last_activity),
            project.path.clone().unwrap_or_default(),
        ]
    };
    table::write(out, screen, columns, projects.iter().map(row))
}

/// One line each, in the form that editors follow.
pub fn problems(
    out: &mut dyn Write,
    screen: &Screen,
    problems: &[ArchiveProblem],
) -> io::Result<()> {
    for problem in problems {
        let place = match (&problem.file, problem.line, &problem.session) {
            (Some(file), Some(line), _) => format!("{file}:{line}"),
            (.., session) => session.as_deref().unwrap_or_default().to_owned(),
        };
        writeln!(
            out,
            "{}: {}: {}",
            screen.mask.one_line(&place),
            screen.strong(problem.kind),
            screen.mask.one_line(&problem.detail)
        )?;
    }
    Ok(())
}
