//! What text a word or a phrase matches.

use jiff::tz::TimeZone;
use kinlog::search::{MAX_QUERY_BYTES, QueryError};
use kinlog::{Page, Query, SearchOptions};
use proptest::prelude::*;

use super::{find, holding, marked, query, turns};
use crate::support::seeded;

/// Checks, for each query, which of `texts` it finds.
#[track_caller]
fn check(texts: &[&str], cases: &[(&str, &str)]) {
    let scratch = holding(texts);
    for &(text, expected) in cases {
        assert_eq!(turns(&scratch.store, text), expected, "{text}");
        let found = find(&scratch.store, &query(text));
        assert!(found.hits.items.iter().all(|hit| !hit.snippet.highlights.is_empty()), "{text}");
    }
}

#[test]
fn words_match_in_any_order_and_phrases_in_theirs() {
    check(
        &["permission\n  denied", "denied: no permission", "permissions"],
        &[
            ("denied permission", "0 1"),
            ("\"Permission Denied\"", "0"),
            ("\"denied permission\"", ""),
            ("permission -no", "0"),
            ("permission -\"permission denied\"", "1"),
            ("mission", ""),
        ],
    );
}

#[test]
fn parts_of_identifiers_are_found_in_any_case() {
    check(
        &[
            "useLocalSearchParams()",
            "use_local_search_params",
            "LOCALSEARCH",
            "local search",
            "HTTPServer",
        ],
        &[
            ("LocalSearch", "0 2"),
            ("localsearch", "0 2"),
            ("USELOCALSEARCHPARAMS", "0"),
            ("local_search", "1"),
            ("local", "0 1 3"),
            ("\"local search\"", "3"),
            ("params()", "0"),
            ("useParams", ""),
            ("server", "4"),
        ],
    );
}

#[test]
fn punctuation_is_text() {
    check(
        &[
            "use std::io; // C++ has no => arrow",
            "the std io of C",
            "git push --force, then rm -rf ./src/main.rs",
            "force https://example.com/a?b=1&c (v1.2.3) [*]",
        ],
        &[
            ("std::io", "0"),
            ("C++", "0"),
            ("=>", "0"),
            ("--force", "2"),
            ("-rf", "2"),
            ("\"rm -rf\"", "2"),
            ("src/main.rs", "2"),
            ("https://example.com/a?b=1&c", "3"),
            ("(v1.2.3", "3"),
            ("[*]", "3"),
            ("force AND", ""),
        ],
    );
}

#[test]
fn hashes_are_found_whole_and_by_their_start() {
    let (sha1, long) = ("3fce3b5b9d905d543c921fa5df824c8716d52ad5", "ab12".repeat(50));
    check(
        &[&format!("commit {sha1}"), &long],
        &[(sha1, "0"), (&sha1.to_uppercase(), "0"), ("3fce3b5", "0"), ("3fce", ""), (&long, "1")],
    );
}

#[test]
fn scripts_without_spaces_are_found_inside_a_sentence() {
    check(
        &[
            "我们用Rust重写了数据库的索引",
            "東京都のデータベースに接続できません",
            "데이터베이스에 연결",
            "据数",
        ],
        &[
            ("数据", "0"),
            ("数据库的索引", "0"),
            ("rust", "0"),
            ("用rust重写", "0"),
            ("ベース", "1"),
            ("베이스", "2"),
        ],
    );
}

#[test]
fn accents_colours_and_escapes_do_not_hide_a_word() {
    check(
        &[
            "Café ÜBERALL",
            "cafe\u{301}",
            "\x1b[31merror\x1b[0m: failed",
            r#"print("one\ntwo") C:\temp"#,
        ],
        &[
            ("café", "0 1"),
            ("überall", "0"),
            ("\"error: failed\"", "2"),
            ("two", "3"),
            ("temp", "3"),
        ],
    );
}

#[test]
fn a_word_that_is_being_typed_matches_by_its_start() {
    let scratch = holding(&["the migration ran", "useLocalSearch"]);
    let typed = |text| marked(&find(&scratch.store, &query(text).as_typed()));
    assert_eq!(typed("ran migr"), ["the [migration] [ran]"]);
    assert_eq!(typed("localsea"), ["use[LocalSearch]"]);
    assert_eq!(typed("migr ran"), [""; 0]);
    assert_eq!(typed("migr "), [""; 0]);
}

#[test]
fn a_regular_expression_is_exact() {
    let scratch = holding(&["port 5432\r\nready", "Port 80", "transport 1", "port 5432\r\nready"]);
    let scan =
        |text| marked(&find(&scratch.store, &Query::parse_regex(text, &TimeZone::UTC).unwrap()));
    assert_eq!(scan(r"^port \d+$"), ["[port 5432] ready"; 2]);
    assert_eq!(scan(r"(?i)ORT \d\b"), ["transp[ort 1]"]);
    assert_eq!(scan("ort role:assistant"), [""; 0]);
    assert!(matches!(Query::parse_regex("(", &TimeZone::UTC), Err(QueryError::Pattern(_))));
}

#[test]
fn a_snippet_shows_where_the_words_are_closest() {
    let filler = "and so on ".repeat(30);
    let far = format!("{}needle 日本語", "日本語 ".repeat(5000));
    let scratch = holding(&[format!("red {filler} a red\n\n  fox {filler}"), far]);
    let mut options = SearchOptions::new(Page::ALL);
    options.snippet_chars = 32;
    let snippet = |text| marked(&scratch.store.search(&query(text), &options).unwrap());
    assert_eq!(snippet("fox red"), ["…on a [red] [fox] and so on and so …"]);
    assert_eq!(snippet("needle"), ["…日本語 日本語 [needle] 日本語"]);
}

#[test]
fn an_empty_or_endless_query_is_refused() {
    let parse = |text: &str| Query::parse(text, &TimeZone::UTC).err();
    assert_eq!(parse(" \"\" "), Some(QueryError::Empty));
    assert_eq!(
        parse(&"a".repeat(MAX_QUERY_BYTES + 1)),
        Some(QueryError::TooLong(MAX_QUERY_BYTES + 1))
    );
}

/// Whether `text` holds `phrase`, by the rule in the manual, for letters, `.` and single spaces.
fn holds(text: &str, phrase: &str) -> bool {
    let bytes = text.as_bytes();
    let is_boundary = |at: usize| {
        let [before, here, after] =
            [at.wrapping_sub(1), at, at + 1].map(|at| *bytes.get(at).unwrap_or(&b' '));
        !before.is_ascii_alphabetic()
            || !here.is_ascii_alphabetic()
            || (here.is_ascii_uppercase()
                && (before.is_ascii_lowercase() || after.is_ascii_lowercase()))
    };
    let mut windows = bytes.windows(phrase.len()).enumerate();
    windows.any(|(at, window)| {
        window.eq_ignore_ascii_case(phrase.as_bytes())
            && is_boundary(at)
            && is_boundary(at + phrase.len())
    })
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_index_finds_what_reading_every_text_would(
        texts in prop::collection::vec("([abAB.]{1,6} ){0,12}", 300),
        phrases in prop::collection::vec("[abAB.]{1,4}( [abAB.]{1,2})?", 12),
    ) {
        let scratch = holding(&texts);
        for phrase in phrases {
            let holders = texts.iter().enumerate().filter(|(_, text)| holds(text, &phrase));
            let mut expected: Vec<_> = holders.map(|(number, _)| number.to_string()).collect();
            expected.sort();
            prop_assert_eq!(turns(&scratch.store, &format!("\"{phrase}\"")), expected.join(" "), "{}", phrase);
        }
    }

    #[test]
    fn any_text_finds_itself(texts in prop::collection::vec("[^\"“”\\x1b]{1,30}", 20)) {
        let scratch = holding(&texts);
        for (number, text) in texts.iter().enumerate() {
            let Ok(query) = Query::parse(&format!("\"{text}\""), &TimeZone::UTC) else { continue };
            let found = find(&scratch.store, &query).hits.items;
            let own = found.iter().find(|hit| *hit.turn == number.to_string());
            prop_assert!(own.is_some_and(|hit| !hit.snippet.highlights.is_empty()), "{:?}", text);
        }
    }
}
