//! The program, run as a user runs it, in a home of its own.

mod commands;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::fixture;

pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A home whose store has synced one of the fixtures.
    pub fn with(name: &str) -> Self {
        let home = Self::new();
        home.json(&["sync", fixture(name).to_str().unwrap()]);
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path().join("store")
    }

    /// The program with nothing of the real environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kinlog"));
        command.args(arguments).env_clear().current_dir(self.path());
        command.env("HOME", self.path()).env("KINLOG_DATA_DIR", self.data_dir()).env("TZ", "UTC");
        command
    }

    /// The answer of a command that succeeds.
    pub fn json(&self, arguments: &[&str]) -> Value {
        let run =
            assert_cmd::Command::from_std(self.command(arguments)).arg("--json").assert().success();
        serde_json::from_slice(&run.get_output().stdout).unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        self.transcript(self.command(arguments), "")
    }

    /// Everything that `command` prints and its exit code, with this machine's paths replaced.
    pub fn transcript(&self, command: Command, input: impl Into<Vec<u8>>) -> String {
        let output = assert_cmd::Command::from_std(command).write_stdin(input).output().unwrap();
        let mut text = String::from_utf8(output.stdout).unwrap();
        if !output.stderr.is_empty() {
            write!(text, "--- stderr\n{}", String::from_utf8(output.stderr).unwrap()).unwrap();
        }
        if !output.status.success() {
            writeln!(text, "--- exit {}", output.status.code().unwrap()).unwrap();
        }
        text.replace(self.path().to_str().unwrap(), "$HOME")
            .replace(env!("CARGO_MANIFEST_DIR"), "$PROJECT")
    }
}
