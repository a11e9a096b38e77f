//! What a turn says about other files: the calls that dispatch agents, and the agents that answer.

use serde::Deserialize;

use super::line::Part;
use super::reader::LineReader;
use super::side_files;
use crate::model::{CallId, Cue, Landmark, RunId, Task, TurnId, title_of};
use crate::sources::ReadResult;
use crate::sources::json::{Text, parse};

const DISPATCHING_TOOLS: [&str; 4] = ["Agent", "Task", "Skill", "Workflow"];

/// `summary` lines ended with 2.1.22, so no later turn can be the one that they name.
const LAST_SUMMARISED_VERSION: [u32; 3] = [2, 1, 22];

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct AgentInput<'a> {
    prompt: Text<'a>,
    description: Text<'a>,
    subagent_type: Text<'a>,
}

impl LineReader<'_, '_> {
    /// `inherited` says that the turn was copied from another session.
    pub fn read_dispatches(&mut self, turn: &TurnId, inherited: bool) -> ReadResult {
        if !self.is_subagent() && may_be_summarised(&self.line.version) {
            // A summary in any file may name this turn.
            let landmark = self.session.landmark(Cue::Turn(turn.clone()), turn, None);
            self.session.add(Landmark {
                family: None,
                at: None,
                turn_id: None,
                inherited,
                ..landmark
            });
        }
        for part in self.line.parts() {
            if part.kind.is("tool_use") && DISPATCHING_TOOLS.contains(&&*part.name) {
                self.read_call(part, turn, inherited)?;
            } else if part.kind.is("tool_result") {
                self.read_result(part, turn, inherited)?;
            }
        }
        Ok(())
    }

    fn read_call(&mut self, part: &Part, turn: &TurnId, inherited: bool) -> ReadResult {
        let call = CallId::new(&*part.id)?;
        let AgentInput { prompt, description, subagent_type } = parse(part.input);
        let task = Task { agent_type: subagent_type.owned(), description: title_of(&description) };
        self.add_landmark(self.session.dispatching_call(&call, turn, task), inherited);
        if let Some(prompt) = prompt.get() {
            self.add_landmark(
                self.session.landmark(Cue::prompt(prompt), turn, Some(&call)),
                inherited,
            );
        }
        Ok(())
    }

    fn read_result(&mut self, part: &Part, turn: &TurnId, inherited: bool) -> ReadResult {
        if let Some(side_file) = side_files::saved_by(part) {
            self.add_landmark(self.session.landmark(side_file, turn, None), inherited);
        }
        let Some(outcome) = self.line.tool_use_result.get() else { return Ok(()) };
        let call = || CallId::new(&*part.tool_use_id);
        if let Some(agent) = outcome.agent_id.get() {
            self.session.add_dispatch(&self.ids.agent(self.root, agent)?, call()?);
        }
        if let Some(run) = outcome.run_id.get() {
            let landmark = self.session.landmark(Cue::Run(RunId::new(run)?), turn, Some(&call()?));
            self.add_landmark(landmark, inherited);
        }
        Ok(())
    }

    /// Subagents of any depth name the top-level session as their parent, so they look for it there.
    fn add_landmark(&mut self, landmark: Landmark, inherited: bool) {
        self.session.add(Landmark { family: Some(self.root.clone()), inherited, ..landmark });
    }
}

fn may_be_summarised(version: &str) -> bool {
    version.split('.').map(|number| number.parse().unwrap_or(0)).le(LAST_SUMMARISED_VERSION)
}
