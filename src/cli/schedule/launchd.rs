//! A launchd agent.

use std::path::{Path, PathBuf};
use std::process::Command;

use askama::Template;

use super::{Job, Manager, call};
use crate::cli::failure::{Failure, Outcome};

const LABEL: &str = "kinlog.sync";

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{{ self::LABEL }}</string>
  <key>ProgramArguments</key>
  <array>
    {%- for word in job.command %}
    <string>{{ word }}</string>
    {%- endfor %}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    {%- for (name, value) in job.variables %}
    <key>{{ name }}</key><string>{{ value }}</string>
    {%- endfor %}
  </dict>
  <key>StartInterval</key><integer>{{ job.every.as_secs() }}</integer>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Background</string>
</dict>
</plist>

"#
)]
struct PropertyList<'a> {
    job: &'a Job,
}

pub struct Launchd {
    file: PathBuf,
}

impl Launchd {
    pub fn new(home: &Path) -> Self {
        Self { file: home.join(format!("Library/LaunchAgents/{LABEL}.plist")) }
    }
}

impl Manager for Launchd {
    fn paths(&self) -> Vec<PathBuf> {
        vec![self.file.clone()]
    }

    fn definitions(&self, job: &Job) -> Outcome<Vec<String>> {
        Ok(vec![PropertyList { job }.render().map_err(Failure::new)?])
    }

    fn start(&self) -> Outcome {
        call(Command::new("launchctl").args(["load", "-w"]).arg(&self.file))
    }

    fn stop(&self) -> Outcome {
        call(Command::new("launchctl").args(["remove", LABEL]))
    }

    fn is_running(&self) -> bool {
        call(Command::new("launchctl").args(["list", LABEL])).is_ok()
    }
}
