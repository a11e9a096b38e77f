//! Folds made-up generations of one session's file.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::model::{
    CaptureProgress, Fingerprint, Generation, Import, ImportedTurn, Role, SessionId, Span, Time,
};
use crate::projection::Projection;
use crate::projection::catalog::sessions::SESSIONS;
use crate::projection::catalog::{Catalog, rows_read};

/// A turn's name, second and revision.
type Line = (u32, i64, u64);

#[derive(Default)]
struct Folding {
    catalog: Catalog,
    tables: Tables,
    /// For each frame, its file and the first of its lines.
    frames: Vec<(usize, usize)>,
}

fn session() -> SessionId {
    "chat".parse().unwrap()
}

fn turn_id(name: u32) -> TurnId {
    name.to_string().parse().unwrap()
}

impl Folding {
    /// Folds a frame in which `file` has grown to `lines`, with events for those from `from` on.
    fn capture(&mut self, file: usize, lines: &[Line], from: usize) {
        let id = GenerationId::new("gemini", "chat", file as u32);
        let mut entries = Vec::new();
        if self.frames.iter().all(|&(known, _)| known != file) {
            let (source, stream) = ("gemini".into(), "chat".into());
            entries.push(model::Entry::Generation(Generation { id, source, stream }));
        }
        let facts = lines.iter().zip(0..).skip(from).map(|(&(name, second, revision), offset)| {
            Fact::from(ImportedTurn {
                id: turn_id(name),
                role: Role::User,
                at: Time::from_microseconds(second * 1_000_000),
                record: Span { offset, len: 1 },
                part: 0,
                revision,
                is_error: false,
                overflow: None,
            })
        });
        let import = Some(Import { generation: id, adapter_version: 1 });
        let group = EventGroup { session: session(), import, facts: facts.collect() };
        let (len, digest) = (lines.len() as u64, [file as u8; 12]);
        let captured = Fingerprint { len, digest, ..Fingerprint::default() };
        entries.push(model::Entry::Events(group));
        entries.push(model::Entry::Progress(
            id,
            CaptureProgress { captured, ..CaptureProgress::default() },
        ));

        let offset = Offset { segment: 0, byte: self.frames.len() as u32 };
        let frame = Frame { epoch: model::Epoch(0), offset, entries, skipped: 0 };
        self.catalog.fold(&frame, &mut self.tables).unwrap();
        self.frames.push((file, from));
    }

    fn counts(&self) -> TurnCounts {
        self.tables.get(SESSIONS, &session()).unwrap().unwrap().turns
    }

    /// The file and the line of each turn that is shown.
    fn shown(&self, ordinals: Range<u64>) -> Vec<(usize, usize)> {
        let places = shown_turns(&self.tables, &session(), &self.counts(), ordinals).unwrap();
        let line = |place: &TurnPlace| {
            let (file, from) = self.frames[place.frame.byte as usize];
            (file, from + place.fact as usize)
        };
        places.iter().map(line).collect()
    }
}

fn chat(turns: u32) -> Vec<Line> {
    (0..turns).map(|turn| (turn, turn.into(), 0)).collect()
}

#[test]
fn neither_a_rewrite_nor_a_page_costs_more_after_many_rewrites() {
    let (mut folding, chat) = (Folding::default(), chat(380));
    let mut costs = Vec::new();
    for rewrite in 0..80 {
        costs.push(rows_read::during(|| folding.capture(rewrite, &chat[..300 + rewrite], 0)).1);
    }
    assert!(codec::encode(&folding.counts()).unwrap().len() < 32);
    assert_eq!(folding.counts().generations(&folding.tables, &session()).unwrap().len(), 80);
    assert!(costs.iter().all(|&rows| rows <= 8), "{costs:?}");
    assert_eq!(rows_read::during(|| folding.shown(130..132)), (vec![(79, 130), (79, 131)], 1));
}

#[test]
fn a_rewrite_that_states_only_its_new_turn_reads_only_the_last_page() {
    let mut folding = Folding::default();
    let chat: Vec<_> = (0..1100).map(|turn| (turn, 0, 0)).collect();
    folding.capture(0, &chat[..1050], 0);
    for end in 1051..=1100 {
        assert_eq!(rows_read::during(|| folding.capture(end, &chat[..end], end - 1)).1, 2);
    }
    assert!(folding.shown(0..u64::MAX).into_iter().map(|(_, line)| line).eq(0..1100));
}

#[test]
fn a_revised_turn_keeps_its_place_and_a_page_stays_one_row() {
    let (mut folding, mut chat) = (Folding::default(), chat(1000));
    folding.capture(0, &chat, 0);
    chat.push((5, 2000, 1));
    folding.capture(0, &chat, 1000);
    assert_eq!(rows_read::during(|| folding.shown(4..7)), (vec![(0, 4), (0, 1000), (0, 6)], 1));
}

/// What the rules come to, worked out from the whole files at once.
fn expected(files: &[Vec<Line>]) -> Vec<(usize, usize)> {
    let mut copies = HashMap::<u32, Vec<_>>::default();
    for (file, lines) in files.iter().enumerate() {
        let mut latest = 0;
        for (line, &(name, second, revision)) in lines.iter().enumerate() {
            latest = second.max(latest);
            let worth = (revision, lines.len(), file, std::cmp::Reverse(line));
            copies.entry(name).or_default().push(((latest, line), worth));
        }
    }
    let mut turns = Vec::new();
    for (name, copies) in copies {
        let rank = copies.iter().map(|(rank, _)| *rank).min().unwrap();
        let (_, _, file, line) = copies.iter().map(|(_, worth)| *worth).max().unwrap();
        turns.push((rank, TurnKey::of(&turn_id(name)), (file, line.0)));
    }
    turns.sort();
    turns.into_iter().map(|(.., shown)| shown).collect()
}

proptest! {
    #![proptest_config(crate::seeded(48))]

    #[test]
    fn what_is_shown_does_not_depend_on_how_the_files_arrived(
        files in vec(vec((0..400u32, 0..6i64, 0..2u64), 1..200), 3),
        steps in vec((0..3usize, 1..60usize), 0..12),
    ) {
        // Times rise on the whole, and often go back a little.
        let drift = |lines: Vec<Line>| -> Vec<Line> {
            lines.into_iter().zip(0..).map(|((name, at, revision), line)| (name, at + line / 4, revision)).collect()
        };
        let files: Vec<_> = files.into_iter().map(drift).collect();
        let (mut folding, mut captured) = (Folding::default(), [0; 3]);
        for (file, more) in steps.into_iter().chain([(2, 200), (0, 200), (1, 200)]) {
            let end = files[file].len().min(captured[file] + more);
            folding.capture(file, &files[file][..end], captured[file]);
            captured[file] = end;
        }
        let expected = expected(&files);
        let names = expected.iter().map(|&(file, line)| TurnKey::of(&turn_id(files[file][line].0)));
        prop_assert_eq!(keys(&folding.tables, &session()).unwrap(), names.collect::<Vec<_>>());
        prop_assert_eq!(folding.shown(0..u64::MAX), expected);
    }
}
