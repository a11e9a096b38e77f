//! Large input.

use std::fs::File;
use std::io::{self, Read, Write};

use kinlog::sync::{MAX_RECORD_BYTES, ProblemKind};
use serde_json::json;

use super::transcript::{Agent, ROOT, Transcript, noise};

#[test]
fn an_image_that_is_repeated_is_stored_once() {
    let image = noise(1, 100_000);
    let block = json!([{"type": "image", "source": {"media_type": "image/png", "data": image}}]);
    let text = (0..200).fold(Transcript::of(ROOT), |main, _| main.user(block.clone())).text();
    let home = Agent::new();
    home.write_main(&text).sync();
    assert!(home.log_bytes() < 110_000, "{}", home.log_bytes());
    assert!(home.restored_main() == [text.into_bytes()]);
}

#[test]
fn a_line_of_many_frames_is_parsed() {
    let long = "word ".repeat(2 << 20);
    let home = Agent::new();
    home.write_main(Transcript::of(ROOT).user("before").user(&*long).user("after").text()).sync();
    assert!(home.said(ROOT) == ["before", &long, "after"]);
}

#[test]
#[ignore = "writes half a gigabyte"]
fn a_line_past_the_limit_is_archived_and_reported_and_its_neighbours_are_read() {
    let (main, home) = (Transcript::of(ROOT).user("before").user("after"), Agent::new());
    home.write_main("");
    let mut file = File::create(home.main()).unwrap();
    writeln!(file, "{}", main.lines[0]).unwrap();
    io::copy(&mut io::repeat(b'.').take(MAX_RECORD_BYTES as u64 + 1), &mut file).unwrap();
    writeln!(file, "\n{}", main.lines[1]).unwrap();
    home.sync();

    assert_eq!((home.said(ROOT).len(), home.problems()), (2, vec![(2, ProblemKind::TooLong)]));
    let store = &home.scratch.store;
    assert_eq!(store.restore(&store.all_files().unwrap(), home.home()).unwrap().identical, 1);
}
