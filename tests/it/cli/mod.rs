//! The program, run as a user runs it, in a home of its own.

mod capture;
mod commands;
#[cfg(unix)]
mod interrupt;
#[cfg(unix)]
mod output;
#[cfg(unix)]
mod schedule;
mod terminal;
mod trace;
pub mod watch;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::fixture;
use crate::sync::transcript::{ROOT, Transcript};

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

    /// A home in which Claude Code has left one transcript, not synced yet.
    pub fn with_claude(main: &Transcript) -> Self {
        let home = Self::new();
        home.write_claude(main);
        home
    }

    pub fn write_claude(&self, main: &Transcript) {
        fs::create_dir_all(self.transcript_path().with_file_name("")).unwrap();
        fs::write(self.transcript_path(), main.text()).unwrap();
    }

    pub fn transcript_path(&self) -> PathBuf {
        self.path().join(format!(".claude/projects/-home-dev-shop/{ROOT}.jsonl"))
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
        // So that it finds none of this machine's programs, such as its service manager.
        command.env("PATH", self.path());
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

    /// Several commands, each with what it prints.
    pub fn session(&self, commands: &[&[&str]]) -> String {
        let run =
            |command: &&[&str]| format!("$ kinlog {}\n{}", command.join(" "), self.run(command));
        commands.iter().map(run).collect::<Vec<_>>().join("\n")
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
        self.portable(text)
    }

    pub fn portable(&self, text: String) -> String {
        text.replace(self.path().to_str().unwrap(), "$HOME")
            .replace(env!("CARGO_MANIFEST_DIR"), "$PROJECT")
    }
}
