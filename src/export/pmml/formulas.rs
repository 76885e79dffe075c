//! The `DerivedField`s that compute each derived feature under its own name, and that make numbers
//! of dates and times.

use super::expression::{
    ISO_DATE_PATTERN, reduce_with_function, render_apply, render_derived_field, render_double,
    render_field_ref, render_iso_date_check, render_string,
};
use crate::{
    export::program::ScoringProgram,
    task::{Feature, FeatureType, Formula, Operator, Term},
};

/// A missing value becomes "?", because JPMML's string functions reject it.
fn render_trimmed_text(column: &str) -> String {
    let value = [render_field_ref(column)];
    let branches = [
        render_apply("isMissing", &value),
        render_string("?"),
        render_apply("trimBlanks", &value),
    ];
    render_apply("if", &branches)
}

/// The name of the field that holds a date as 20240131, or a time as 1730.
pub(super) fn format_digits_name(feature: &Feature) -> String {
    format!("digits of {}", feature.name)
}

/// Engines differ in their support for dates, and JPMML does not order strings, so dates and times
/// are compared as numbers. A cell in another form is missing.
pub(super) fn render_digits_fields(program: &ScoringProgram) -> String {
    let render_field = |feature: &Feature| {
        let (pattern, groups) = match FeatureType::from_kind(&feature.kind) {
            FeatureType::Date => (ISO_DATE_PATTERN, "$1$2$3"),
            FeatureType::Time => ("(?s)\\A(\\d?\\d):(\\d\\d).*", "$1$2"),
            _ => return None,
        };
        let text = render_trimmed_text(&feature.name);
        let is_valid = render_apply("matches", &[text.clone(), render_string(pattern)]);
        let digits = render_apply(
            "replace",
            &[text, render_string(pattern), render_string(groups)],
        );
        Some(render_derived_field(
            &format_digits_name(feature),
            &render_apply("if", &[is_valid, digits]),
        ))
    };
    program.iter_columns().filter_map(render_field).collect()
}

pub(super) fn render_formula_fields(program: &ScoringProgram) -> String {
    let inputs = program.inputs.iter();
    inputs
        .filter_map(|feature| {
            Some(render_feature_fields(
                program,
                feature,
                feature.formula.as_ref()?,
            ))
        })
        .collect()
}

/// The fields for intermediate values, because an expression can neither cast nor reuse one.
struct TermFields<'a> {
    feature_name: &'a str,
    fields: Vec<String>,
}

impl TermFields<'_> {
    /// Returns a reference to a new field, which holds `expression` as a double.
    fn define_field(&mut self, expression: &str) -> String {
        let name = format!("term {} of {}", self.fields.len() + 1, self.feature_name);
        self.fields.push(render_derived_field(&name, expression));
        render_field_ref(&name)
    }

    /// A day number for the ISO date in `column`, by arithmetic, because date support differs
    /// between engines. Years start in March, so that a leap day is the last of its year.
    fn render_day_number(&mut self, column: &str) -> String {
        let text = render_trimmed_text(column);
        let [year, month, day] = ["$1", "$2", "$3"].map(|group| {
            let digits = render_apply(
                "replace",
                &[
                    text.clone(),
                    render_string(ISO_DATE_PATTERN),
                    render_string(group),
                ],
            );
            // JPMML's `floor` rejects a missing value, so one is applied only to the result.
            let branches = [render_iso_date_check(&text), digits, render_string("1")];
            self.define_field(&render_apply("if", &branches))
        });
        let apply = |operator, left: &str, right: f64| {
            render_apply(operator, &[left.into(), render_double(right)])
        };
        let divide_floor = |left: &str, right| render_apply("floor", &[apply("/", left, right)]);
        let month_count = self.define_field(&render_apply(
            "+",
            &[apply("*", &year, 12.0), apply("-", &month, 3.0)],
        ));
        let year = self.define_field(&divide_floor(&month_count, 12.0));
        let month = render_apply("-", &[month_count, apply("*", &year, 12.0)]);
        let terms = [
            apply("*", &year, 365.0),
            divide_floor(&year, 4.0),
            apply("*", &divide_floor(&year, 100.0), -1.0),
            divide_floor(&year, 400.0),
            // From March, each five months have 153 days.
            divide_floor(&apply("+", &apply("*", &month, 153.0), 2.0), 5.0),
            day,
        ];
        let day_number = reduce_with_function("+", terms).unwrap_or_default();
        render_apply("if", &[render_iso_date_check(&text), day_number])
    }
}

fn render_feature_fields(program: &ScoringProgram, feature: &Feature, formula: &Formula) -> String {
    let mut terms = TermFields {
        feature_name: &feature.name,
        fields: vec![],
    };
    let expression = formula.fold_terms(|term: Term<String>| match term {
        Term::Number(value) => render_double(value),
        Term::Column(name) => match program.inputs[program.get_input_index(name)].is_plain_number()
        {
            true => render_field_ref(name),
            false => terms.render_day_number(name),
        },
        Term::Binary(Operator::Divide, left, right) => {
            // An `if` with no third argument is missing when its condition is false.
            let divisor = terms.define_field(&right);
            let is_nonzero = render_apply("notEqual", &[divisor.clone(), render_double(0.0)]);
            let is_known = render_apply("isNotMissing", std::slice::from_ref(&divisor));
            let nonzero = render_apply("if", &[is_nonzero, divisor]);
            render_apply("/", &[left, render_apply("if", &[is_known, nonzero])])
        }
        Term::Binary(operator, left, right) => render_apply(operator.get_symbol(), &[left, right]),
    });
    terms.fields.concat() + &render_derived_field(&feature.name, &expression)
}
