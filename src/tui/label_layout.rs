//! Wraps a branch label over several lines, and abbreviates it only if those do not suffice.

use ratatui::{
    style::Style,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthStr;

use super::Theme;
use crate::{
    tree::{BranchLabel, LabelStyle},
    util::text::truncate_with_ellipsis,
};

const CONTINUATION_INDENT: &str = " ";

/// Pairs of a sequence and its form with a no-break space.
const UNBREAKABLE_SEQUENCES: [(&str, &str); 5] = [
    (" > ", " >\u{a0}"),
    (" ≤ ", " ≤\u{a0}"),
    (" <= ", " <=\u{a0}"),
    (" or ?", " or\u{a0}?"),
    (" /", "\u{a0}/"),
];

/// The space for a label in a table. Only its last line shares a row with the other columns.
#[derive(Clone, Copy)]
pub struct LabelLayout {
    pub width: usize,
    pub last_line_width: usize,
    pub max_lines: usize,
}

impl LabelLayout {
    fn break_lines(&self, text: &str) -> Vec<String> {
        let text = UNBREAKABLE_SEQUENCES
            .iter()
            .fold(text.to_string(), |text, (from, to)| text.replace(from, to));
        let wrap = |width: usize, breaks_words| -> Vec<String> {
            let options = textwrap::Options::new(width.max(2))
                .subsequent_indent(CONTINUATION_INDENT)
                .break_words(breaks_words);
            textwrap::wrap(&text, options)
                .into_iter()
                .map(String::from)
                .collect()
        };
        let mut lines = wrap(self.width, true);
        if let Some(line) = lines.pop_if(|line| line.width() > self.last_line_width) {
            // The space at the break becomes the last line's indent.
            let offsets = line.match_indices(' ').map(|(offset, _)| offset);
            let mut offsets =
                offsets.filter(|&offset| line[offset..].width() <= self.last_line_width);
            let ends_item = |offset: &usize| line[..*offset].ends_with([':', '/']);
            let offset = offsets.clone().find(ends_item).or(offsets.next());
            let (head, tail) = line.split_at(offset.unwrap_or(line.len()));
            lines.extend([head, tail].map(String::from));
        }
        // The label runs into the other columns only if that saves a line.
        let narrow_lines = wrap(self.last_line_width, false);
        let fits = |line: &String| line.width() <= self.last_line_width;
        let is_ragged = lines.len() > 2 || !lines.iter().all(fits);
        if is_ragged && narrow_lines.len() <= lines.len() && narrow_lines.iter().all(fits) {
            lines = narrow_lines;
        }
        let restore_spaces = |line: &String| line.replace('\u{a0}', " ");
        lines.iter().map(restore_spaces).collect()
    }
}

/// `label` with its subject and relation cut to ever fewer characters, from `max_chars`.
fn iter_truncations(label: &BranchLabel, max_chars: usize) -> impl Iterator<Item = BranchLabel> {
    // Lengths fall geometrically, which bounds the number of layouts that are tried.
    let lengths = std::iter::successors(Some(max_chars), |&length| {
        (length > 1).then(|| length - 1 - length / 16)
    });
    lengths.map(|length| BranchLabel {
        subject: truncate_with_ellipsis(&label.subject, length),
        relation: truncate_with_ellipsis(&label.relation, length),
        ..label.clone()
    })
}

/// Puts `prefix` before the first line, and indents the others by its width.
pub fn indent_lines<'t>(mut lines: Vec<Line<'t>>, prefix: Span<'t>) -> Vec<Line<'t>> {
    let indent = Span::raw(" ".repeat(prefix.width()));
    let prefixes = std::iter::once(prefix).chain(std::iter::repeat(indent));
    for (line, prefix) in lines.iter_mut().zip(prefixes) {
        line.spans.insert(0, prefix);
    }
    lines
}

impl Theme {
    /// At least one line, of which the last is padded to `layout.last_line_width`. A long mark for
    /// missing values becomes "or ?" where that saves a line.
    pub fn wrap_label(&self, label: &BranchLabel, layout: LabelLayout) -> Vec<String> {
        let format_label = |label: &BranchLabel, missing_word| {
            let (subject, remainder) = label.format_parts(missing_word);
            self.sanitize_text(&(subject + &remainder))
        };
        let lay_out = |label: &BranchLabel| layout.break_lines(&format_label(label, "?"));
        let short_label = BranchLabel {
            relation: (label.short_relation.clone()).unwrap_or_else(|| label.relation.clone()),
            ..label.clone()
        };
        let mut complete_forms = vec![
            layout.break_lines(&format_label(label, "missing")),
            lay_out(label),
        ];
        // A comparison's short relation loses no information, unlike a list's.
        if label.style == LabelStyle::Comparison {
            complete_forms.push(lay_out(&short_label));
        }
        let shortest_label = BranchLabel {
            subject: (label.short_subject.clone()).unwrap_or_else(|| label.subject.clone()),
            ..short_label.clone()
        };
        let truncations = iter_truncations(&shortest_label, layout.width * layout.max_lines);
        let abbreviations = std::iter::once(short_label).chain(truncations);
        let mut lines = (complete_forms.into_iter().min_by_key(Vec::len).into_iter())
            .chain(abbreviations.map(|label| lay_out(&label)))
            .find(|lines| lines.len() <= layout.max_lines)
            .unwrap_or_else(|| vec![format_label(&shortest_label, "?")]);
        if let Some(line) = lines.last_mut() {
            *line = self.fit_to_width(line, layout.last_line_width);
        }
        lines
    }

    /// `label` on one line of exactly `width` columns.
    pub fn fit_label(&self, label: &BranchLabel, width: usize) -> String {
        let layout = LabelLayout {
            width,
            last_line_width: width,
            max_lines: 1,
        };
        self.wrap_label(label, layout).concat()
    }

    /// The lines of [`Theme::wrap_label`], with `columns` appended to the last.
    pub fn build_label_lines(
        &self,
        label: &BranchLabel,
        layout: LabelLayout,
        style: Style,
        columns: impl IntoIterator<Item = Span<'static>>,
    ) -> Vec<Line<'static>> {
        let texts = self.wrap_label(label, layout).into_iter();
        let mut lines: Vec<Line> = texts.map(|text| Span::styled(text, style).into()).collect();
        if let Some(line) = lines.last_mut() {
            line.spans.extend(columns);
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_label(subject: &str, style: LabelStyle, relation: &str) -> BranchLabel {
        BranchLabel {
            includes_missing: true,
            ..BranchLabel::new(subject, style, relation.into())
        }
    }

    fn wrap(label: &BranchLabel, width: usize, last_line_width: usize) -> Vec<String> {
        let layout = LabelLayout {
            width,
            last_line_width,
            max_lines: 3,
        };
        Theme::without_colour(false).wrap_label(label, layout)
    }

    #[test]
    fn label_wraps_before_it_is_abbreviated() {
        let label = make_label("duration_months", LabelStyle::Comparison, "> 23");
        assert_eq!(wrap(&label, 40, 31), ["duration_months > 23 or missing"]);
        assert_eq!(wrap(&label, 40, 25), ["duration_months > 23 or ?"]);
        assert_eq!(wrap(&label, 19, 10), ["duration_months", " > 23 or ?"]);
    }

    #[test]
    fn list_uses_its_short_relation_only_if_it_exceeds_the_line_limit() {
        let label = BranchLabel {
            short_relation: Some("all but rent".into()),
            ..make_label(
                "housing",
                LabelStyle::List,
                "own home / with parents / hostel",
            )
        };
        assert!(wrap(&label, 24, 24).concat().contains("hostel"));
        assert_eq!(
            wrap(&label, 12, 12),
            ["housing: all", " but rent", " or ?       "]
        );
    }

    #[test]
    fn one_line_keeps_the_threshold_and_the_mark_for_missing_values() {
        let theme = Theme::without_colour(false);
        let label = make_label("a_very_long_name", LabelStyle::Comparison, "> 12.5");
        assert_eq!(theme.fit_label(&label, 19), "a_very… > 12.5 or ?");
        assert!((0..40).all(|width| theme.fit_label(&label, width).width() == width));
    }
}
