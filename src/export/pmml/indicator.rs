//! A split test as a PMML expression.

use super::expression::{
    match_whole_text, render_apply, render_double, render_field_ref, render_string,
};
use super::formulas::format_digits_name;
use crate::{
    export::program::{
        InputCheck, ScoringProgram, is_case_sensitive, list_category_spellings,
        list_missing_markers,
    },
    task::FeatureKind,
    tree::{Side, SplitTest},
    util::text::replace_controls,
};

fn escape_code_point(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

/// A regular expression that matches `phrase`, ignoring ASCII case.
fn build_phrase_regex(phrase: &str) -> String {
    let escape_char = |c: char| match c.is_ascii_alphabetic() {
        true => format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
        false => escape_code_point(c),
    };
    phrase.chars().map(escape_char).collect()
}

fn build_alternation(phrases: &[String]) -> String {
    let patterns = phrases.iter().map(|phrase| build_phrase_regex(phrase));
    patterns.collect::<Vec<_>>().join("|")
}

/// Whether `expression` is one of `words`. XML cannot hold a control character, but a pattern can.
fn render_membership(expression: &str, words: &[String]) -> String {
    if words.iter().all(|word| replace_controls(word) == *word) {
        let constants = words.iter().map(|word| render_string(word));
        return render_apply("isIn", &[expression.into(), constants.collect()]);
    }
    let patterns: Vec<String> = words
        .iter()
        .map(|word| word.chars().map(escape_code_point).collect())
        .collect();
    match_whole_text(expression, &patterns.join("|"))
}

/// The name of the derived field that holds the total of the checklist at `index`.
pub fn format_total_name(index: usize) -> String {
    format!("total of checklist {}", index + 1)
}

/// An expression that is 1 if `test` routes the row to `side`, and 0 otherwise.
pub fn render_indicator(program: &ScoringProgram, test: &SplitTest, side: Side) -> String {
    if let Some((index, at_least)) = program.lower_points_test(test) {
        let operands = [
            render_field_ref(&format_total_name(index)),
            render_double(at_least.into()),
        ];
        let [if_yes, if_no] =
            [Side::Yes, Side::No].map(|taken| render_double(f64::from(taken == side)));
        return render_apply(
            "if",
            &[render_apply("greaterOrEqual", &operands), if_yes, if_no],
        );
    }
    let (input_index, check) = program.lower_test(test);
    let feature = program.inputs[input_index];
    let unit = test.get_unit(program.task);
    let value = render_field_ref(&match unit.is_temporal() {
        true => format_digits_name(feature),
        false => feature.name.clone(),
    });
    let trimmed = render_apply("trimBlanks", std::slice::from_ref(&value));
    let matches = |pattern: String| match_whole_text(&trimmed, &pattern);
    let [if_true, if_false] =
        [side != test.missing, side == test.missing].map(|flag| render_double(f64::from(flag)));
    let render_if = |condition: String, then: &String, otherwise: &String| {
        render_apply("if", &[condition, then.clone(), otherwise.clone()])
    };
    let compare = |function, threshold: f64| {
        let digits = || {
            unit.format_value(threshold)
                .replace(['-', ':'], "")
                .parse()
                .ok()
        };
        let threshold = unit
            .is_temporal()
            .then(digits)
            .flatten()
            .unwrap_or(threshold);
        let operands = [value.clone(), render_double(threshold)];
        render_if(render_apply(function, &operands), &if_true, &if_false)
    };
    let matches_missing_marker = || matches(build_alternation(&list_missing_markers(feature)));
    let when_present = match check {
        InputCheck::IsRecorded => match feature.kind {
            FeatureKind::Number { .. } => if_true.clone(),
            _ => render_if(matches_missing_marker(), &if_false, &if_true),
        },
        InputCheck::GreaterThan(threshold) => compare("greaterThan", threshold),
        InputCheck::LessOrEqual(threshold) => compare("lessOrEqual", threshold),
        InputCheck::InSet(categories) => {
            let (operand, values): (_, Vec<String>) = match is_case_sensitive(feature) {
                true => (
                    trimmed.clone(),
                    categories.into_iter().map(String::from).collect(),
                ),
                false => (
                    render_apply("lowercase", std::slice::from_ref(&trimmed)),
                    categories
                        .iter()
                        .flat_map(|c| list_category_spellings(feature, c))
                        .collect(),
                ),
            };
            if values.is_empty() {
                if_false.clone()
            } else {
                render_if(render_membership(&operand, &values), &if_true, &if_false)
            }
        }
        InputCheck::Mentions { phrases, expected } => {
            let has_phrase = matches(format!(".*(?:{}).*", build_alternation(&phrases)));
            render_if(
                matches_missing_marker(),
                &if_false,
                &if expected {
                    render_if(has_phrase, &if_true, &if_false)
                } else {
                    render_if(has_phrase, &if_false, &if_true)
                },
            )
        }
    };
    render_if(
        render_apply("isMissing", &[value]),
        &if_false,
        &when_present,
    )
}
