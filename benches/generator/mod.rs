//! Writes a Claude Code home of any size. The same size always gives the same bytes.
//!
//! The mix follows real transcripts: most sessions are subagents, a few are very long, a response
//! takes several lines, and most bytes are tool output, much of which is read more than once.

mod words;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

pub use words::Vocabulary;

/// A session's mean size, so that 50,000 of them make 5 GB.
const SESSION_BYTES: u64 = 100_000;

const PROJECTS: u64 = 60;
const FILES_IN_A_PROJECT: u64 = 400;
const MODELS: [&str; 3] = ["claude-opus-4-6", "claude-sonnet-4-5-20250929", "claude-haiku-4-5"];
const FIRST_SECOND: i64 = 1_767_225_600;
const YEAR_SECONDS: i64 = 365 * 24 * 3600;

/// Writes about `sessions` sessions below `home`, unless an earlier call has.
pub fn generate(home: &Path, sessions: u64) -> io::Result<()> {
    let finished = home.join("finished");
    if finished.exists() {
        return Ok(());
    }
    let (vocabulary, mut rng) = (Vocabulary::new(), Rng::with_seed(1));
    let mut written = 0;
    while written < sessions {
        let project = rng.u64(..PROJECTS).min(rng.u64(..PROJECTS));
        let family = Family { vocabulary: &vocabulary, home, project, root: uuid(&mut rng) };
        let second = FIRST_SECOND + YEAR_SECONDS * written as i64 / sessions as i64;
        written += family.write_session(&mut rng, None, second, 0)?;
    }
    fs::write(finished, [])
}

struct Family<'a> {
    vocabulary: &'a Vocabulary,
    home: &'a Path,
    project: u64,
    root: String,
}

impl Family<'_> {
    /// Returns how many sessions that made. A subagent comes with the call that dispatched it.
    fn write_session(
        &self,
        rng: &mut Rng,
        call: Option<&str>,
        second: i64,
        depth: u32,
    ) -> io::Result<u64> {
        let project = format!("/home/dev/{}", self.vocabulary.word(self.project as usize + 5000));
        let folder = self.home.join("projects").join(project.replace('/', "-"));
        let mut common = json!({"sessionId": self.root, "cwd": project, "version": "2.1.358",
            "gitBranch": "main", "isSidechain": call.is_some(), "userType": "external"});
        let mut path = folder.join(format!("{}.jsonl", self.root));
        if call.is_some() {
            let agent = format!("a{:016x}", rng.u64(..));
            path = folder.join(format!("{}/subagents/agent-{agent}.jsonl", self.root));
            common["agentId"] = agent.into();
        }
        fs::create_dir_all(path.with_file_name(""))?;
        if let Some(call) = call {
            let description = self.vocabulary.prose(rng, 4);
            let sidecar =
                json!({"agentType": "Explore", "description": description, "toolUseId": call});
            fs::write(path.with_extension("meta.json"), sidecar.to_string())?;
        }
        let out = BufWriter::new(File::create(path)?);
        let model = MODELS[rng.usize(..MODELS.len())];
        let mut lines = Lines { out, common, model, second, last: Value::Null, bytes: 0 };

        // Sizes have a long tail, and every session overshoots by a part of its last step.
        let size = (SESSION_BYTES as f64 * 0.32 / (rng.f64() + 0.0005).powf(0.7)) as usize;
        let (mut sessions, near) = (1, rng.u64(..FILES_IN_A_PROJECT));
        let mut children = [rng.u32(..7), rng.u32(..5) / 4, 0][depth as usize];
        while lines.bytes < size || children > 0 {
            if lines.bytes == 0 || (depth == 0 && rng.u32(..8) == 0) {
                let prompt = self.prose(rng, 120);
                lines.user(rng, prompt.into(), Value::Null)?;
            }
            let call = format!("toolu_01{}", token(rng));
            if children > 0 && rng.bool() {
                children -= 1;
                let input = json!({"prompt": self.prose(rng, 200)});
                self.call(rng, &mut lines, &call, "Agent", input)?;
                sessions += self.write_session(rng, Some(&call), lines.second, depth + 1)?;
                let report = self.prose(rng, 400);
                lines.result(rng, &call, &report, Value::Null)?;
            } else {
                self.use_tool(rng, &mut lines, &call, near)?;
            }
        }
        lines.out.flush().map(|()| sessions)
    }

    fn prose(&self, rng: &mut Rng, most_words: usize) -> String {
        let words = rng.usize(5..most_words);
        self.vocabulary.prose(rng, words)
    }

    fn call(
        &self,
        rng: &mut Rng,
        lines: &mut Lines,
        call: &str,
        tool: &str,
        input: Value,
    ) -> io::Result<()> {
        let mut blocks = vec![json!({"type": "text", "text": self.prose(rng, 50)})];
        if rng.u32(..3) == 0 {
            blocks.insert(0, json!({"type": "thinking", "thinking": self.prose(rng, 150)}));
        }
        blocks.push(json!({"type": "tool_use", "id": call, "name": tool, "input": input}));
        lines.respond(rng, blocks)
    }

    /// A session works on the files `near` one, whose text depends only on which file it is.
    fn use_tool(&self, rng: &mut Rng, lines: &mut Lines, call: &str, near: u64) -> io::Result<()> {
        let mut file = Rng::with_seed(self.project << 32 | (near + rng.u64(..6)));
        let path = format!("src/{}.rs", self.vocabulary.identifier(&mut file));
        let length = file.usize(20..300);
        let code = self.vocabulary.code(&mut file, length);
        let length = rng.usize(1..30);
        let fresh = self.vocabulary.code(rng, length);
        let (tool, input, output, copy) = match rng.u32(..10) {
            0..3 => {
                ("Read", json!({"file_path": path}), &*code, json!({"file": {"content": code}}))
            }
            3..7 => {
                let input = json!({"file_path": path, "new_string": fresh});
                ("Edit", input, "The file has been updated.", json!({"originalFile": code}))
            }
            _ => (
                "Bash",
                json!({"command": format!("cargo test {path}")}),
                &*fresh,
                json!({"stdout": fresh}),
            ),
        };
        self.call(rng, lines, call, tool, input)?;
        lines.result(rng, call, output, copy)
    }
}

struct Lines {
    out: BufWriter<File>,
    /// The fields of every line.
    common: Value,
    model: &'static str,
    second: i64,
    /// The uuid of the line before.
    last: Value,
    bytes: usize,
}

impl Lines {
    fn write(&mut self, rng: &mut Rng, message: Value, outcome: Value) -> io::Result<()> {
        self.second += rng.i64(1..12);
        let mut line = self.common.clone();
        line["parentUuid"] = std::mem::replace(&mut self.last, uuid(rng).into());
        line["uuid"] = self.last.clone();
        line["timestamp"] = json!(jiff::Timestamp::constant(self.second, 0));
        line["type"] = message["role"].clone();
        line["message"] = message;
        line["toolUseResult"] = outcome;
        let line = format!("{line}\n");
        self.bytes += line.len();
        self.out.write_all(line.as_bytes())
    }

    fn user(&mut self, rng: &mut Rng, content: Value, outcome: Value) -> io::Result<()> {
        self.write(rng, json!({"role": "user", "content": content}), outcome)
    }

    fn result(&mut self, rng: &mut Rng, call: &str, text: &str, outcome: Value) -> io::Result<()> {
        self.user(
            rng,
            json!([{"type": "tool_result", "tool_use_id": call, "content": text}]),
            outcome,
        )
    }

    fn respond(&mut self, rng: &mut Rng, blocks: Vec<Value>) -> io::Result<()> {
        let usage = json!({"input_tokens": rng.u32(1..20), "output_tokens": rng.u32(30..900),
            "cache_creation_input_tokens": rng.u32(..5000), "cache_read_input_tokens": 15_000 + self.bytes / 8});
        let mut message = json!({"id": format!("msg_01{}", token(rng)), "role": "assistant",
            "model": self.model, "stop_reason": "tool_use", "usage": usage});
        blocks.into_iter().try_for_each(|block| {
            message["content"] = json!([block]);
            self.write(rng, message.clone(), Value::Null)
        })
    }
}

fn token(rng: &mut Rng) -> String {
    (0..22).map(|_| rng.alphanumeric()).collect()
}

fn uuid(rng: &mut Rng) -> String {
    let hex = format!("{:032x}", rng.u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
