//! The list of projects.

use kinlog::{Filter, Page, Project, ProjectOrder, Result};
use ratatui::layout::Size;

use super::{Sessions, State, View, rows_in};
use crate::tui::World;
use crate::tui::cursor::Cursor;
use crate::tui::keys::Action;

#[derive(Default)]
pub struct Projects {
    pub order: ProjectOrder,
    pub rows: Vec<Project>,
    pub cursor: Cursor,
}

/// The sessions of the project at `path`, or those without a project.
pub fn sessions_in(path: Option<&str>, mut filter: Filter) -> Sessions {
    filter.project_path = Some(path.unwrap_or_default().into());
    Sessions::matching(path.unwrap_or("no project").into(), filter)
}

impl State for Projects {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        if self.rows.is_empty() {
            self.refresh(world)?;
        }
        self.cursor.fit(self.rows.len(), rows_in(room, 1));
        Ok(())
    }

    fn refresh(&mut self, world: &World) -> Result<()> {
        let rows = world.store.projects(self.order, Page::ALL)?.items;
        if let Some(selected) = self.rows.get(self.cursor.selected)
            && let Some(row) = rows.iter().position(|project| project.path == selected.path)
        {
            self.cursor.shift_to(row);
        }
        self.rows = rows;
        Ok(())
    }

    fn apply(&mut self, action: Action, _: &World) -> Result<Option<View>> {
        match action {
            Action::Move(step) => self.cursor.step(step),
            Action::Order => {
                let order = match self.order {
                    ProjectOrder::Activity => ProjectOrder::Tokens,
                    ProjectOrder::Tokens => ProjectOrder::Sessions,
                    ProjectOrder::Sessions => ProjectOrder::Name,
                    ProjectOrder::Name => ProjectOrder::Activity,
                };
                *self = Self { order, ..Self::default() };
            }
            Action::Open | Action::Right => {
                let path = self.rows.get(self.cursor.selected).map(|row| row.path.as_deref());
                return Ok(path.map(|path| View::Sessions(sessions_in(path, Filter::default()))));
            }
            _ => {}
        }
        Ok(None)
    }
}
