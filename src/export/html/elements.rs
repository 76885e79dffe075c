//! The HTML elements that the report's sections share.

use crate::{
    export::markup::{escape_markup, render_element},
    util::text::sanitize_text,
};

/// A cell with more characters wraps.
const MAX_UNWRAPPED_CHARS: usize = 22;

pub(super) fn escape_text(text: &str) -> String {
    escape_markup(&sanitize_text(text))
}

/// A `tag` element with sanitised and escaped `content`.
pub(super) fn render_text_element(tag: &str, content: &str) -> String {
    render_element(tag, &[], &escape_text(content))
}

/// Like [`render_text_element`], with a CSS class.
pub(super) fn render_styled_text(tag: &str, class: &str, content: &str) -> String {
    render_element(tag, &[("class", class)], &escape_text(content))
}

pub(super) fn render_paragraph(text: &str) -> String {
    render_text_element("p", text)
}

pub(super) fn render_caption(text: &str) -> String {
    render_styled_text("p", "caption", text)
}

/// `inner` must be valid markup.
pub(super) fn render_block(class: &str, inner: &str) -> String {
    render_element("div", &[("class", class)], inner)
}

fn render_cell(text: &str) -> String {
    match text.chars().count() <= MAX_UNWRAPPED_CHARS {
        true => render_styled_text("td", "short", text),
        false => render_text_element("td", text),
    }
}

/// Returns an empty string if there are no `rows`.
pub(super) fn render_table(
    headers: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let render_row = |cells: String| render_element("tr", &[], &cells);
    let body: String = (rows.into_iter())
        .map(|cells| render_row(cells.iter().map(|cell| render_cell(cell)).collect()))
        .collect();
    if body.is_empty() {
        return body;
    }
    let headers = (headers.iter()).map(|header| render_text_element("th", header.as_ref()));
    let head = render_element("thead", &[], &render_row(headers.collect()));
    let table = render_element("table", &[], &(head + &render_element("tbody", &[], &body)));
    render_block("table", &table)
}

/// A list of terms, each with its definition.
pub(super) fn render_definitions<'a>(items: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let items = (items.into_iter())
        .map(|(term, text)| render_text_element("dt", term) + &render_text_element("dd", &text));
    render_element("dl", &[], &items.collect::<String>())
}

fn render_titled(heading_tag: &str, title: &str, parts: &[String]) -> String {
    match parts.concat() {
        inner if inner.is_empty() => inner,
        inner => render_element(
            "section",
            &[],
            &(render_text_element(heading_tag, title) + &inner),
        ),
    }
}

/// Returns an empty string if all `parts` are empty.
pub(super) fn render_section(title: &str, parts: &[String]) -> String {
    render_titled("h2", title, parts)
}

/// Returns an empty string if all `parts` are empty.
pub(super) fn render_subsection(title: &str, parts: &[String]) -> String {
    render_titled("h3", title, parts)
}

pub(super) fn format_timestamp(timestamp: jiff::Timestamp) -> String {
    timestamp.strftime("%F %H:%M UTC").to_string()
}
