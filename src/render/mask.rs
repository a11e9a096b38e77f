//! Hides secrets in what is shown or exported. The archive itself keeps every byte.
//!
//! All text is shown through a [`Mask`], or through [`sanitise`], which always masks. No way of
//! showing text leaves secrets in by default. Half a secret is not recognised: mask first, and then
//! cut.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::de::IgnoredAny;
use serde_bytes::ByteBuf;

use super::text::{all_bytes, joined_words, sanitise, without_controls};

const MASK: &str = "[masked]";

/// No shape matches anything shorter.
const SHORTEST_SECRET: usize = "://:p@".len();

/// What `^` in a shape stands for: the start of a word, also after an escape such as `\n` or `%3D`.
const WORD_START: &str = r"(?:\A|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*[mK])";

/// Each shape of secret: words of which a match holds one, and a pattern whose group is hidden.
///
/// Compiling them all would take as long as a whole command, so each waits for one of its words.
#[rustfmt::skip]
const SHAPES: &[(&[&str], &str)] = &[
    // Anthropic, OpenAI and OpenRouter; then the many that copy OpenAI's first form.
    (&["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-"], r"^sk-(?:ant|proj|svcacct|admin|or)-([\w-]{20,})"),
    (&["sk-"], r"^sk-([[:alnum:]]{32,})"),
    // Groq, xAI, Perplexity, Hugging Face, Replicate.
    (&["gsk_", "xai-", "pplx-", "hf_", "r8_"], r"^(?:gsk_|xai-|pplx-|hf_|r8_)([[:alnum:]]{30,})"),
    // GitHub and GitLab.
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"^gh[pousr]_([[:alnum:]]{30,})"),
    (&["github_pat_"], r"github_pat_(\w{30,})"),
    (&["glpat-", "glrt-", "gldt-", "glptt-"], r"^gl(?:pat|rt|dt|ptt)-([\w-]{20,}(?:\.[\w-]+)*)"),
    // AWS, Google and Azure.
    (&["AKIA", "ASIA"], r"^A[KS]IA([A-Z0-9]{16})\b"),
    (&["secret_access_key", "SECRET_ACCESS_KEY", "ecretAccessKey", "session_token", "SESSION_TOKEN", "essionToken"], r#"(?i:secret_?access_?key|session_?token)[\\"' ]*[=:][\\"' ]*([[:alnum:]/+=]{40,})"#),
    (&["AIza"], r"^AIza([\w-]{35,})"),
    (&["ya29.", "GOCSPX-"], r"^(?:ya29\.|GOCSPX-)([\w-][\w.-]{22,}[\w-])"),
    (&["AccountKey=", "SharedAccessKey="], r"(?:Account|SharedAccess)Key=([[:alnum:]/+=]{40,})"),
    // Slack and Discord.
    (&["xox", "xapp-"], r"^(?:xox[abeprs]|xapp)-(\d[[:alnum:]-]{15,})"),
    (&["hooks.slack.com/", "/api/webhooks/"], r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([\w/-]{24,})"),
    // Stripe, SendGrid, Shopify.
    (&["k_live_", "k_test_", "whsec_"], r"^(?:[sr]k_(?:live|test)|whsec)_([[:alnum:]]{20,})"),
    (&["SG."], r"^SG\.([\w-]{20,}\.[\w-]{20,})"),
    (&["shpat_", "shpss_", "shpca_"], r"^shp(?:at|ss|ca)_([[:xdigit:]]{32,})"),
    // npm, PyPI, Docker Hub.
    (&["npm_"], r"^npm_([[:alnum:]]{36,})"),
    (&["pypi-Ag", "dckr_pat_"], r"^(?:pypi-|dckr_pat_)([\w-]{24,})"),
    // DigitalOcean, Linear, Notion, Supabase, Vault, Tailscale, age.
    (&["dop_v1_", "lin_api_", "ntn_", "sbp_"], r"^(?:dop_v1|lin_api|ntn|sbp)_([[:alnum:]]{36,})"),
    (&["sb_secret_", "hvs.", "tskey-", "AGE-SECRET-KEY-"], r"^(?:sb_secret_|hvs\.|tskey-|AGE-SECRET-KEY-)([\w-]{24,})"),
    // JSON Web Tokens, and whatever an HTTP header or a `.env` file calls a secret.
    (&["eyJ"], r"^eyJ([\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]*)"),
    (&["Bearer ", "bearer "], r"[Bb]earer ([\w~+/=-][\w.~+/=-]{22,}[\w=-])"),
    (&["Basic "], r#"(?i:authorization)[\\"': =]+Basic ([[:alnum:]+/=]{8,})"#),
    (&["API_KEY=", "SECRET_KEY=", "SECRET=", "TOKEN=", "PASSWORD="], r#"(?:API_KEY|SECRET_KEY|SECRET|TOKEN|PASSWORD)=\\?["']?([\w+/=-]{16,})"#),
    // In code, the same names also stand before identifiers, so a value must have a digit.
    (&["API_KEY", "SECRET", "TOKEN", "PASSWORD", "api_key", "apiKey", "api-key"], r#"(?:(?i:api[_-]?key)|SECRET_KEY|SECRET|TOKEN|PASSWORD)[\\"']* ?[=:] ?[\\"']*([\w+/=-]{8,}\d[\w+/=-]{7,})"#),
    // The password in a URL.
    (&["://"], r#"://[^\s/:"'<>]*:([^\s/"<>\\]+)@"#),
    // A private key, whatever is put before its lines, and one that has lost its end or its start.
    (&["PRIVATE KEY"], r"BEGIN[A-Z0-9 ]* PRIVATE KEY(?: BLOCK)?-----((?s:.{0,160}?[[:alnum:]+/]{32}.*?))(?:-----|\z)"),
    (&["PRIVATE KEY"], r"((?:[[:alnum:]+/]{60,}\s+)+[[:alnum:]+/=]*)\s*-----END[A-Z0-9 ]* PRIVATE KEY"),
];

/// Whether secrets are hidden.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mask {
    #[default]
    On,
    /// For `--no-mask`, and for output that has to be exact.
    Off,
}

impl Mask {
    /// Text as every surface shows it: without controls, and masked.
    pub fn sanitise(self, text: &str) -> Cow<'_, str> {
        self.sanitiser()(text)
    }

    /// [`sanitise`](Self::sanitise) as a plain function.
    pub fn sanitiser(self) -> fn(&str) -> Cow<str> {
        match self {
            Self::On => sanitise,
            Self::Off => without_controls,
        }
    }

    /// Sanitised text on one line.
    pub fn one_line(self, text: &str) -> String {
        joined_words(&self.sanitise(text))
    }

    /// Masks a text that keeps its controls.
    pub fn verbatim(self, text: &str) -> Cow<'_, str> {
        if self == Self::On { verbatim(text) } else { text.into() }
    }

    /// Masks a text that should be JSON, as a tool's input should. If it is, it stays so.
    pub fn json(self, text: &str) -> Cow<'_, str> {
        if self == Self::On { json(text) } else { text.into() }
    }

    /// As [`json`](Self::json), for a text that is known to be JSON.
    pub(super) fn valid_json(self, text: &str) -> Cow<'_, str> {
        if self == Self::On { valid_json(text) } else { text.into() }
    }
}

/// `text` with each secret replaced. What tells its kind, such as `ghp_`, stays.
pub(super) fn secrets(text: &str) -> Cow<'_, str> {
    replaced(text, find(text).into_iter().map(|secret| (secret, MASK)))
}

/// As [`secrets`], for text that keeps its controls. If they break up a secret, as the colours of
/// `grep` do, they go too.
fn verbatim(text: &str) -> Cow<'_, str> {
    let masked = secrets(text);
    if let Cow::Owned(plain) = without_controls(&masked)
        && let Cow::Owned(hidden) = secrets(&plain)
    {
        return hidden.into();
    }
    masked
}

fn json(text: &str) -> Cow<'_, str> {
    if serde_json::from_str::<IgnoredAny>(text).is_ok() { valid_json(text) } else { verbatim(text) }
}

/// Masks each string of a JSON text, which stays valid and otherwise the same.
fn valid_json(text: &str) -> Cow<'_, str> {
    if is_plainly_clear(text) {
        return text.into();
    }
    let mut previous = 0..0;
    let masked = string_literals(text).filter_map(|at| {
        let before = std::mem::replace(&mut previous, at.clone());
        let is_named = text[before.end..at.start].trim() == ":";
        let name = if is_named { &text[before.start..at.start] } else { "" };
        if is_plainly_clear(&text[at.start - name.len()..at.end]) {
            return None;
        }
        Some((at.clone(), masked_literal(name, &text[at])?))
    });
    replaced(text, masked)
}

/// Most JSON needs no decoding, and so can be cleared where it lies.
fn is_plainly_clear(json: &str) -> bool {
    all_bytes(json, |byte| byte < 0x7f && byte != b'\\') && shapes_suggested_by(json).is_empty()
}

/// `None` if it has no secret. Some secrets are known only by the `name` that stands before them.
fn masked_literal(name: &str, literal: &str) -> Option<String> {
    // As bytes, because a string may hold half of a surrogate pair.
    let bytes: ByteBuf = serde_json::from_str(literal).ok()?;
    let value = String::from_utf8_lossy(&bytes);
    let named = [name, &value].concat();
    let Cow::Owned(masked) = verbatim(&named) else { return None };
    serde_json::to_string(&masked.strip_prefix(name).map_or_else(|| verbatim(&value), Cow::from))
        .ok()
}

/// Where the strings of a JSON text are, with their quotes.
fn string_literals(json: &str) -> impl Iterator<Item = Range<usize>> {
    let mut escaped = None;
    let mut quotes = memchr::memchr2_iter(b'"', b'\\', json.as_bytes()).filter(move |&at| {
        let (is_escaped, is_quote) = (escaped == Some(at), json.as_bytes()[at] == b'"');
        escaped = (!is_escaped && !is_quote).then_some(at + 1);
        is_quote && !is_escaped
    });
    std::iter::from_fn(move || Some(quotes.next()?..quotes.next()? + 1))
}

/// `text` with ranges, which are in order and apart, replaced.
fn replaced(
    text: &str,
    replacements: impl Iterator<Item = (Range<usize>, impl AsRef<str>)>,
) -> Cow<'_, str> {
    let (mut new, mut done) = (String::new(), 0);
    for (range, replacement) in replacements {
        new.extend([&text[done..range.start], replacement.as_ref()]);
        done = range.end;
    }
    if done == 0 { text.into() } else { (new + &text[done..]).into() }
}

/// Where the secrets are, in order, with those that overlap joined.
fn find(text: &str) -> Vec<Range<usize>> {
    static PATTERNS: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];

    if text.len() < SHORTEST_SECRET {
        return Vec::new();
    }
    let mut found = Vec::new();
    for shape in shapes_suggested_by(text) {
        let pattern = PATTERNS[shape].get_or_init(|| match SHAPES[shape].1.strip_prefix('^') {
            Some(rest) => compile(&[WORD_START, rest].concat()),
            None => compile(SHAPES[shape].1),
        });
        let secrets = pattern.captures_iter(text.as_bytes()).filter_map(|groups| groups.get(1));
        found.extend(secrets.map(|secret| secret.range()));
    }
    found.retain(|secret| text.get(secret.clone()).is_some_and(|secret| secret != MASK));
    found.sort_by_key(|secret| secret.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

/// The indexes of the shapes that have a word in `text`.
fn shapes_suggested_by(text: &str) -> BTreeSet<usize> {
    const { assert!(SHAPES.len() <= u32::BITS as usize) };
    /// For a hash of three bytes, a bit for each shape with a word that may start with them. Even
    /// one regular expression for all the words would add a fifth to a short command.
    static STARTS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        let mut starts = vec![0; 1 << HASH_BITS];
        for (shape, (words, _)) in SHAPES.iter().enumerate() {
            for word in *words {
                starts[hash_of_start(word.as_bytes())] |= 1 << shape;
            }
        }
        starts
    });

    let (bytes, starts, mut suggested) = (text.as_bytes(), &*STARTS, BTreeSet::new());
    for (at, start) in bytes.windows(3).enumerate() {
        let mut candidates = starts[hash_of_start(start)];
        while candidates != 0 {
            let shape = candidates.trailing_zeros() as usize;
            candidates &= candidates - 1;
            if SHAPES[shape].0.iter().any(|word| bytes[at..].starts_with(word.as_bytes())) {
                suggested.insert(shape);
            }
        }
    }
    suggested
}

const HASH_BITS: u32 = 13;

fn hash_of_start(word: &[u8]) -> usize {
    let start = u32::from_le_bytes([word[0], word[1], word[2], 0]);
    (start.wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS)) as usize
}

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the shapes are valid patterns")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made here, so that no scanner takes this file for a leak.
    fn random(length: usize) -> String {
        "A1b2C3d4E5f6".chars().cycle().take(length).collect()
    }

    #[test]
    fn every_shape_hides_its_secret_and_keeps_its_kind() {
        let (body, line) = (random(48), random(64));
        let plain = "sk-ant- sk-proj- sk- gsk_ hf_ ghp_ github_pat_ glpat- AIza ya29. AccountKey= \
            aws_secret_access_key= https://hooks.slack.com/services/ sk_live_ shpat_ npm_ dckr_pat_ \
            lin_api_ hvs. MY_API_KEY=";
        let mut cases: Vec<_> = plain.split(' ').map(|kind| (kind, body.clone(), "")).collect();
        cases.extend([
            ("AKIA", random(16).to_uppercase(), ""),
            ("apiKey: '", body.clone(), "'"),
            ("xoxb-", format!("12-{body}"), ""),
            ("SG.", format!("{body}.{body}"), ""),
            ("eyJ", format!("{body}.eyJ{body}.{body}"), ""),
            ("Bearer ", body.clone(), "."),
            ("Authorization: Basic ", random(12), ""),
            ("postgres://me:", "p@ss:wörd".into(), "@db/app"),
            ("-----BEGIN RSA PRIVATE KEY-----", format!("\n 2→{line}\n 3→Ab==\n 4→"), "-----END"),
            ("", format!("{line}\n{line}\nAb=="), "\n-----END PRIVATE KEY-----"),
        ]);
        let mut untried: BTreeSet<_> = (0..SHAPES.len()).collect();
        for (kind, secret, rest) in cases {
            let text = format!("é {kind}{secret}{rest} é");
            let masked = format!("é {kind}{MASK}{rest} é");
            assert_eq!(secrets(&text), masked);
            assert!(matches!(secrets(&masked), Cow::Borrowed(_)), "{masked}");
            untried = &untried - &shapes_suggested_by(&text);
        }
        assert_eq!(untried, BTreeSet::new());
    }

    #[test]
    fn one_caller_without_a_mask_does_not_unmask_another() {
        let key = format!("ghp_{}", random(36));
        let text = format!("\x1b[2J{key}");
        assert_eq!(
            [Mask::Off, Mask::default()].map(|mask| mask.one_line(&text)),
            [&*key, "ghp_[masked]"]
        );
        assert_eq!(sanitise(&text), "ghp_[masked]");
    }

    #[test]
    fn look_alikes_stay() {
        for text in [
            "task-0123456789abcdef0123456789abcdef0123 sk-learn-is-a-library-for-machine-learning",
            "http://localhost:3000/@vite/client ssh://git@host:22/repo npm_config_registry",
            "if line == \"-----BEGIN PRIVATE KEY-----\" { read_key() }",
            "const API_KEY = read_from_the_environment();",
            "Bearer tokens expire; API_KEY=$OTHER_VARIABLE_WITH_A_LONG_NAME",
        ] {
            assert_eq!(secrets(text), text);
        }
    }

    #[test]
    fn escapes_and_colours_do_not_hide_a_secret() {
        let body = random(36);
        assert_eq!(
            secrets(&format!(r"a\nghp_{body}&b%3Dghp_{body}")),
            r"a\nghp_[masked]&b%3Dghp_[masked]"
        );
        let coloured = format!("\x1b[31mghp_\x1b[0m{body}");
        assert_eq!([sanitise(&coloured), verbatim(&coloured)], ["ghp_[masked]"; 2]);
        let cut_short = format!("-----BEGIN PRIVATE KEY-----\n{body}\nAb");
        assert_eq!(secrets(&cut_short), "-----BEGIN PRIVATE KEY-----[masked]");
    }

    #[test]
    fn json_stays_json() {
        let text = format!(
            r#"{{"a\\": 1.0, "b": ["\"\u0067hp_{0}\"", "ghp_{0}", "\u00e9"]}}"#,
            random(36)
        );
        assert_eq!(
            json(&text),
            r#"{"a\\": 1.0, "b": ["\"ghp_[masked]\"", "ghp_[masked]", "\u00e9"]}"#
        );
        assert_eq!(
            json(&format!(r#"{{"API_KEY": "{}"}}"#, random(24))),
            r#"{"API_KEY": "[masked]"}"#
        );
        assert_eq!(json(&format!("+key = ghp_{}", random(36))), "+key = ghp_[masked]");
        assert!(!json(&format!(r#""\ud83d ghp_{}""#, random(36))).contains("A1b2"));
    }
}
