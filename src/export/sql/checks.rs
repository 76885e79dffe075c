//! A split test as an SQL condition.

use super::renderer::{SqlRenderer, format_double, join_strings};
use crate::{
    export::program::{
        InputCheck, is_case_sensitive, list_category_spellings, list_missing_markers,
    },
    task::FeatureKind,
    tree::{Condition, SplitTest},
};

impl SqlRenderer<'_> {
    /// An expression that is true if `condition` is satisfied, and otherwise false or NULL.
    pub(super) fn render_condition(&self, condition: &Condition) -> String {
        match condition.accepts_missing() {
            true => format!("({}) IS NOT TRUE", self.render_check(&condition.test)),
            false => self.render_check(&condition.test),
        }
    }

    /// A condition that is true for the non-missing values that do not take the missing-value
    /// branch.
    pub(super) fn render_check(&self, test: &SplitTest) -> String {
        if let Some((index, at_least)) = self.program.lower_points_test(test) {
            return format!("{} >= {at_least}", self.aliases.totals[index]);
        }
        let (index, check) = self.program.lower_test(test);
        let (feature, input) = (self.program.inputs[index], &self.aliases.inputs[index]);
        let format_threshold = |value: f64| match test.get_unit(self.program.task) {
            unit if unit.is_temporal() => self.quote_string(&unit.format_value(value)),
            // Every engine converts a 32-bit integer to a double exactly.
            _ if value == f64::from(value as i32) => (value as i32).to_string(),
            _ => format_double(value),
        };
        match check {
            InputCheck::GreaterThan(value) => format!("{input} > {}", format_threshold(value)),
            InputCheck::LessOrEqual(value) => format!("{input} <= {}", format_threshold(value)),
            InputCheck::InSet(categories) if categories.is_empty() => "1 = 0".into(),
            InputCheck::InSet(categories) => {
                let exact = is_case_sensitive(feature);
                let literals = categories.into_iter().flat_map(|category| match exact {
                    true => vec![self.quote_string(category)],
                    false => {
                        // Engines differ in how LOWER handles non-ASCII letters.
                        let engine_lowercase = (!category.is_ascii())
                            .then(|| format!("LOWER({})", self.quote_string(category)));
                        list_category_spellings(feature, category)
                            .iter()
                            .map(|s| self.quote_string(s))
                            .chain(engine_lowercase)
                            .collect()
                    }
                });
                format!("{input} IN ({})", join_strings(literals, ", "))
            }
            InputCheck::IsRecorded if matches!(feature.kind, FeatureKind::Category { .. }) => {
                let markers = list_missing_markers(feature).into_iter();
                let literals = join_strings(markers.map(|marker| self.quote_string(&marker)), ", ");
                format!("LOWER({input}) NOT IN ({literals})")
            }
            InputCheck::IsRecorded => format!("{input} IS NOT NULL"),
            InputCheck::Mentions { phrases, expected } => {
                let disjunction = join_strings(
                    phrases
                        .iter()
                        .map(|phrase| self.render_phrase_match(input, phrase)),
                    " OR ",
                );
                format!("{}({disjunction})", if expected { "" } else { "NOT " })
            }
        }
    }

    /// Matches `phrase` ignoring ASCII case only, although LOWER is Unicode-aware in most engines.
    fn render_phrase_match(&self, input: &str, phrase: &str) -> String {
        let lowercased = if phrase.is_ascii() {
            // U+0130 and the kelvin sign are the only non-ASCII letters that lowercase to ASCII.
            format!("LOWER(REPLACE(REPLACE({input}, 'İ', 'ı'), '\u{212a}', 'ı'))")
        } else {
            let letters = ('a'..='z').filter(|&letter| phrase.contains(letter));
            letters.fold(input.into(), |text, letter| {
                format!(
                    "REPLACE({text}, '{}', '{letter}')",
                    letter.to_ascii_uppercase()
                )
            })
        };
        let pattern = phrase
            .replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_");
        format!(
            "{lowercased} LIKE {} ESCAPE '!'",
            self.quote_string(&format!("%{pattern}%"))
        )
    }
}
