//! Just enough of an MCP client to call tools, one at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::Outcome;

pub struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    pub fn start(mut server: Command) -> Outcome<Self> {
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(server.stdout.take().ok_or("no output")?);
        let mut client = Self { server, answers };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        });
        client.request("initialize", hello)?;
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Outcome {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        match answer["result"]["structuredContent"] {
            Value::Null => Err(format!("{tool} failed: {answer}").into()),
            _ => Ok(()),
        }
    }

    /// A server ends with its input.
    pub fn finish(mut self) -> Outcome {
        Ok(self.server.wait().map(drop)?)
    }

    fn request(&mut self, method: &str, params: Value) -> Outcome<Value> {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    fn send(&mut self, message: Value) -> Outcome {
        let input = self.server.stdin.as_mut().ok_or("no input")?;
        Ok(input.write_all(format!("{message}\n").as_bytes())?)
    }
}
