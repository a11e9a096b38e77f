//! An adapter for tests, whose version they can change as a new release would.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, ReadResult, Record, SessionWriter,
    Source, Unreadable, blocks,
};
use crate::model::{Role, TurnId};

/// Version 1 knows only prompts, and version 2 also answers. It is shared by the whole process, so
/// only one test may set it.
pub(crate) static VERSION: AtomicU32 = AtomicU32::new(1);

pub(super) struct Upgradable;

impl Discovery for Upgradable {
    fn default_roots(&self, _environment: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    fn recognise(&self, path: &Path, _head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        let name = path.file_name()?.to_str()?;
        let stream = name.strip_suffix(".upgradable")?;
        Some(FileName { stream: stream.into(), home_path: name.into() })
    }
}

impl Source for Upgradable {
    fn name(&self) -> &'static str {
        "upgradable"
    }

    fn version(&self) -> u32 {
        VERSION.load(Relaxed)
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        Numbering::default().reading(stream, state)
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        let line: Line = serde_json::from_str(record).unwrap_or_default();
        Content::of(blocks::text(&line.text))
    }
}

#[derive(Default, Deserialize)]
struct Line {
    kind: String,
    text: String,
}

/// Turns are numbered by line, so a state that was lost or used twice would show in their ids.
#[derive(Default, Serialize, Deserialize)]
struct Numbering {
    lines: u32,
}

impl Format for Numbering {
    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let line: Line = serde_json::from_str(record.text)?;
        session.identify(None);
        self.lines += 1;
        let role = match (&*line.kind, Upgradable.version()) {
            ("prompt", _) => Role::User,
            ("answer", 2..) => Role::Assistant,
            (kind, _) => return Err(Unreadable::unknown_type(kind)),
        };
        session.add_turn(session.turn(TurnId::new(format!("line-{}", self.lines))?, role));
        Ok(())
    }
}
