//! Paths and projects that a sync leaves out.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use crate::model::{Reason, codec};

/// One for what a pattern names, and one for all that lies below.
const GLOBS_PER_PATTERN: usize = 2;

/// Globs for what to pass over: agents' files and folders, and the folders that sessions worked in.
///
/// A glob that is an absolute path matches from the root, and any other at any depth. `*` stays
/// within one name, `**` spans folders, and letter case plays no part. All that lies in a matching
/// folder matches too.
#[derive(Debug, Clone, Default)]
pub struct Exclusions {
    globs: GlobSet,
    patterns: Vec<(String, Reason)>,
}

/// A pattern that is not a glob.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot exclude {pattern:?}: {why}")]
pub struct BadGlob {
    pattern: String,
    why: String,
}

impl Exclusions {
    /// Excludes whatever any of `patterns` matches.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, BadGlob> {
        let mut set = GlobSet::builder();
        let mut given = Vec::new();
        for pattern in patterns {
            let pattern = pattern.as_ref();
            let name = pattern.trim_start_matches("./").trim_end_matches('/');
            if name.is_empty() {
                return Err(BadGlob::new(pattern, "it names nothing"));
            }
            let lead = if Path::new(name).has_root() { "" } else { "**/" };
            given.push((pattern.to_owned(), Reason::Excluded(codec::digest(&[name.as_bytes()]))));
            let globs: [_; GLOBS_PER_PATTERN] =
                [format!("{lead}{name}"), format!("{lead}{name}/**")];
            for glob in globs {
                let glob =
                    GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build();
                set.add(glob.map_err(|error| BadGlob::new(pattern, error.kind()))?);
            }
        }
        let globs = set.build().map_err(|error| BadGlob::new("all of these", error.kind()))?;
        Ok(Self { globs, patterns: given })
    }

    /// The pattern that matches exactly `path`, whatever is in its name.
    pub fn literal(path: &Path) -> String {
        globset::escape(&path.to_string_lossy())
    }

    /// Each pattern as it was given, and the reason that stands for it in the log.
    pub(crate) fn patterns(&self) -> &[(String, Reason)] {
        &self.patterns
    }

    /// The patterns that match `path`.
    pub(crate) fn matching(&self, path: &Path) -> Vec<Reason> {
        if self.globs.is_empty() {
            return Vec::new();
        }
        let matches = self.globs.matches(path).into_iter();
        let mut reasons: Vec<_> =
            matches.map(|glob| self.patterns[glob / GLOBS_PER_PATTERN].1).collect();
        reasons.dedup();
        reasons
    }

    /// As [`matching`](Self::matching), for a folder that a transcript from any system names.
    pub(crate) fn matching_cwd(&self, cwd: &str) -> Vec<Reason> {
        self.matching(cwd.replace('\\', "/").trim_end_matches('/').as_ref())
    }
}

impl BadGlob {
    fn new(pattern: &str, why: impl ToString) -> Self {
        Self { pattern: pattern.into(), why: why.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_at_any_depth_and_takes_in_what_is_below() {
        let excludes = |pattern: &str| {
            let file = Path::new("/home/dev/.claude/projects/-home-dev-Secret/a/subagents/b.jsonl");
            !Exclusions::new([pattern]).unwrap().matching(file).is_empty()
        };
        for pattern in ["*secret*", "subagents/", "./a", "*.jsonl", "/home/dev", "projects/**/b.*"]
        {
            assert!(excludes(pattern), "{pattern}");
        }
        for pattern in ["secret", "/projects", "projects/*.jsonl", "b"] {
            assert!(!excludes(pattern), "{pattern}");
        }
    }

    #[test]
    fn a_bad_glob_is_named() {
        let error = |pattern: &str| Exclusions::new([pattern]).unwrap_err().to_string();
        assert_eq!(error("a[b"), r#"cannot exclude "a[b": unclosed character class; missing ']'"#);
        assert_eq!(error(""), r#"cannot exclude "": it names nothing"#);
    }
}
