//! Odd transcripts, odd terminals, and files that are already there.

use std::fs;

use kinlog::{Role, SessionStarted};

use super::archives::{calls, id, minute, says, start};
use super::{Browser, key_events};
use crate::render::Mask;
use crate::render::text::is_active;
use crate::tui::app::Request;

#[test]
fn no_control_and_no_secret_is_shown_or_copied() {
    let secret = "Zq7".repeat(12);
    let text = format!("word\x1b[2J\x07\u{202e} &#27;&#x202e; ghp_{secret}");
    let mut browser = Browser::of(|store| {
        let started = SessionStarted::at(minute(0)).titled(&text).in_project(&text);
        store.start_session(&id("s"), started).unwrap();
        let speech = [says("s", 0, Role::User, &text), says("s", 1, Role::Assistant, &text)];
        store.append(speech.into_iter().chain(calls("s", 2, &text, &text))).unwrap();
    });
    browser.resize(160, 30);
    for keys in ["", "2", "1 t", "i", "esc enter", "c", "z G c", "C", "/ word", "enter"] {
        let mut shown = browser.press(keys).shows("[masked]").text();
        if let Some(Request::Copy(copied)) = browser.app.take_request() {
            shown += &copied;
        }
        assert!(!shown.replace('\n', "").contains(is_active) && !shown.contains("Zq7"), "{shown}");
    }
}

#[test]
fn without_a_mask_every_screen_shows_the_secret() {
    let text = format!("word ghp_{}", "Zq7".repeat(12));
    let mut browser = Browser::of(|store| {
        let started = SessionStarted::at(minute(0)).titled(&text).in_project(&text);
        store.start_session(&id("s"), started).unwrap();
        let speech = [says("s", 0, Role::User, &text), says("s", 1, Role::Assistant, &text)];
        store.append(speech.into_iter().chain(calls("s", 2, &text, &text))).unwrap();
    });
    browser.app.world.screen.mask = Mask::Off;
    browser.resize(160, 30);
    for keys in ["", "2", "1 t", "i", "esc enter", "z", "/ word", "enter"] {
        browser.press(keys).shows("ghp_Zq7").lacks("[masked]");
    }
}

#[test]
fn a_list_nested_without_end_is_shown_as_it_was_written() {
    let text = "- ".repeat(2000) + "**deep**";
    let mut browser = Browser::of(|store| {
        store.append([start("s", 0), says("s", 0, Role::Assistant, text)]).unwrap();
    });
    browser.press("enter G").shows("**deep**");
}

#[test]
fn an_export_is_a_new_file_in_its_folder() {
    let mut browser = Browser::of(|store| {
        store.append([start("../up", 0), says("../up", 0, Role::User, "A pear.")]).unwrap();
    });
    fs::write(browser.folder.path().join("kinlog-up.md"), "mine").unwrap();
    browser.press("e").shows("Wrote kinlog-up-2.md").press("x").shows("Wrote kinlog-up.html");
    let read = |name| fs::read_to_string(browser.folder.path().join(name)).unwrap();
    assert_eq!(read("kinlog-up.md"), "mine");
    assert!(
        read("kinlog-up-2.md").contains("A pear.") && read("kinlog-up.html").contains("A pear.")
    );
}

#[test]
fn any_keys_at_any_size_end_well() {
    let keys = "j j j k G g pgup pgdn enter enter enter esc esc esc space z h l [ ] a t p f i c A o d tab 1 2 3 4 5 ? r ctrl-r ctrl-g ( 日";
    let keys: Vec<_> = keys.split(' ').flat_map(key_events).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for mut browser in
        [Browser::demo(), Browser::of(|_| {}), Browser::of(super::archives::many_sessions(2))]
    {
        for _ in 0..40 {
            let most = random.choice([4, 12, 170]).unwrap();
            browser.resize(random.u16(..most), random.u16(..most.min(30)));
            for _ in 0..15 {
                browser.app.press(*random.choice(&keys).unwrap());
                assert_eq!(browser.settle().app.fault, None);
            }
            browser.press("esc esc");
        }
    }
}
