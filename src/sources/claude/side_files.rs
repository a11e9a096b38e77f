//! Which side file a tool's result or a workflow left. They all lie in the folder of the top-level
//! session, so only a transcript can tell which subagent made one.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::line::Part;
use crate::model::{Cue, RunId};

const RESULTS: &str = "tool-results";

/// What comes before the path where a result is saved, unlike where one is merely listed.
const ANNOUNCEMENTS: [&str; 3] = ["saved to", "written to", "extracted to"];

/// How far before the folder's name an announcement is looked for: the length of a long path.
const MAX_LEAD_BYTES: usize = 512;

/// The cue of the side file that is `stream`.
pub(super) fn cue_of(stream: &str) -> Option<Cue> {
    match stream.split('/').collect::<Vec<_>>()[..] {
        // A result may be a folder, such as the pages of a document.
        [_, RESULTS, name, ..] => Some(Cue::SideFile(name.into())),
        [_, "workflows", ..] | [_, "subagents", "workflows", _, "journal.jsonl"] => {
            let run = stream[stream.rfind("wf_")?..].split(['.', '/']).next()?;
            RunId::new(run).ok().map(Cue::Run)
        }
        _ => None,
    }
}

/// The cue of the side file in which a tool's result says that it was saved.
pub(super) fn saved_by(result: &Part) -> Option<Cue> {
    static FOLDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(RESULTS));
    // This is JSON as it was written, which spares unescaping every result.
    let json = result.content?.get();
    let Some(at) = FOLDER.find(json.as_bytes()) else {
        let is_preview = json.starts_with("\"<persisted-output>");
        return is_preview.then(|| Cue::SideFile(format!("{}.txt", &*result.tool_use_id)));
    };
    let lead = json[json.ceil_char_boundary(at.saturating_sub(MAX_LEAD_BYTES))..at].to_lowercase();
    if !ANNOUNCEMENTS.iter().any(|words| lead.contains(words)) {
        return None;
    }
    let rest = &json[at + RESULTS.len()..];
    let rest = rest.strip_prefix('/').or(rest.strip_prefix(r"\\"))?;
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let name = rest.split(|c| !is_in_name(c)).next()?.trim_end_matches('.');
    Some(Cue::SideFile(name.into()))
}
