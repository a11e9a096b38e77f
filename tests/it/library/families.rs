//! Random families of Claude Code transcripts, which arrive in any order, cut at any byte, over any
//! number of syncs.

use std::collections::BTreeMap;

use kinlog::sync::ArchiveProblem;
use kinlog::{Control, Page, Session, SessionId, Store, Turn};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use super::assert_sound;
use crate::support::{Scratch, id, seeded};
use crate::sync::transcript::{Agent, ROOT, Transcript, agent};

/// Which file says what call dispatched an agent.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Trace {
    Sidecar,
    Result,
    /// The dispatcher's progress lines, which also repeat the agent's first response.
    Progress,
    Prompt,
    Nothing,
}

#[derive(Debug, Clone)]
struct Member {
    /// Any member, so there may be cycles.
    dispatcher: Index,
    trace: Trace,
    /// The final output count of each response.
    outputs: Vec<u64>,
    has_file: bool,
}

/// The root and its agents. The root's own dispatcher and trace mean nothing.
#[derive(Debug, Clone)]
struct Family(Vec<Member>);

fn family() -> impl Strategy<Value = Family> {
    use Trace::*;
    let traces = prop::sample::select(&[Sidecar, Result, Progress, Prompt, Nothing][..]);
    let outputs = prop::collection::vec(2..1000_u64, 1..3);
    let member = (any::<Index>(), traces, outputs, prop::bool::weighted(0.85)).prop_map(
        |(dispatcher, trace, outputs, has_file)| Member { dispatcher, trace, outputs, has_file },
    );
    prop::collection::vec(member, 2..8).prop_map(Family)
}

fn name(member: usize) -> String {
    format!("a{member}")
}

fn session_id(member: usize) -> SessionId {
    if member == 0 { id(ROOT) } else { agent(&name(member)) }
}

impl Family {
    fn dispatcher(&self, member: usize) -> usize {
        self.0[member].dispatcher.index(self.0.len())
    }

    fn dispatched_by(&self, member: usize) -> impl Iterator<Item = usize> {
        (1..self.0.len()).filter(move |&agent| agent != member && self.dispatcher(agent) == member)
    }

    /// A prompt, then each response as two lines whose count rises.
    fn own_work(&self, member: usize) -> Transcript {
        let empty =
            if member == 0 { Transcript::of(ROOT) } else { Transcript::of_agent(&name(member)) };
        self.0[member].outputs.iter().fold(
            empty.user(format!("Tâche №{member}")),
            |work, &output| {
                let work = work.says("Hm… 🦀", 1);
                let message = work.lines.last().unwrap()["message"]["id"].clone();
                work.says("Done.", output).with(json!({"message": {"id": message}}))
            },
        )
    }

    fn transcript(&self, member: usize) -> Transcript {
        self.dispatched_by(member).fold(self.own_work(member), |work, agent| {
            let (call, trace) = (format!("toolu_{agent}"), self.0[agent].trace);
            let prompt =
                if trace == Trace::Prompt { format!("Tâche №{agent}") } else { "Help".into() };
            let work = work.calls("Agent", &call, json!({"prompt": prompt}));
            match trace {
                Trace::Result => work.result(&call, json!({"agentId": name(agent)})),
                Trace::Progress => {
                    let data =
                        json!({"agentId": name(agent), "message": self.own_work(agent).lines[2]});
                    work.line(json!({"type": "progress", "parentToolUseID": call, "data": data}))
                }
                _ => work,
            }
        })
    }

    /// Each file's path in the project's folder, and its bytes.
    fn files(&self) -> Vec<(String, Vec<u8>)> {
        let mut files = Vec::new();
        for (index, member) in self.0.iter().enumerate() {
            let stem = if index == 0 {
                ROOT.into()
            } else {
                format!("{ROOT}/subagents/agent-{}", name(index))
            };
            if member.has_file {
                files.push((format!("{stem}.jsonl"), self.transcript(index).text().into()));
            }
            if index > 0 && member.trace == Trace::Sidecar {
                let sidecar =
                    json!({"agentType": "Explore", "toolUseId": format!("toolu_{index}")});
                files.push((format!("{stem}.meta.json"), sidecar.to_string().into()));
            }
        }
        files
    }

    fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&member| self.0[member].has_file)
    }

    /// The dispatcher if the files show it, and else the root.
    fn known_dispatcher(&self, member: usize) -> Option<usize> {
        let dispatcher = self.dispatcher(member);
        let is_shown = self.0[member].trace != Trace::Nothing
            && self.0[dispatcher].has_file
            && dispatcher != member;
        (member > 0).then_some(if is_shown { dispatcher } else { 0 })
    }

    /// A cycle is cut at its lowest id.
    fn parent(&self, member: usize) -> Option<usize> {
        let above =
            std::iter::successors(self.known_dispatcher(member), |&up| self.known_dispatcher(up));
        let above: Vec<_> = above.take(self.0.len()).collect();
        self.known_dispatcher(member).filter(|_| above.iter().min() != Some(&member))
    }

    fn children(&self, member: usize) -> impl Iterator<Item = usize> {
        self.present().filter(move |&child| self.parent(child) == Some(member))
    }

    /// Each call costs one token. A relayed response is the holder's if its agent has no file.
    fn own_output(&self, member: usize) -> u64 {
        let calls = self.dispatched_by(member).map(|agent| match &self.0[agent] {
            Member { trace: Trace::Progress, has_file: false, outputs, .. } => 1 + outputs[0],
            _ => 1,
        });
        calls.chain(self.0[member].outputs.iter().copied()).sum()
    }

    fn tree_output(&self, member: usize) -> u64 {
        self.own_output(member)
            + self.children(member).map(|child| self.tree_output(child)).sum::<u64>()
    }

    fn compare(&self, scratch: &Scratch) {
        assert_eq!(scratch.sessions().len(), self.present().count());
        for member in self.present() {
            let session = scratch.store.session(&session_id(member)).unwrap();
            let lines = self.transcript(member).lines;
            assert_eq!(session.parent, self.parent(member).map(session_id), "{member}");
            assert_eq!(
                session.parent_missing,
                self.parent(member) == Some(0) && !self.0[0].has_file
            );
            assert_eq!(session.subagent_count, self.children(member).count() as u64);
            assert_eq!(
                session.turn_count,
                lines.iter().filter(|line| line["type"] != "progress").count() as u64
            );
            assert_eq!(session.own.usage().output_tokens, self.own_output(member));
            assert_eq!(session.tree.usage().output_tokens, self.tree_output(member));
        }
    }
}

fn answers(scratch: &Scratch) -> (Vec<(Session, Vec<Turn>)>, Vec<ArchiveProblem>) {
    let with_turns = |session: Session| {
        let turns = scratch.store.turns(&session.id, Page::ALL).unwrap().items;
        (session, turns)
    };
    (
        scratch.sessions().into_iter().map(with_turns).collect(),
        scratch.store.problems(Page::ALL).unwrap().items,
    )
}

/// What one sync of the files as they now stand gives is what all the syncs so far gave.
fn sync_and_compare_with_one_sync(home: &Agent) {
    home.sync();
    assert_sound(&home.scratch.store);
    assert_eq!(answers(&home.scratch), answers(&Scratch::of(&home.home())));
}

#[derive(Debug, Clone, Copy)]
enum Then {
    GoOn,
    Sync,
    /// Another process syncs, and this one has to catch up.
    SyncElsewhere,
}

fn arrival() -> impl Strategy<Value = (Index, Option<Index>, Then)> {
    let then = prop::sample::select(&[Then::GoOn, Then::Sync, Then::Sync, Then::SyncElsewhere][..]);
    (any::<Index>(), prop::option::weighted(0.7, any::<Index>()), then)
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_family_ends_the_same_however_it_arrives(
        family in family().prop_filter("no file", |family| family.present().next().is_some()),
        arrivals in prop::collection::vec(arrival(), 1..16),
    ) {
        let (home, files) = (Agent::new(), family.files());
        let mut longest = BTreeMap::<&str, &[u8]>::new();
        for (file, cut, then) in arrivals {
            // The cut may lie before the last one, so files also shrink.
            let (name, bytes) = file.get(&files);
            let bytes = &bytes[..cut.map_or(bytes.len(), |cut| cut.index(bytes.len()))];
            home.write(name, bytes);
            longest.insert(name, bytes.max(longest.get(&**name).unwrap_or(&bytes)));
            match then {
                Then::GoOn => {}
                Then::Sync => drop(home.sync()),
                Then::SyncElsewhere => {
                    let options = kinlog::SyncOptions::new([home.home()]);
                    Store::open(home.scratch.store.dir()).unwrap().sync(&options, &Control::default()).unwrap();
                }
            }
        }
        for (name, bytes) in longest {
            home.write(name, bytes);
        }
        sync_and_compare_with_one_sync(&home);

        for (name, bytes) in &files {
            home.write(name, bytes);
        }
        sync_and_compare_with_one_sync(&home);
        family.compare(&home.scratch);
    }
}

#[test]
fn a_session_has_each_machine_that_saw_its_file() {
    let home = Agent::new();
    let sync_on = |machine: &str| {
        let mut options = kinlog::SyncOptions::new([home.home()]);
        options.machine = machine.into();
        home.scratch.store.sync(&options, &Control::default()).unwrap();
    };
    home.write_main(Transcript::of(ROOT).user("Go").text());
    sync_on("Laptop");
    home.write_sub("agent-a1.jsonl", Transcript::of_agent("a1").user("Look").text());
    sync_on("desktop");
    assert_eq!(home.session(ROOT).machines, ["Laptop", "desktop"]);
    assert_eq!(home.session("agent-a1").machines, ["desktop"]);

    let mut filter = kinlog::Filter::default();
    filter.machine = Some("laptop".into());
    let listed = home.scratch.store.sessions(&kinlog::Scope::All, &filter, Page::ALL).unwrap();
    assert_eq!(listed.items, [home.session(ROOT)]);
    assert_sound(&home.scratch.store);
}
