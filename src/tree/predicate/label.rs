//! A branch's label in parts, so that a front can abbreviate or lay out each part separately.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct BranchLabel {
    /// The tested feature, or the answer in [`LabelStyle::Answer`]. Empty at the root.
    pub subject: String,
    /// An abbreviation of `subject` that differs from those of the other features.
    pub short_subject: Option<String>,
    /// What holds of `subject`, as in "> 50" or "current / former".
    pub relation: String,
    /// An abbreviation to show if `relation` is too wide.
    pub short_relation: Option<String>,
    pub style: LabelStyle,
    /// Whether missing values reach the branch.
    pub includes_missing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelStyle {
    /// "age > 50 or missing"
    Comparison,
    /// "smoker: current / former or missing"
    List,
    /// "yes or missing: Is there a cough?"
    Answer,
}

impl BranchLabel {
    pub fn new(subject: &str, style: LabelStyle, relation: String) -> BranchLabel {
        BranchLabel {
            subject: subject.into(),
            short_subject: None,
            relation,
            short_relation: None,
            style,
            includes_missing: false,
        }
    }

    /// The subject and the remainder, which concatenate to the label. `missing_word` stands for
    /// missing values.
    pub fn format_parts(&self, missing_word: &str) -> (String, String) {
        let (subject, relation) = (&self.subject, &self.relation);
        let suffix = match self.includes_missing {
            true => format!(" or {missing_word}"),
            false => String::new(),
        };
        match self.style {
            _ if subject.is_empty() => (String::new(), format!("{relation}{suffix}")),
            LabelStyle::Comparison => (subject.clone(), format!(" {relation}{suffix}")),
            LabelStyle::List => (subject.clone(), format!(": {relation}{suffix}")),
            LabelStyle::Answer => (format!("{subject}{suffix}"), format!(": {relation}")),
        }
    }
}

impl fmt::Display for BranchLabel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (subject, remainder) = self.format_parts("missing");
        write!(formatter, "{subject}{remainder}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_suffix_position_depends_on_style() {
        for (subject, style, relation, expected) in [
            ("a: b", LabelStyle::Comparison, "> 5", "a: b > 5 or missing"),
            ("ward", LabelStyle::List, "A / B", "ward: A / B or missing"),
            ("no", LabelStyle::Answer, "Cough?", "no or missing: Cough?"),
        ] {
            let label = BranchLabel {
                includes_missing: true,
                ..BranchLabel::new(subject, style, relation.into())
            };
            assert_eq!(label.to_string(), expected);
        }
    }
}
