//! The query step that computes the derived features from the normalised columns.

use super::{
    plan::QueryStep,
    renderer::{SqlRenderer, format_double},
};
use crate::task::{Formula, Operator, Term};

/// The days from 1 March to the first of each month, January first. The leap day is then the last
/// day of a year.
const MONTH_OFFSETS: [u32; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];

/// A day number for the ISO `date`. The engines share no date function and no integer division, so
/// each division here is exact.
fn render_day_number(date: &str) -> String {
    let [year, month, day] =
        ["1, 4", "6, 2", "9, 2"].map(|range| format!("CAST(SUBSTR({date}, {range}) AS INTEGER)"));
    let year = format!("({year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END)");
    let [by_4, by_100, by_400] =
        [4, 100, 400].map(|period| format!("({year} - {year} % {period}) / {period}"));
    let month_arms = (1..)
        .zip(MONTH_OFFSETS)
        .map(|(month, offset)| format!(" WHEN {month} THEN {offset}"));
    let month_arms: String = month_arms.collect();
    format!(
        "365 * {year}\n    + {by_4}\n    - {by_100}\n    + {by_400}\n    + CASE {month}{month_arms} END\n    + {day}"
    )
}

impl SqlRenderer<'_> {
    /// Selects every input, whether read or derived. `None` if none is derived.
    pub(super) fn build_formula_step(&self) -> Option<QueryStep> {
        let inputs = &self.program.inputs;
        let columns = (inputs.iter().zip(&self.aliases.inputs)).map(|(feature, alias)| {
            match &feature.formula {
                Some(formula) => format!("{} AS {alias}", self.render_formula(formula)),
                None => alias.clone(),
            }
        });
        let has_formula = inputs.iter().any(|feature| feature.formula.is_some());
        has_formula.then(|| QueryStep {
            name: "derived",
            comment: "Compute the derived features. A date counts as a number of days.",
            columns: columns.collect(),
        })
    }

    fn render_formula(&self, formula: &Formula) -> String {
        // PostgreSQL reads every literal as a decimal, and SQLite divides integers as integers.
        let cast = |value: String| format!("CAST({value} AS {})", self.get_type_names().1);
        formula.fold_terms(|term| match term {
            Term::Number(value) => cast(format_double(value)),
            Term::Column(name) => {
                let index = self.program.get_input_index(name);
                cast(match self.program.inputs[index].is_plain_number() {
                    true => self.aliases.inputs[index].clone(),
                    false => render_day_number(&self.aliases.inputs[index]),
                })
            }
            Term::Binary(Operator::Divide, left, right) => format!("({left} / NULLIF({right}, 0))"),
            Term::Binary(operator, left, right) => {
                format!("({left} {} {right})", operator.get_symbol())
            }
        })
    }
}
