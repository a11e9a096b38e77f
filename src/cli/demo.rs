use std::fs;
use std::io::Write;

use kinlog::query::{ListSessions, Tree};
use kinlog::{Control, Page, SyncOptions};

use super::context::Context;
use super::failure::{Failure, Outcome};
use crate::render::json::SessionJson;
use crate::render::{listing, tree};

macro_rules! sample {
    ($($path:literal,)*) => {
        [$(($path, include_str!(concat!("../../fixtures/demo/", $path))),)*]
    };
}

const SAMPLE: &[(&str, &str)] = &sample![
    "projects/-home-dev-blog/e91a5c70-64bd-42e9-a3f8-1d07c8b95e26.jsonl",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940.jsonl",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-a1f09c27d3b84e615.jsonl",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-a1f09c27d3b84e615.meta.json",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-a42d8e6f91c07b3d5.jsonl",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-a42d8e6f91c07b3d5.meta.json",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-a7c3e58b0192fd4a6.jsonl",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-a7c3e58b0192fd4a6.meta.json",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-ab95170e4c6d2f883.jsonl",
    "projects/-home-dev-shop/04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940/subagents/agent-ab95170e4c6d2f883.meta.json",
    "projects/-home-dev-shop/b7e2d419-30c8-4f6a-8d15-92ac64e07f3b.jsonl",
];

/// Try kinlog on a built-in sample, in a store of its own
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        context.data_dir.push("demo");
        let store = context.open()?;
        let sample = store.dir().join("sample");
        for (name, content) in SAMPLE {
            let path = sample.join(name);
            let written = fs::create_dir_all(path.parent().unwrap_or(&sample))
                .and_then(|()| fs::write(&path, content));
            written.map_err(|error| Failure::cannot("write", &path, error))?;
        }
        if let Some(failure) =
            store.sync(&SyncOptions::new([sample]), &Control::default())?.failures.first()
        {
            return Err(Failure::new(failure));
        }

        let snapshot = store.snapshot()?;
        let sessions = ListSessions::new(Page::ALL).run(&snapshot)?.items;
        if context.json {
            let json = |session| SessionJson::new(session, &context.screen.prices);
            let sessions: Vec<_> = sessions.iter().map(json).collect();
            return context.write_json(&serde_json::json!({"data_dir": store.dir().to_string_lossy(), "sessions": sessions}));
        }
        let Some(largest) = sessions.iter().max_by_key(|session| session.descendant_count) else {
            return Ok(());
        };
        let short_id: String = largest.id.chars().take(4).collect();
        let dir = store.dir().to_string_lossy();
        let dir = shlex::try_quote(&dir).unwrap_or_default();
        let Context { out, screen, .. } = context;
        writeln!(out, "{}", screen.faint("$ kinlog list-sessions"))?;
        listing::sessions(out, screen, &sessions)?;
        writeln!(out, "\n{}", screen.faint(format!("$ kinlog tree {short_id}")))?;
        let tree = Tree::read(&snapshot, &largest.id, None)?;
        tree::write(out, screen, &tree, &tree.lines(true))?;
        writeln!(out, "\nRead the sample:    kinlog --data-dir {dir} show {short_id}")?;
        Ok(writeln!(out, "Archive your own:   kinlog sync")?)
    }
}
