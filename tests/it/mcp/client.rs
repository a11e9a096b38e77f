//! JSON-RPC over the program's standard input and output.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::Duration;

use crossbeam_channel::Receiver;
use serde_json::{Value, json};

use crate::cli::Home;
use crate::sync::transcript::Transcript;

/// Only so that a test that is broken ends.
const PATIENCE: Duration = Duration::from_secs(30);

/// The demo's session that has subagents.
pub const LEAD: &str = "04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940";

/// A running server, which is killed when dropped.
pub struct Client {
    child: Child,
    lines: Receiver<String>,
    last_id: u64,
    pub tools: Vec<Value>,
}

impl Client {
    pub fn start(home: &Home) -> Self {
        Self::start_with(home, &[])
    }

    pub fn start_with(home: &Home, options: &[&str]) -> Self {
        let mut command = home.command(&["mcp"]);
        command.args(options).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (send, lines) = crossbeam_channel::unbounded();
        std::thread::spawn(move || output.try_for_each(|line| send.send(line)));
        let mut client = Self { child, lines, last_id: 0, tools: Vec::new() };
        client.request("initialize", greeting("2025-11-25"));
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        let mut listed = client.request("tools/list", json!({}));
        client.tools = serde_json::from_value(listed["result"]["tools"].take()).unwrap();
        client
    }

    /// The whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        let response: Value = self.lines.recv_timeout(PATIENCE).unwrap().parse().unwrap();
        assert_eq!(response["id"], self.last_id);
        response
    }

    /// A tool's answer, which has to fit its schema and be the same in both its forms.
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let (mut result, text) = self.result(name, arguments);
        assert_eq!(result["isError"], false, "{text}");
        let answer = result["structuredContent"].take();
        assert_eq!(text.parse::<Value>().unwrap(), answer);
        let tool = self.tools.iter().find(|tool| tool["name"] == name).unwrap();
        assert_fits(&answer, &tool["outputSchema"]);
        answer
    }

    /// The text of a tool error.
    pub fn refusal(&mut self, name: &str, arguments: Value) -> String {
        let (result, text) = self.result(name, arguments);
        assert_eq!(result["isError"], true, "{text}");
        text
    }

    fn result(&mut self, name: &str, arguments: Value) -> (Value, String) {
        let response = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        let text = response["result"]["content"][0]["text"].as_str();
        (response["result"].clone(), text.unwrap_or_else(|| panic!("{response}")).into())
    }

    fn send(&mut self, message: &Value) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn greeting(version: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client})
}

/// A home that has synced one transcript.
pub fn synced(main: &Transcript) -> Home {
    let home = Home::with_claude(main);
    home.json(&["sync"]);
    home
}

/// One field of each row.
pub fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// Stricter than JSON Schema, in that every field has to be declared.
fn assert_fits(value: &Value, schema: &Value) {
    let listed = |key: &str| schema[key].as_array().cloned().unwrap_or(vec![schema[key].clone()]);
    let kinds: &[&str] = match value {
        Value::Null => &["null"],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["integer", "number"],
        Value::String(_) => &["string"],
        Value::Array(items) => {
            items.iter().for_each(|item| assert_fits(item, &schema["items"]));
            &["array"]
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let declared = schema["properties"].get(name);
                assert_fits(field, declared.unwrap_or(&schema["additionalProperties"]));
            }
            for name in listed("required").iter().filter_map(Value::as_str) {
                assert!(fields.contains_key(name), "{value} lacks {name}");
            }
            &["object"]
        }
    };
    let has_type = kinds.iter().any(|&kind| listed("type").contains(&kind.into()));
    let is_a_choice = schema["enum"].is_null() || listed("enum").contains(value);
    assert!(has_type && is_a_choice, "{value} is no {schema}");
}
