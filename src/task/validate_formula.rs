//! Checks a formula's column names and types against a task's features.

use super::{
    Feature, FeatureKind, FeatureRole, NumberUnit, format_suggestion,
    formula::{
        Formula, FormulaError,
        expression::{Expression, Operator},
    },
};

impl Formula {
    /// Each column must be a number, or a date in a difference of two dates. A formula whose `role`
    /// is `Used` must not read a protected column.
    pub fn validate_columns(
        &self,
        features: &[Feature],
        role: FeatureRole,
    ) -> Result<(), FormulaError> {
        if self.list_columns().is_empty() {
            return Err(FormulaError::new(
                &self.text,
                0,
                "the formula names no column; add one",
            ));
        }
        let checker = TypeChecker {
            text: &self.text,
            features,
            role,
        };
        checker.require_number(checker.infer_type(&self.expression)?)
    }
}

#[derive(Clone, Copy)]
enum ValueType {
    Number,
    /// With the byte offset of the date column.
    Date(usize),
}

struct TypeChecker<'a> {
    text: &'a str,
    features: &'a [Feature],
    role: FeatureRole,
}

impl TypeChecker<'_> {
    fn require_number(&self, value_type: ValueType) -> Result<(), FormulaError> {
        match value_type {
            ValueType::Number => Ok(()),
            ValueType::Date(offset) => Err(FormulaError::new(
                self.text,
                offset,
                "a date is valid only in a difference of two dates; write (later - earlier), which is in days",
            )),
        }
    }

    fn infer_type(&self, expression: &Expression) -> Result<ValueType, FormulaError> {
        match expression {
            Expression::Number(_) => {}
            Expression::Column { name, offset } => return self.get_column_type(name, *offset),
            Expression::Binary(operator, operands) => {
                let types = [
                    self.infer_type(&operands[0])?,
                    self.infer_type(&operands[1])?,
                ];
                if !matches!(
                    (operator, types),
                    (Operator::Subtract, [ValueType::Date(_), ValueType::Date(_)])
                ) {
                    types
                        .into_iter()
                        .try_for_each(|value_type| self.require_number(value_type))?;
                }
            }
        }
        Ok(ValueType::Number)
    }

    fn get_column_type(&self, name: &str, offset: usize) -> Result<ValueType, FormulaError> {
        let reject = |problem: String| Err(FormulaError::new(self.text, offset, problem));
        let Some(feature) = self.features.iter().find(|feature| feature.name == name) else {
            let columns = self
                .features
                .iter()
                .filter(|feature| feature.formula.is_none());
            let hint = format_suggestion(name, columns.map(|feature| feature.name.as_str()));
            return reject(format!("there is no feature column {name:?}; {hint}"));
        };
        match feature.kind {
            _ if feature.formula.is_some() => reject(format!(
                "{name:?} is itself derived; write its formula here, in parentheses"
            )),
            _ if feature.role == FeatureRole::Protected && self.role == FeatureRole::Used => {
                reject(format!(
                    "{name:?} is protected, so no split may depend on it; use another column"
                ))
            }
            FeatureKind::Number {
                unit: NumberUnit::Date,
                ..
            } => Ok(ValueType::Date(offset)),
            _ if feature.is_plain_number() => Ok(ValueType::Number),
            _ => reject(format!(
                "{name:?} is not a number or a date; use another column, or change its type"
            )),
        }
    }
}
