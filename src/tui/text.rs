//! Text sanitising and width fitting, and character-cell bars.

use ratatui::{
    style::Style,
    text::{Line, Span},
};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::Theme;
use crate::{
    task::Task,
    util::text::{abbreviate_among, sanitize_text},
};

/// Groups of symbols, each with its ASCII replacement.
#[rustfmt::skip]
const ASCII_FALLBACKS: [(&str, char); 18] = [
    ("│├┤⠸⠧", '|'), ("└", '`'), ("─▃⠙⠴", '-'), ("╭╮┴┬┼▅✓", '+'), ("█▉▊▋▌▆▇", '#'), ("▍▎▏░┄·", '.'),
    ("▁▂", '_'), ("▄", '='), ("▸→", '>'), ("←", '<'), ("↑▲", '^'), ("↓▼▾", 'v'), ("✎●•", '*'),
    ("○", 'o'), ("⊘", 'L'), ("…", '~'), ("⠋⠼", '/'), ("⠹⠦", '\\'),
];

impl Theme {
    /// Replaces control characters with visible symbols. In ASCII mode, also applies
    /// `ASCII_FALLBACKS`.
    pub fn sanitize_text(&self, text: &str) -> String {
        let text = sanitize_text(text);
        if !self.ascii {
            return text;
        }
        let to_ascii = |c| {
            ASCII_FALLBACKS
                .iter()
                .find(|pair| pair.0.contains(c))
                .map_or(c, |pair| pair.1)
        };
        text.replace('≤', "<=")
            .replace('≥', ">=")
            .chars()
            .map(to_ascii)
            .collect()
    }

    /// Truncates or pads `text` to exactly `width` columns.
    pub fn fit_to_width(&self, text: &str, width: usize) -> String {
        let mut text = self.sanitize_text(text);
        if text.width() > width && width > 0 {
            text = format!(
                "{}{}",
                text.unicode_truncate(width - 1).0,
                self.sanitize_text("…")
            );
        }
        text.unicode_pad(width, unicode_truncate::Alignment::Left, true)
            .into()
    }

    /// [`Theme::fit_to_width`] for a feature's name, which keeps the part that differs from the other
    /// names in `task`.
    pub fn fit_feature_name(&self, name: &str, task: &Task, width: usize) -> String {
        let names = task.features.iter().map(|feature| feature.name.as_str());
        self.fit_to_width(&abbreviate_among(name, names, width), width)
    }

    pub fn wrap_text(&self, text: &str, width: usize, style: Style) -> Vec<Line<'static>> {
        let wrap_line = |line| {
            textwrap::wrap(&self.sanitize_text(line), width.max(1))
                .into_iter()
                .map(String::from)
                .collect::<Vec<_>>()
        };
        text.lines()
            .flat_map(wrap_line)
            .map(|line| Line::styled(line, style))
            .collect()
    }

    /// The filled and empty spans of a bar that is `width` columns long and filled to `fraction`.
    pub fn build_bar(&self, fraction: f64, width: usize, style: Style) -> [Span<'static>; 2] {
        let eighths = (fraction.clamp(0.0, 1.0) * 8.0 * width as f64).round() as usize;
        let partial_block = (eighths % 8)
            .checked_sub(1)
            .and_then(|index| "▏▎▍▌▋▊▉".chars().nth(index));
        let filled: String = std::iter::repeat_n('█', eighths / 8)
            .chain(partial_block)
            .collect();
        [
            Span::styled(filled, style),
            Span::styled("░".repeat(width - eighths.div_ceil(8)), self.border),
        ]
    }
}

/// The glyph at `row`, counted from the bottom, of a vertical bar that is `row_count` rows high and
/// filled to `fraction`.
pub fn get_column_glyph(fraction: f64, row: usize, row_count: usize) -> char {
    let eighths = (fraction * 8.0 * row_count as f64).ceil() as usize;
    " ▁▂▃▄▅▆▇█"
        .chars()
        .nth(eighths.saturating_sub(8 * row).min(8))
        .unwrap_or(' ')
}

pub fn get_spinner_frame(tick: usize) -> char {
    "⠋⠙⠹⠸⠼⠴⠦⠧".chars().nth(tick % 8).unwrap_or(' ')
}

/// Formats `timestamp` in the system time zone.
pub fn format_local_time(timestamp: jiff::Timestamp) -> String {
    timestamp
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M")
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitted_text_has_requested_width() {
        let theme = Theme::without_colour(false);
        for text in [
            "血糖値が高い患者",
            "👩‍⚕️ on call 🩺",
            "a\u{1b}[31mb",
            "",
            "a_very_long_name > 12.5",
        ] {
            for width in 0..30 {
                assert_eq!(
                    theme.fit_to_width(text, width).width(),
                    width,
                    "{text} in {width}"
                );
            }
        }
        assert_eq!(theme.fit_to_width("a\u{1b}[31m\n", 7), "a␛[31m␊");
    }

    #[test]
    fn ascii_mode_substitutes_symbols() {
        assert_eq!(
            Theme::without_colour(true).sanitize_text("├─ age ≤ 5 █░"),
            "|- age <= 5 #."
        );
    }
}
