//! What a turn says about other files: the calls that dispatch agents, and the agents that answer.

use serde::Deserialize;

use super::ids::Ids;
use super::line::{Line, Part};
use super::side_files;
use crate::model::{
    CallId, Cue, Landmark, Revealed, RunId, SessionId, Task, Time, TurnId, title_of,
};
use crate::sources::json::{Text, parse};
use crate::sources::{Output, Unreadable};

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

/// One turn, in its family.
pub(super) struct Site<'a> {
    pub ids: Ids,
    pub root: &'a SessionId,
    pub session: &'a SessionId,
    pub turn: &'a TurnId,
    pub at: Option<Time>,
    pub inherited: bool,
}

impl Site<'_> {
    pub fn read(&self, line: &Line, out: &mut Output) -> Result<(), Unreadable> {
        if self.session == self.root && may_be_summarised(&line.version) {
            let anywhere = Landmark {
                family: None,
                at: None,
                turn_id: None,
                ..self.landmark(Cue::Turn(self.turn.clone()), None)
            };
            out.fact(self.session, anywhere);
        }
        line.parts().try_for_each(|part| match &*part.kind {
            "tool_use" if DISPATCHING_TOOLS.contains(&&*part.name) => self.read_call(part, out),
            "tool_result" => self.read_result(line, part, out),
            _ => Ok(()),
        })
    }

    fn read_call(&self, part: &Part, out: &mut Output) -> Result<(), Unreadable> {
        let call = CallId::new(&*part.id)?;
        let input: AgentInput = parse(part.input);
        let task = Task {
            agent_type: input.subagent_type.owned(),
            description: title_of(&input.description),
        };
        out.fact(
            self.session,
            Landmark { task, ..self.landmark(Cue::Call(call.clone()), Some(&call)) },
        );
        if let Some(prompt) = input.prompt.get() {
            out.fact(self.session, self.landmark(Cue::prompt(prompt), Some(&call)));
        }
        Ok(())
    }

    fn read_result(&self, line: &Line, part: &Part, out: &mut Output) -> Result<(), Unreadable> {
        if let Some(side_file) = side_files::saved_by(part) {
            out.fact(self.session, self.landmark(side_file, None));
        }
        let Some(outcome) = &line.tool_use_result.0 else { return Ok(()) };
        let call = || CallId::new(&*part.tool_use_id);
        if let Some(agent) = outcome.agent_id.get() {
            out.claim(
                &self.ids.agent(self.root, agent)?,
                self.at,
                Revealed::DispatchedBy(Cue::Call(call()?)),
            );
        }
        if let Some(run) = outcome.run_id.get() {
            out.fact(self.session, self.landmark(Cue::Run(RunId::new(run)?), Some(&call()?)));
        }
        Ok(())
    }

    fn landmark(&self, cue: Cue, call: Option<&CallId>) -> Landmark {
        Landmark {
            cue,
            family: Some(self.root.clone()),
            at: self.at,
            turn_id: Some(self.turn.clone()),
            call_id: call.cloned(),
            inherited: self.inherited,
            task: Task::default(),
        }
    }
}

fn may_be_summarised(version: &str) -> bool {
    version.split('.').map(|number| number.parse().unwrap_or(0)).le(LAST_SUMMARISED_VERSION)
}
