//! A step of a conversation, ready to lay out.

use kinlog::query::{self, Content, StepId};
use kinlog::{Role, Session, Time};

use crate::render::Mask;
use crate::render::conversation::{Body, Tool, joined_arguments, sanitised};

/// A [`query::Step`] with its text sanitised and its subagents looked up.
pub struct Step {
    pub id: StepId,
    pub at: Time,
    pub speaker: Option<Role>,
    pub starts_paragraph: bool,
    pub body: Body,
    pub children: Vec<Session>,
}

impl Step {
    pub fn new(mask: Mask, step: query::Step, children: Vec<Session>) -> Self {
        let query::Step { id, at, speaker, starts_paragraph, content, .. } = step;
        Self { id, at, speaker, starts_paragraph, body: sanitised(mask, content), children }
    }

    pub fn text(&self) -> Option<String> {
        match &self.body {
            Content::Prompt(text)
            | Content::Answer(text)
            | Content::Thinking(text)
            | Content::Notice(text)
            | Content::Media(text) => Some(text.clone()),
            Content::Tool(Tool { arguments, output, .. }) => {
                let output = output.as_deref().unwrap_or_default();
                let text = format!("{}\n\n{output}", joined_arguments(arguments));
                Some(text.trim_matches('\n').into())
            }
            Content::Subagents => None,
        }
    }
}
