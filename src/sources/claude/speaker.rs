//! What one session's lines say about that session: its start, workplace, title and turns.

use serde::{Deserialize, Serialize};

use super::line::{Line, Part};
use super::prompt::{Typed, between, typed};
use crate::model::{
    Cue, Helper, ImportedTurn, Revealed, Role, SessionId, SessionStarted, Time, TitleKind, TurnId,
};
use crate::sources::json::{Parts, Text, parse};
use crate::sources::{Output, Record};

/// What has been said of a session already, so that it is not said again on every line.
#[derive(Serialize, Deserialize)]
pub(super) struct Speaker {
    pub id: SessionId,
    pub has_declared_parent: bool,
    pub has_started: bool,
    pub has_been_addressed: bool,
    has_project: bool,
    git_branch: String,
    title: Option<TitleKind>,
}

impl Speaker {
    pub fn new(id: SessionId) -> Self {
        Self {
            id,
            has_declared_parent: false,
            has_started: false,
            has_been_addressed: false,
            has_project: false,
            git_branch: String::new(),
            title: None,
        }
    }

    pub fn note_workplace(&mut self, line: &Line, at: Option<Time>, out: &mut Output) {
        if let Some(cwd) = line.cwd.get().filter(|_| !self.has_project) {
            self.has_project = true;
            out.claim(&self.id, at, Revealed::Project(cwd.into()));
        }
        if let Some(branch) = line.git_branch.get().filter(|branch| *branch != self.git_branch) {
            branch.clone_into(&mut self.git_branch);
            out.claim(&self.id, at, Revealed::GitBranch(branch.into()));
        }
    }

    /// Records a line that is a part of the conversation.
    pub fn say(
        &mut self,
        line: &Line,
        record: Record,
        id: TurnId,
        at: Option<Time>,
        root: &SessionId,
        out: &mut Output,
    ) {
        let is_message = line.message.0.is_some();
        if is_message && !self.has_started {
            self.has_started = true;
            out.fact(&self.id, SessionStarted::at(at.unwrap_or_default()));
        }
        let aside = parse(line.aside().filter(|_| &*line.kind == "attachment"));
        let content = line.message.0.as_ref().map_or(&aside, |message| &message.content);
        let role = match &*line.kind {
            "system" => Role::System,
            "assistant" => {
                if self.title.is_none()
                    && let Some(text) = texts(content).next()
                {
                    self.offer_title(TitleKind::Fallback, &text, at, out);
                }
                Role::Assistant
            }
            _ => self.hear(line, content, at, out),
        };
        let turn = ImportedTurn {
            is_error: line.is_api_error_message.0 || line.parts().any(|part| part.is_error.0),
            overflow: line.parts().find_map(|part| overflow_stream(part, root)),
            ..record.turn(id, role, at)
        };
        out.fact(&self.id, turn);
    }

    /// Takes in what a user's line says, and decides whose words they are.
    fn hear(
        &mut self,
        line: &Line,
        content: &Parts<Part>,
        at: Option<Time>,
        out: &mut Output,
    ) -> Role {
        self.has_been_addressed = true;
        let is_relayed =
            line.origin.0.as_ref().is_some_and(|sender| &*sender.kind == "coordinator");
        let is_injected = line.is_compact_summary.0 || (line.is_meta.0 && !is_relayed);
        let has_media = content.list().any(|part| matches!(&*part.kind, "image" | "document"));
        let mut role = if has_media && !is_injected { Role::User } else { Role::System };
        for text in texts(content).filter(|_| !is_injected) {
            match typed(&text) {
                Some(Typed::Prompt { text, summary }) => self.note_prompt(&text, summary, at, out),
                Some(Typed::Command(command)) => {
                    self.offer_title(TitleKind::Fallback, &command, at, out)
                }
                Some(Typed::Signal(kind)) => {
                    self.offer_title(TitleKind::Fallback, &kind, at, out);
                    continue;
                }
                None => continue,
            }
            role = Role::User;
        }
        if content.list().any(|part| &*part.kind == "tool_result") { Role::Tool } else { role }
    }

    fn note_prompt(
        &mut self,
        text: &str,
        summary: Option<&str>,
        at: Option<Time>,
        out: &mut Output,
    ) {
        if self.has_declared_parent && self.title < Some(TitleKind::Prompt) {
            let what = match text {
                "Warmup" => Revealed::Helper(Helper::Warmup),
                _ => Revealed::DispatchedBy(Cue::prompt(text)),
            };
            out.claim(&self.id, at, what);
        }
        self.offer_title(TitleKind::Prompt, summary.unwrap_or(text), at, out);
    }

    pub fn offer_title(&mut self, kind: TitleKind, text: &str, at: Option<Time>, out: &mut Output) {
        if self.title < Some(kind) && out.title(&self.id, at, kind, text) {
            self.title = Some(kind);
        }
    }
}

fn texts<'a>(content: &'a Parts<'a, Part<'a>>) -> impl Iterator<Item = Text<'a>> {
    let whole = content.text.get().map(|text| Text(text.into()));
    whole
        .into_iter()
        .chain(content.list().filter(|part| &*part.kind == "text").map(|part| parse(part.text)))
}

/// The stream that holds all of a result of which the line has only a preview.
fn overflow_stream(part: &Part, root: &SessionId) -> Option<String> {
    part.content.filter(|content| content.get().starts_with("\"<persisted-output>"))?;
    let preview: Text = parse(part.content);
    let path = between(&preview, "saved to: ", "\n")?.replace('\\', "/");
    Some(match path.rsplit_once("/tool-results/") {
        Some((folder, name)) => format!("{}/tool-results/{name}", folder.rsplit('/').next()?),
        None => format!("{root}/tool-results/{}.txt", &*part.tool_use_id),
    })
}
