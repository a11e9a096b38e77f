//! A systemd user timer, and the service that it starts.

use std::path::PathBuf;
use std::process::Command;

use etcetera::BaseStrategy;

use super::{Job, Manager, call};
use crate::cli::failure::{Failure, Outcome};

const SERVICE: &str = "kinlog-sync.service";
const TIMER: &str = "kinlog-sync.timer";

pub struct Systemd {
    units: PathBuf,
}

impl Systemd {
    pub fn new() -> Outcome<Self> {
        let folders = etcetera::base_strategy::Xdg::new().map_err(Failure::new)?;
        Ok(Self { units: folders.config_dir().join("systemd/user") })
    }
}

impl Manager for Systemd {
    fn paths(&self) -> Vec<PathBuf> {
        vec![self.units.join(SERVICE), self.units.join(TIMER)]
    }

    fn definitions(&self, job: &Job) -> Outcome<Vec<String>> {
        let command: Vec<_> = job.command.iter().map(|word| quoted(word)).collect();
        let variables: String = (job.variables.iter())
            .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
            .collect();
        // The colon keeps systemd from expanding `$`.
        let service = format!(
            "[Unit]\nDescription=Archive the sessions of coding agents\n\n\
             [Service]\nType=oneshot\nNice=10\n{variables}ExecStart=:{}\n",
            command.join(" ")
        );
        let timer = format!(
            "[Unit]\nDescription=Run kinlog sync periodically\n\n\
             [Timer]\nOnActiveSec=1s\nOnUnitInactiveSec={}s\n\n\
             [Install]\nWantedBy=timers.target\n",
            job.every.as_secs()
        );
        Ok(vec![service, timer])
    }

    fn start(&self) -> Outcome {
        systemctl(&["daemon-reload"]).and_then(|()| systemctl(&["enable", "--now", TIMER]))
    }

    fn stop(&self) -> Outcome {
        systemctl(&["disable", "--now", TIMER])
    }

    fn is_running(&self) -> bool {
        systemctl(&["is-active", "--quiet", TIMER]).is_ok()
    }
}

fn systemctl(arguments: &[&str]) -> Outcome {
    call(Command::new("systemctl").arg("--user").args(arguments))
}

/// One word of a unit file, in which `%` starts a specifier.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}
