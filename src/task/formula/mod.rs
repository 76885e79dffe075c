//! Arithmetic over columns, which defines a derived feature.

mod error;
pub(super) mod expression;
mod parser;
#[cfg(test)]
mod tests;

pub use error::FormulaError;
pub use expression::{Operator, Term};
pub use parser::quote_column_name;
use serde::{Deserialize, Serialize};

use expression::Expression;

/// A parsed formula. It is stored and displayed as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Formula {
    pub(super) text: String,
    pub(super) expression: Expression,
}

impl Formula {
    pub fn parse(text: &str) -> Result<Formula, FormulaError> {
        let text = text.trim();
        Ok(Formula {
            expression: parser::parse_expression(text)?,
            text: text.into(),
        })
    }

    /// Reduces the terms bottom-up and left to right, which is the order of evaluation.
    pub fn fold_terms<'a, T>(&'a self, mut reduce: impl FnMut(Term<'a, T>) -> T) -> T {
        self.expression.fold_terms(&mut reduce)
    }

    /// The distinct column names, in order of appearance.
    pub fn list_columns(&self) -> Vec<&str> {
        let mut names = vec![];
        self.fold_terms(|term| match term {
            Term::Column(name) if !names.contains(&name) => names.push(name),
            _ => {}
        });
        names
    }

    /// The value for each of `row_count` rows. It is NaN if an operand is NaN, a divisor is zero or
    /// the result overflows.
    pub fn evaluate_rows(
        &self,
        row_count: usize,
        get_column: impl Fn(&str) -> Vec<f64>,
    ) -> Vec<f64> {
        let mut values = self.fold_terms(|term: Term<Vec<f64>>| match term {
            Term::Number(value) => vec![value; row_count],
            Term::Column(name) => get_column(name),
            Term::Binary(operator, mut left, right) => {
                for (left, right) in left.iter_mut().zip(right) {
                    *left = operator.apply_to(*left, right);
                }
                left
            }
        });
        for value in &mut values {
            // Rows are hashed by their bits, so NaN and zero each have one representation.
            *value = if value.is_finite() {
                *value + 0.0
            } else {
                f64::NAN
            };
        }
        values
    }
}

impl std::fmt::Display for Formula {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Formula {
    type Error = FormulaError;

    fn try_from(text: String) -> Result<Formula, FormulaError> {
        Formula::parse(&text)
    }
}

impl From<Formula> for String {
    fn from(formula: Formula) -> String {
        formula.text
    }
}
