//! What each key asks for. The help page is made from the same table.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Sessions,
    Projects,
    Search,
    Usage,
    Stats,
}

impl Tab {
    pub const ALL: [Self; 5] =
        [Self::Sessions, Self::Projects, Self::Search, Self::Usage, Self::Stats];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(Move),
    Left,
    Right,
    Open,
    Back,
    /// Back, or quit if only tabs are open.
    Close,
    Quit,
    Suspend,
    Go(Tab),
    Help,
    Reload,
    Sync,
    Subagents,
    WholeTree,
    Parent,
    Find,
    Facts,
    ExportMarkdown,
    ExportHtml,
    Copy,
    CopyConversation,
    Fold,
    FoldAll,
    PreviousPrompt,
    NextPrompt,
    ShowAll,
    Order,
    Dates,
    Focus,
    Regex,
    OnePerSession,
    /// A key for the text box.
    Type(KeyEvent),
}

/// Keys that share a line of the help page. Keys for one action are apart by spaces.
pub struct Binding {
    pub keys: &'static [(&'static str, Action)],
    pub help: &'static str,
}

const fn bind(keys: &'static [(&'static str, Action)], help: &'static str) -> Binding {
    Binding { keys, help }
}

#[rustfmt::skip]
pub const BINDINGS: &[(&str, &[Binding])] = {
    use self::Move::*;
    use Action::*;
    &[
        ("Moving", &[
            bind(&[("↑ k", Move(Up)), ("↓ j", Move(Down))], "up, down"),
            bind(&[("pgup ctrl-b", Move(PageUp)), ("pgdn ctrl-f", Move(PageDown))], "a page up, down"),
            bind(&[("home g", Move(First)), ("end G", Move(Last))], "first, last; a conversation then follows new turns"),
            bind(&[("enter", Open)], "open; on a dispatching call, its subagent"),
            bind(&[("esc backspace", Back)], "back to where you were"),
            bind(&[("q", Close)], "back, or quit from a tab"),
            bind(&[("Q ctrl-c", Quit), ("ctrl-z", Suspend)], "quit, suspend"),
            bind(&[("1", Go(Tab::Sessions)), ("2", Go(Tab::Projects)), ("3 /", Go(Tab::Search)), ("4", Go(Tab::Usage)), ("5", Go(Tab::Stats))], "sessions, projects, search, usage, stats"),
            bind(&[("?", Help)], "this page"),
        ]),
        ("On a session, anywhere", &[
            bind(&[("a", Subagents), ("t", WholeTree)], "its subagents, the whole tree that it is in"),
            bind(&[("p", Parent)], "its parent, at the call that dispatched it"),
            bind(&[("f", Find)], "search it and its subagents"),
            bind(&[("i", Facts)], "its id, project, model and cost"),
            bind(&[("e", ExportMarkdown), ("x", ExportHtml)], "export as Markdown, as HTML with subagents"),
            bind(&[("c", Copy)], "copy its id or, in a conversation, the selection"),
            bind(&[("C", CopyConversation)], "copy its conversation as Markdown"),
        ]),
        ("Conversations and trees", &[
            bind(&[("space", Fold), ("z", FoldAll)], "fold or unfold the selection, everything"),
            bind(&[("← h", Left), ("→ l", Right)], "fold, unfold"),
            bind(&[("[", PreviousPrompt), ("]", NextPrompt)], "the previous, the next prompt"),
        ]),
        ("Lists", &[
            bind(&[("A", ShowAll)], "a row for every subagent"),
            bind(&[("o", Order)], "projects: another order; usage: another grouping"),
            bind(&[("d", Dates)], "usage: all time, 30 days, 7 days or today"),
        ]),
        ("Search", &[
            bind(&[("tab", Focus)], "from the box to the hits, and back"),
            bind(&[("ctrl-r", Regex), ("ctrl-g", OnePerSession)], "regular expression, one hit for each session"),
        ]),
        ("The archive", &[
            bind(&[("s", Sync)], "sync, or stop the sync"),
            bind(&[("r ctrl-l", Reload)], "read it again"),
        ]),
    ]
};

/// The keys that keep their meaning while a text box has the focus.
const BESIDE_TYPING: &str = "↑ ↓ pgup pgdn enter esc tab ctrl-c ctrl-z ctrl-r ctrl-g ctrl-l";

pub fn action(key: KeyEvent, is_typing: bool) -> Option<Action> {
    let name = name(key);
    let is_among = |names: &str| names.split(' ').any(|known| known == name);
    if is_typing && !is_among(BESIDE_TYPING) {
        return Some(Action::Type(key));
    }
    let bindings = BINDINGS.iter().flat_map(|(_, bindings)| *bindings);
    let mut keys = bindings.flat_map(|binding| binding.keys);
    keys.find(|(names, _)| is_among(names)).map(|(_, action)| *action)
}

fn name(key: KeyEvent) -> String {
    match key.code {
        KeyCode::Char(letter) if key.modifiers == KeyModifiers::CONTROL => format!("ctrl-{letter}"),
        KeyCode::Char(' ') => "space".into(),
        // The names of the arrows are characters that can be typed too.
        KeyCode::Char(letter) if letter.is_ascii() => letter.into(),
        KeyCode::Up => "↑".into(),
        KeyCode::Down => "↓".into(),
        KeyCode::Left => "←".into(),
        KeyCode::Right => "→".into(),
        KeyCode::PageUp => "pgup".into(),
        KeyCode::PageDown => "pgdn".into(),
        other => format!("{other:?}").to_lowercase(),
    }
}
