//! Paths that a sync does not read.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

/// Globs for files and folders to pass over.
///
/// A glob that is an absolute path matches from the root, and any other at any depth. `*` stays
/// within one name, `**` spans folders, and letter case plays no part. All that lies in a matching
/// folder matches too.
#[derive(Debug, Clone, Default)]
pub struct Exclusions(GlobSet);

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
        for pattern in patterns {
            let pattern = pattern.as_ref();
            let name = pattern.trim_start_matches("./").trim_end_matches('/');
            if name.is_empty() {
                return Err(BadGlob::new(pattern, "it names nothing"));
            }
            let lead = if Path::new(name).has_root() { "" } else { "**/" };
            for glob in [format!("{lead}{name}"), format!("{lead}{name}/**")] {
                let glob =
                    GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build();
                set.add(glob.map_err(|error| BadGlob::new(pattern, error.kind()))?);
            }
        }
        set.build().map(Self).map_err(|error| BadGlob::new("all of these", error.kind()))
    }

    /// The pattern that matches exactly `path`, whatever is in its name.
    pub fn literal(path: &Path) -> String {
        globset::escape(&path.to_string_lossy())
    }

    pub(crate) fn is_match(&self, path: &Path) -> bool {
        !self.0.is_empty() && self.0.is_match(path)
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
            Exclusions::new([pattern]).unwrap().is_match(file)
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
