//! Damage costs no whole record, and every byte of it is kept.

use kinlog::sync::ProblemKind::{self, Damaged, Unfinished, Unknown};
use proptest::prelude::*;

use super::transcript::{Agent, ROOT, Transcript};
use crate::support::seeded;

const TEXTS: [&str; 3] = ["one", "two {\"}", "three"];

fn lines() -> [String; 3] {
    let main = Transcript::of(ROOT).user(TEXTS[0]).says(TEXTS[1], 5).user(TEXTS[2]);
    [0, 1, 2].map(|line| main.lines[line].to_string())
}

#[track_caller]
fn assert_reads_as_clean(bytes: impl AsRef<[u8]>, problems: &[(u64, ProblemKind)]) {
    let home = Agent::new();
    home.write_main(&bytes).sync();
    assert_eq!(home.said(ROOT), TEXTS);
    assert_eq!((home.output_tokens(ROOT), &home.problems()[..]), (5, problems));
    assert_eq!(home.restored_main(), [bytes.as_ref()]);
}

#[test]
fn the_ways_that_editors_save_are_no_problem() {
    let [a, b, c] = lines();
    assert_reads_as_clean(format!("\u{feff}{a}\r\n\r\n  \t\n  {b} \r\n{c}\r\n\n"), &[]);
    assert_reads_as_clean(format!("{a}\n{b}\n{c}"), &[]);
    assert_reads_as_clean(format!("{a}\r{b}\r{c}\r"), &[]);
    assert_reads_as_clean(format!("{a}{b} \u{feff}{c}\n"), &[]);
}

#[test]
fn records_survive_the_damage_around_them() {
    let ([a, b, c], nuls) = (lines(), "\0".repeat(4096));
    assert_reads_as_clean(format!("{a}\n{nuls}{b}\n{c}\n"), &[(2, Damaged)]);
    assert_reads_as_clean(format!("{a}{nuls}\n{b}\n{c}\n"), &[(1, Damaged)]);
    assert_reads_as_clean(format!("{a}\nnot json\n[1]\n{b}\n{c}\n"), &[(2, Damaged), (3, Damaged)]);
    assert_reads_as_clean(format!("{a}\n{{\"type\":\"hologram\"}}\n{b}\n{c}\n"), &[(2, Unknown)]);
    assert_reads_as_clean(format!("{a}\n{b}\n{c}\n{}", &a[..20]), &[(4, Unfinished)]);
    let deep =
        format!("{{\"type\":\"mode\",\"x\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert_reads_as_clean(format!("{a}\n{deep}\n{b}\n{c}\n"), &[]);
}

#[test]
fn a_record_torn_at_any_byte_does_not_cost_the_one_after_it() {
    let ([a, b, c], home) = (lines(), Agent::new());
    let torn = Transcript::of_agent("x").says("lost", 9).lines[0].to_string();
    let wholes = (1..torn.len())
        .map(|len| format!("{}{}\n", &torn[..len], c.replace("1111-2", &len.to_string())));
    home.write_main(format!("{a}\n{b}\n") + &wholes.collect::<String>()).sync();
    assert_eq!(home.said(ROOT)[2..], vec!["three"; torn.len() - 1]);
    assert_eq!((home.scratch.sessions().len(), home.problems().len()), (1, torn.len() - 1));
}

#[test]
fn broken_text_shows_as_replacement_characters() {
    let line = Transcript::of(ROOT).user("cut @ and # here").text().replace('@', r"\ud83d");
    let bytes: Vec<u8> = line.bytes().map(|byte| if byte == b'#' { 0xff } else { byte }).collect();
    let home = Agent::new();
    home.write_main(&bytes).sync();
    assert_eq!(
        (home.said(ROOT), home.problems()),
        (vec!["cut \u{fffd} and \u{fffd} here".into()], vec![])
    );
    assert_eq!(home.restored_main(), [bytes]);
}

#[test]
fn an_unfinished_line_becomes_a_turn_when_its_end_arrives() {
    let ([a, b, _], home) = (lines(), Agent::new());
    let report = home.write_main(format!("{a}\n{}", &b[..50])).sync();
    assert_eq!((report.added.turns, report.new_problems), (1, 0));
    home.append_main(format!("{}\n", &b[50..])).sync();
    assert_eq!(home.said(ROOT), TEXTS[..2]);
    assert_eq!(home.problems(), []);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_bytes_on_lines_of_their_own_change_no_turn_however_they_are_split(
        junk in prop::array::uniform3(prop::collection::vec(
            prop_oneof![any::<u8>(), prop::sample::select(&b"{}[]\":,\\\0\n"[..])], 0..40)),
        cut in any::<prop::sample::Index>(),
    ) {
        let parts = lines().into_iter().zip(junk).flat_map(|(line, junk)| [junk, line.into()]);
        let bytes = parts.collect::<Vec<_>>().join(&b'\n');
        let (whole, split) = (Agent::new(), Agent::new());
        whole.write_main(&bytes).sync();
        let (start, rest) = bytes.split_at(cut.index(bytes.len()));
        split.write_main(start).sync();
        split.append_main(rest).sync();

        prop_assert_eq!(split.said(ROOT), TEXTS);
        prop_assert_eq!(split.problems(), whole.problems());
        prop_assert_eq!(split.restored_main(), [bytes]);
    }
}
