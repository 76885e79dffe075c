//! Element rendering and escaping for XML, HTML and SVG.

use crate::util::text::replace_controls;

/// Escapes `text` for element content or a double-quoted attribute value.
pub fn escape_markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in replace_controls(text).chars() {
        match c {
            '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => {
                escaped += &format!("&#{};", c as u32)
            }
            // XML 1.0 cannot represent these characters.
            '\u{fffe}' | '\u{ffff}' => escaped.push('\u{fffd}'),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Attribute values are escaped here. `inner` must already be valid markup.
pub fn render_element(tag: &str, attributes: &[(&str, &str)], inner: &str) -> String {
    let attributes: String = attributes
        .iter()
        .map(|(name, value)| format!(" {name}=\"{}\"", escape_markup(value)))
        .collect();
    format!("<{tag}{attributes}>{inner}</{tag}>\n")
}
