//! Transcript Markdown keeps its formatting, but cannot run, load or break out of anything.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};

use crate::render::Mask;

fn parser(markdown: &str) -> Parser<'_> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(markdown, options)
}

fn is_web_address(url: &str) -> bool {
    let schemes = ["http", "https", "mailto"];
    url.split_once(':').is_some_and(|(scheme, _)| schemes.contains(&&*scheme.to_lowercase()))
}

/// Rendered. HTML in it is shown as text, an image as a link, and a link only if it leads to the web.
pub fn html(mask: Mask, markdown: &str) -> String {
    // Again, because an entity or an escape may have spelt a control or a part of a secret.
    let clean = |text: &str| mask.sanitise(text).into_owned().into();
    let mut kept_links = Vec::new();
    let events = TextMergeStream::new(parser(markdown)).filter_map(|event| {
        Some(match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                Event::Text(clean(&text))
            }
            Event::Start(Tag::HtmlBlock) => Event::Html(r#"<p class="raw">"#.into()),
            Event::End(TagEnd::HtmlBlock) => Event::Html("</p>".into()),
            // In a chat, a new line is meant.
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                kept_links.push(is_web_address(&dest_url));
                let (link_type, title, id) = (LinkType::Inline, "".into(), "".into());
                let link = Tag::Link { link_type, dest_url: clean(&dest_url), title, id };
                is_web_address(&dest_url).then_some(Event::Start(link))?
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                kept_links.pop()?.then_some(Event::End(TagEnd::Link))?
            }
            other => other,
        })
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

/// As it is, but with HTML, images and links that run code escaped; or else as a block of code.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let active = active_characters(text);
    for (at, character) in text.char_indices() {
        if active.contains(&at) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    if active_characters(&escaped).is_empty() && is_self_contained(&escaped) {
        escaped
    } else {
        fenced(text)
    }
}

/// Where the `<` and `[` are that open something active.
fn active_characters(text: &str) -> BTreeSet<usize> {
    let is_harmless =
        |url: &str| is_web_address(url) || !url.split('/').next().unwrap_or(url).contains(':');
    let mut active = BTreeSet::new();
    for (event, range) in parser(text).into_offset_iter() {
        match event {
            Event::Html(_) | Event::InlineHtml(_) => {
                active
                    .extend(text[range.clone()].match_indices('<').map(|(at, _)| range.start + at));
            }
            Event::Start(Tag::Image { .. }) => active.extend([range.start]),
            Event::Start(Tag::Link { dest_url, .. }) if !is_harmless(&dest_url) => {
                active.extend([range.start])
            }
            _ => {}
        }
    }
    active
}

/// Whether it leaves what follows alone: it closes its code blocks, and defines no link.
fn is_self_contained(text: &str) -> bool {
    let followed = format!("{text}\n\n***");
    let parser = parser(&followed);
    parser.reference_definitions().iter().next().is_none() && parser.last() == Some(Event::Rule)
}

/// A block of code that nothing in `text` can end.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

/// One line as inline code.
pub fn code(line: &str) -> String {
    let backticks = longest_backticks(line);
    let (quote, pad) = ("`".repeat(backticks + 1), if backticks > 0 { " " } else { "" });
    format!("{quote}{pad}{line}{pad}{quote}")
}

/// One line with no formatting at all.
pub fn plain(line: &str) -> String {
    let escape = |character| "\\`*_[]<>&#|~".contains(character).then_some('\\');
    line.chars().flat_map(|character| escape(character).into_iter().chain([character])).collect()
}

fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_keeps_formatting_and_nothing_active() {
        assert_eq!(
            html(
                Mask::On,
                "**a** <b onclick=x> [b](JavaScript:x) ![c](https://example.com/c.png) &#x202e;"
            ),
            "<p><strong>a</strong> &lt;b onclick=x&gt; b <a href=\"https://example.com/c.png\">c</a> </p>\n"
        );
        assert_eq!(
            html(Mask::On, "<script>x</script>"),
            r#"<p class="raw">&lt;script&gt;x&lt;/script&gt;</p>"#
        );
    }

    #[test]
    fn markdown_is_escaped_or_else_fenced() {
        let kept = "# A\n\n`Vec<u8>` [b](src/b.rs)\n\n```html\n<p>\n```";
        assert_eq!(markdown(kept), kept);
        assert_eq!(
            markdown("Vec<u8> ![a](http://x) [b](data:x)"),
            r"Vec\<u8> \![a](http://x) \[b](data:x)"
        );
        for text in ["<div>\n![a](http://x)", "~~~\nnever closed", "[a]: http://x"] {
            assert_eq!(markdown(text), format!("```\n{text}\n```"));
        }
        assert_eq!(fenced("````"), "`````\n````\n`````");
    }
}
