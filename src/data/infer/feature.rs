//! Infers one feature's kind and role from its column's working rows.

use super::{
    ambiguity::{MAX_EXAMINED_CELLS, check_choice_lists, check_value_scales},
    conventions::{CellConventions, find_symbol, guess_numeric_type},
    identifier::{compute_distinct_ratio, is_identifier},
    numeric_parser::NumericParser,
    ordinal,
    profile::TrainingRows,
    value_labels::CodedValues,
};
use crate::{
    data::{
        ParseError,
        normalize::{CategoryLookup, normalize_text},
        notation::{is_zero_padded, parse_finite_float},
    },
    task::{
        Feature, FeatureKind, FeatureRole, FeatureSpec, FeatureType, MAX_CATEGORIES, Notation,
        NumberUnit, format_suggestion,
    },
};

pub fn infer_feature(
    training_rows: TrainingRows,
    name: &str,
    spec: &FeatureSpec,
    is_group_column: bool,
) -> Result<Feature, ParseError> {
    let sample = training_rows.sample_cells();
    let coded_values = CodedValues::from_rows(training_rows, spec);
    let metadata = training_rows.get_metadata();
    let mut spec = spec.clone();
    if spec.description.is_empty() {
        spec.description.clone_from(&metadata.label);
    }
    spec.missing.extend(coded_values.iter_missing_labels());
    let spec = &spec;
    let role = match () {
        _ if sample.is_empty() => FeatureRole::Ignored,
        _ if spec.get_declared_type().is_none()
            && (is_group_column || is_identifier(training_rows, name, &sample)) =>
        {
            FeatureRole::Identifier
        }
        _ => FeatureRole::Used,
    };
    let mut feature = spec.to_feature(name, FeatureKind::Text, role);
    // A label says nothing about how the numbers are written.
    let mut number_sample = sample.clone();
    number_sample.retain(|cell| !metadata.has_value_labels || parse_finite_float(cell).is_some());
    let kind = match spec.get_declared_type() {
        Some(FeatureType::Text) => Ok(FeatureKind::Text),
        Some(FeatureType::Category) => merge_declared_categories(training_rows, name, spec),
        None if coded_values.is_categorical() || !metadata.category_order.is_empty() => {
            Ok(merge_declared_categories(training_rows, name, spec).unwrap_or(FeatureKind::Text))
        }
        None if let Err(error) = coded_values.check_sentinels(name) => Err(error),
        _ => match infer_numeric_kind(training_rows, &number_sample, spec, &mut feature) {
            Ok(None) => Ok(infer_string_kind(
                training_rows,
                &sample,
                spec,
                &mut feature,
            )),
            result => result.map(|kind| kind.unwrap_or(FeatureKind::Text)),
        },
    };
    // An error in an unused column does not reject the file.
    feature.kind = if feature.role == FeatureRole::Used {
        kind?
    } else {
        kind.unwrap_or(FeatureKind::Text)
    };
    coded_values.apply_order(&mut feature.kind, training_rows, spec);
    Ok(feature)
}

fn compute_mean_word_count(sample: &[&str]) -> f64 {
    // Scripts without word spacing average about two characters per word.
    let count_words = |cell: &&str| {
        cell.split_whitespace().count()
            + cell
                .chars()
                .filter(|c| ('\u{3040}'..'\u{a000}').contains(c))
                .count()
                / 2
    };
    sample.iter().map(count_words).sum::<usize>() as f64 / sample.len() as f64
}

/// Whether the cells are repeated codes of one width, some with a leading zero, such as 0110.
fn is_padded_code(sample: &[&str]) -> bool {
    let is_code = |cell: &&str| {
        cell.len() == sample[0].len() && cell.bytes().all(|byte| byte.is_ascii_digit())
    };
    sample.iter().any(|cell| is_zero_padded(cell))
        && sample.iter().all(is_code)
        && compute_distinct_ratio(sample) <= 0.25
}

/// Returns `None` if the column is neither numeric nor a date column.
fn infer_numeric_kind(
    training_rows: TrainingRows,
    sample: &[&str],
    spec: &FeatureSpec,
    feature: &mut Feature,
) -> Result<Option<FeatureKind>, ParseError> {
    let declared_type = spec.get_declared_type();
    if declared_type.is_none() && is_padded_code(sample) {
        return Ok(None);
    }
    let kind = declared_type.unwrap_or_else(|| guess_numeric_type(sample));
    let is_date = kind == FeatureType::Date;
    let mut numeric_feature = feature.clone();
    if kind == FeatureType::Number {
        numeric_feature.symbol = find_symbol(sample, declared_type.is_some());
    }
    let source = (
        &training_rows.raw_table.batches[..],
        training_rows.column_index,
        training_rows.raw_table.number_style,
    );
    let parser = NumericParser::new(source, is_date, spec.written, &spec.missing)
        .with_conventions(CellConventions::from_sample(sample, &numeric_feature, kind));
    let profile = training_rows.profile_numbers(&parser);
    // Many invalid cells indicate codes (1, 2, 3+) or references (113803, A/5 21171), not typos in
    // a numeric column.
    let has_few_invalid = profile.invalid_count <= 1.max(profile.valid_count / 50)
        || (profile.is_high_cardinality && profile.distinct_invalid_count <= 5);

    if declared_type.is_none()
        && !numeric_feature.has_unit_symbol()
        && !(profile.valid_count > profile.invalid_count && has_few_invalid)
    {
        return Ok(None);
    }
    if let Some((row, cell, parsed)) = profile.first_error {
        return Err(parser.build_error(row, &feature.name, cell, parsed));
    }
    *feature = numeric_feature;
    if kind == FeatureType::Number {
        let cells: Vec<_> = training_rows
            .iter_cells()
            .take(MAX_EXAMINED_CELLS)
            .collect();
        check_value_scales(&cells, feature)?;
        if declared_type.is_none() && spec.written.is_none() {
            check_choice_lists(&cells, &feature.name)?;
        }
    }
    if is_date {
        feature.written = parser
            .notation
            .filter(|n| matches!(n, Notation::DayFirst | Notation::MonthFirst));
    }
    Ok(Some(FeatureKind::Number {
        range: spec.range.unwrap_or(if profile.valid_count > 0 {
            profile.range
        } else {
            (0.0, 0.0)
        }),
        unit: match () {
            _ if is_date => NumberUnit::Date,
            _ if kind == FeatureType::Time => NumberUnit::Time,
            _ if profile.all_integers => NumberUnit::Whole,
            _ => NumberUnit::Decimal,
        },
    }))
}

fn infer_string_kind(
    training_rows: TrainingRows,
    sample: &[&str],
    spec: &FeatureSpec,
    feature: &mut Feature,
) -> FeatureKind {
    let (distinct, mean_word_count) = (
        compute_distinct_ratio(sample),
        compute_mean_word_count(sample),
    );
    let mut profile = training_rows.profile_categories(&spec.missing, MAX_CATEGORIES);
    if let Some(categories) = &mut profile.categories
        && !spec.missing.iter().any(|marker| marker == "NA")
        && training_rows.find_na_code(categories).is_some()
    {
        categories.push("NA".into());
        categories.sort_unstable();
    }
    let is_high_cardinality = profile
        .categories
        .as_ref()
        .is_none_or(|values| values.len() > 30);
    let is_free_text = (mean_word_count >= 4.0 && (is_high_cardinality || distinct > 0.5))
        || (mean_word_count >= 2.5 && is_high_cardinality && distinct > 0.5);
    let is_unique = !is_free_text && profile.cell_count >= 20 && distinct > 0.9;
    if is_unique
        && spec.ignore.is_none()
        && feature.role == FeatureRole::Used
        && training_rows.raw_table.get_headers().len() > 2
    {
        feature.role = FeatureRole::Identifier;
    }
    match profile.categories {
        Some(values)
            if !is_free_text
                && !is_unique
                && !values.is_empty()
                && feature.role != FeatureRole::Identifier =>
        {
            build_category_kind(values, spec)
        }
        _ => FeatureKind::Text,
    }
}

fn build_category_kind(mut categories: Vec<String>, spec: &FeatureSpec) -> FeatureKind {
    let is_ordinal = ordinal::sort_categories(&mut categories);
    FeatureKind::Category {
        categories,
        ordered: spec.ordered.unwrap_or(is_ordinal),
    }
}

/// The declared categories, followed by any other values in the column. An undeclared value of an
/// ordered feature is an error.
fn merge_declared_categories(
    training_rows: TrainingRows,
    name: &str,
    spec: &FeatureSpec,
) -> Result<FeatureKind, ParseError> {
    let observed = training_rows
        .profile_categories(&spec.missing, MAX_CATEGORIES)
        .categories;
    let mut observed = observed.ok_or_else(|| ParseError::TooManyCategories(name.into()))?;
    if spec.categories.is_empty() {
        return Ok(build_category_kind(observed, spec));
    }
    let declared = || spec.categories.iter().map(String::as_str);
    let lookup = CategoryLookup::new(declared());
    observed.retain(|category| lookup.get_index(category).is_none());
    let ordered = spec.ordered == Some(true);
    if let Some(undeclared) = observed.first().filter(|_| ordered) {
        let row = training_rows
            .iter_cells()
            .find(|(_, cell)| normalize_text(cell) == normalize_text(undeclared))
            .map_or(0, |(row, _)| row);
        let problem = format!(
            "is not one of the ordered categories; {}",
            format_suggestion(undeclared, declared())
        );
        return Err(ParseError::from_cell(row, name, undeclared, problem));
    }
    Ok(FeatureKind::Category {
        categories: [spec.categories.clone(), observed].concat(),
        ordered,
    })
}
