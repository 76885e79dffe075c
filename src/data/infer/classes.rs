//! Infers the class labels from the target column, with the positive class first.

use super::{ordinal, profile::TrainingRows};
use crate::{
    data::{
        ColumnReading, ParseError, ReadingSetting,
        normalize::{is_dot_code, normalize_text},
        notation::parse_finite_float,
    },
    task::MAX_CLASSES,
};

const POSITIVE_LABELS: [&str; 8] = ["yes", "y", "true", "t", "positive", "pos", "present", "+"];
const NEGATIVE_LABELS: [&str; 14] = [
    "no", "not", "non", "n", "false", "f", "negative", "neg", "absent", "none", "normal",
    "healthy", "benign", "without",
];

/// Whether `label` is a number or a common binary value, and so could also occur in a non-target
/// column.
pub fn is_generic_label(label: &str) -> bool {
    let label = normalize_text(label);
    parse_finite_float(&label).is_some()
        || POSITIVE_LABELS
            .iter()
            .chain(&NEGATIVE_LABELS)
            .any(|word| *word == label)
}

pub fn infer_classes(training_rows: TrainingRows, target: &str) -> Result<Vec<String>, ParseError> {
    let distinct = training_rows
        .profile_categories(&[], MAX_CLASSES)
        .categories;
    let mut labels = distinct.ok_or_else(|| ParseError::TooManyClasses(target.into()))?;
    labels.retain(|label| !is_dot_code(label));
    if let Some(row) = training_rows.find_na_code(&labels) {
        let with_na = [labels.clone(), vec!["NA".into()]].concat();
        let readings = [
            ColumnReading::new("a class", ReadingSetting::Classes(with_na)),
            ColumnReading::new("a missing label", ReadingSetting::Classes(labels)),
        ];
        return Err(ParseError::from_readings(row, target, "NA", readings));
    }
    let too_few_classes = |distinct: String| {
        Err(ParseError::TooFewClasses {
            column: target.into(),
            found: distinct,
        })
    };
    match &labels[..] {
        [] => return too_few_classes("no labels".into()),
        [only] => return too_few_classes(format!("only one class, {only:?},")),
        [first, second] if is_positive_class(second, first, training_rows) => labels.reverse(),
        [_, _] => {}
        _ => drop(ordinal::sort_categories(&mut labels)),
    }
    Ok(labels)
}

/// Whether `a` rather than `b` is the positive class: the higher number, else the more positive
/// word, else the rarer label.
fn is_positive_class(a: &str, b: &str, training_rows: TrainingRows) -> bool {
    let polarity = |label: &str| {
        let label = normalize_text(label);
        let first_word = label.split([' ', '-', '_']).next().unwrap_or_default();
        i32::from(POSITIVE_LABELS.contains(&first_word))
            - i32::from(NEGATIVE_LABELS.contains(&first_word))
    };
    let count_rows = |label: &str| {
        training_rows
            .iter_cells()
            .filter(|(_, cell)| cell.eq_ignore_ascii_case(label))
            .count()
    };
    match (parse_finite_float(a), parse_finite_float(b)) {
        (Some(a), Some(b)) => a > b,
        _ if polarity(a) != polarity(b) => polarity(a) > polarity(b),
        _ => count_rows(a) < count_rows(b),
    }
}
