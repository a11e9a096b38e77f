//! The lines of a conversation that are on screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState};

use super::{Chrome, inset, message, sessions, split_bottom};
use crate::render::number::exact;
use crate::render::text::fit;
use crate::render::{Screen, listing};
use crate::tui::document::Spot;
use crate::tui::theme;
use crate::tui::views::Conversation;

pub fn draw(frame: &mut Frame, area: Rect, screen: &Screen, view: &Conversation) -> Chrome {
    let session = &view.document.session;
    let [body, about] = split_bottom(area, Conversation::TAKEN);
    let brief = sessions::in_brief(screen, session);
    let rule = "─".repeat(about.width.into());
    let brief = format!("─ {} {rule}", fit(&brief, inset(about).width.saturating_sub(2).into()));
    frame.render_widget(Line::styled(brief, theme::FAINT), about);

    let row = |(spot, line): &(Spot, Line<'static>)| {
        let is_gap = spot.line == 0 && line.spans.is_empty();
        let bar = if view.is_selected(*spot) && !is_gap { "▌ " } else { "  " };
        let spans = line.iter().map(|span| span.clone().style(line.style.patch(span.style)));
        Line::from_iter([Span::styled(bar, theme::ACCENT)].into_iter().chain(spans))
    };
    frame.render_widget(Text::from_iter(view.rows.iter().map(row)), body);
    if view.rows.is_empty() {
        message(frame, body, "This session has nothing to read.", theme::FAINT);
    }

    if !body.is_empty() && view.rows.len() == usize::from(body.height) {
        scroll_bar(frame, body, view);
    }
    let turn =
        view.step.as_ref().map(|step| step.id.turn.min(session.turn_count.saturating_sub(1)));
    let following = if view.is_following() { "following · " } else { "" };
    let place = turn.map(|turn| format!("{following}#{turn} of {}", exact(session.turn_count)));
    Chrome {
        title: listing::marked_title(screen.mask, session),
        place: place.unwrap_or_default(),
        hints: hints(view),
    }
}

/// It counts turns, since the lines of the whole are never made.
fn scroll_bar(frame: &mut Frame, area: Rect, view: &Conversation) {
    let turn = |row: Option<&(Spot, Line)>| row.map_or(0, |(spot, _)| spot.step.turn as usize);
    let (first, last) = (turn(view.rows.first()), turn(view.rows.last()));
    let places = (view.document.session.turn_count as usize).saturating_sub(last - first);
    let mut state =
        ScrollbarState::new(places).position(first).viewport_content_length(last - first + 1);
    let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
        .thumb_symbol("▐")
        .thumb_style(theme::FAINT);
    let bar = bar.begin_symbol(None).end_symbol(None).track_symbol(None);
    frame.render_stateful_widget(bar, area, &mut state);
}

fn hints(view: &Conversation) -> Vec<(&'static str, &'static str)> {
    let session = &view.document.session;
    let dispatches = view.step.as_ref().is_some_and(|step| !step.children.is_empty());
    let hints = [
        (dispatches, "enter", "open subagent"),
        (true, "space", "fold"),
        (session.subagent_count > 0, "a", "subagents"),
        (session.parent.is_some() && !session.parent_missing, "p", "parent"),
        (true, "[ ]", "prompts"),
        (true, "f", "find"),
        (true, "c", "copy"),
        (true, "e", "export"),
        (true, "z", "fold all"),
        (true, "G", "follow"),
    ];
    hints.into_iter().filter(|(applies, ..)| *applies).map(|(_, key, what)| (key, what)).collect()
}
