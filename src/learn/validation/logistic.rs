//! The logistic comparator: an L2-penalised regression, as scikit-learn's with `C=1`.

use super::design::{DesignMatrix, FeatureEncoder, TrainingRow, build_encoders};
use crate::{
    data::{RowIndex, Table},
    learn::stats::lbfgs::find_minimum,
    task::Task,
    tree::{DecisionPolicy, Prediction, Predictions, Probs},
};

pub struct LogisticRegression {
    encoders: Vec<FeatureEncoder>,
    class_count: usize,
    /// For each class that has a score in turn, one for each term.
    coefficients: Vec<f64>,
    /// Akaike's information criterion, on the penalised loss.
    pub aic: f64,
}

/// In a binary task the score of class 1 is fixed at zero.
fn count_scored_classes(class_count: usize) -> usize {
    if class_count == 2 { 1 } else { class_count }
}

/// Turns the classes' scores into their probabilities.
#[inline]
fn apply_softmax(probs: &mut [f64]) {
    let max_score = probs.iter().copied().fold(f64::MIN, f64::max);
    probs.iter_mut().for_each(|p| *p = (*p - max_score).exp());
    let total: f64 = probs.iter().sum();
    probs.iter_mut().for_each(|p| *p /= total);
}

impl LogisticRegression {
    /// `training` must not be empty.
    pub fn fit(
        task: &Task,
        table: &Table,
        feature_indices: &[usize],
        training: &[TrainingRow],
    ) -> LogisticRegression {
        let encoders = build_encoders(task, table, feature_indices, training);
        let design = DesignMatrix::new(&encoders, table, training);
        let (class_count, term_count, row_count) =
            (task.classes.len(), design.term_count, training.len());
        let scored_count = count_scored_classes(class_count);
        let evaluate_loss = |coefficients: &[f64]| {
            let mut gradient = coefficients.to_vec();
            gradient
                .iter_mut()
                .step_by(term_count)
                .for_each(|intercept| *intercept = 0.0);
            let mut loss = gradient
                .iter()
                .map(|value| value * value / 2.0)
                .sum::<f64>();
            // Class by class: first each row's score, and then its residual.
            let mut values = vec![0.0; scored_count * row_count];
            for (coefficients, scores) in coefficients
                .chunks(term_count)
                .zip(values.chunks_mut(row_count))
            {
                design.compute_scores(coefficients, scores);
            }
            let mut probs = vec![0.0; class_count];
            for (index, case) in training.iter().enumerate() {
                for (class, score) in probs.iter_mut().enumerate() {
                    *score = values
                        .get(class * row_count + index)
                        .copied()
                        .unwrap_or(0.0);
                }
                apply_softmax(&mut probs);
                loss -= case.weight * probs[case.label].ln();
                for (class, prob) in probs[..scored_count].iter().enumerate() {
                    values[class * row_count + index] =
                        case.weight * (prob - f64::from(class == case.label));
                }
            }
            for (gradient, residuals) in gradient
                .chunks_mut(term_count)
                .zip(values.chunks(row_count))
            {
                design.add_products(residuals, gradient);
            }
            (loss, gradient)
        };
        let (coefficients, loss) = find_minimum(term_count * scored_count, evaluate_loss);
        let fitted_count = coefficients.iter().filter(|value| **value != 0.0).count();
        LogisticRegression {
            encoders,
            class_count,
            coefficients,
            aic: 2.0 * (loss + fitted_count as f64),
        }
    }

    pub fn iter_feature_indices(&self) -> impl Iterator<Item = usize> {
        self.encoders.iter().map(|encoder| encoder.feature_index)
    }

    pub fn predict_probs(&self, table: &Table, row: RowIndex) -> Probs {
        let term_count = self.coefficients.len() / count_scored_classes(self.class_count);
        let mut probs = vec![0.0; self.class_count];
        for (score, coefficients) in probs.iter_mut().zip(self.coefficients.chunks(term_count)) {
            let terms = (self.encoders.iter()).map(|encoder| encoder.encode_cell(table, row));
            *score = coefficients[0]
                + terms
                    .map(|(term, value)| value * coefficients[term])
                    .sum::<f64>();
        }
        apply_softmax(&mut probs);
        probs
    }

    /// A target sensitivity is reached on `training`, which holds (weight, probabilities).
    pub fn predict_rows(
        &self,
        table: &Table,
        rows: &[RowIndex],
        policy: &DecisionPolicy,
        training: &[(f64, Probs)],
    ) -> Predictions {
        let probs: Vec<Probs> = rows
            .iter()
            .map(|&row| self.predict_probs(table, row))
            .collect();
        let training = training.iter().map(|(weight, probs)| (*weight, &probs[..]));
        let cases = probs.iter().map(|probs| (0.0, &probs[..])).chain(training);
        let decisions = policy.decide_classes(&cases.collect::<Vec<_>>());
        let predictions = probs
            .into_iter()
            .zip(decisions)
            .map(|(probs, decision)| Prediction {
                leaf: String::new(),
                probs,
                decision,
            });
        Predictions {
            distinct: predictions.collect(),
            index_by_row: (0..rows.len() as u32).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{data::Column, task::tests::make_clinic_task};

    #[test]
    fn probabilities_match_scikit_learn() {
        let table = Table {
            row_count: 6,
            columns: vec![Column::Number(vec![20.0, 30.0, 40.0, 50.0, 60.0, f64::NAN])],
        };
        let cases = (0..).zip([(1, 1.0), (1, 2.0), (0, 1.0), (1, 0.5), (0, 1.0), (0, 0.5)]);
        let training: Vec<_> = cases
            .map(|(row, (label, weight))| TrainingRow { row, label, weight })
            .collect();
        let model = LogisticRegression::fit(&make_clinic_task(), &table, &[0], &training);
        for (row, expected) in [(0, 0.1879), (4, 0.7275), (5, 0.5020)] {
            assert!((model.predict_probs(&table, row)[0] - expected).abs() < 1e-3);
        }
    }
}
