//! Encodes features as the terms of a regression. Term 0 is the intercept.
//!
//! Numbers are standardised, categories are one-hot, and each feature has an indicator for a missing
//! value.

use crate::{
    data::{Column, RowIndex, Table},
    learn::stats::{
        probs::{ClassMatrix, compute_mean_and_std, to_probs},
        sums::sum_pairs,
    },
    task::{ClassId, FeatureKind, Task},
    util::simd::run_vectorized,
};

#[derive(Clone, Copy)]
pub struct TrainingRow {
    pub row: RowIndex,
    pub label: ClassId,
    pub weight: f64,
}

/// Maps a feature's cell to one term of the regression.
pub struct FeatureEncoder {
    pub feature_index: usize,
    first_term: usize,
    /// The term of a missing value, which is the feature's last.
    missing_term: usize,
    mean: f64,
    std: f64,
}

impl FeatureEncoder {
    /// The term's index and value.
    #[inline]
    pub fn encode_cell(&self, table: &Table, row: RowIndex) -> (usize, f64) {
        match &table.columns[self.feature_index] {
            Column::Number(values) => match (values[row as usize] - self.mean) / self.std {
                value if value.is_finite() => (self.first_term, value),
                _ => (self.missing_term, 1.0),
            },
            Column::Category(codes) => {
                let term = self.first_term + codes[row as usize] as usize;
                (term.min(self.missing_term), 1.0)
            }
            Column::Text(_) => (self.missing_term, 1.0),
        }
    }
}

pub fn build_encoders(
    task: &Task,
    table: &Table,
    feature_indices: &[usize],
    training: &[TrainingRow],
) -> Vec<FeatureEncoder> {
    let mut next_term = 1;
    let build_encoder = |&feature_index: &usize| {
        let (mut mean, mut std) = (0.0, 0.0);
        if let Column::Number(values) = &table.columns[feature_index] {
            let known_values = training.iter().map(|case| values[case.row as usize]);
            let known_values: Vec<f64> = known_values.filter(|value| value.is_finite()).collect();
            (mean, std) = compute_mean_and_std(&known_values);
        }
        let first_term = next_term;
        next_term += 1 + match &task.features[feature_index].kind {
            FeatureKind::Category { categories, .. } => categories.len(),
            _ => 1,
        };
        FeatureEncoder {
            feature_index,
            first_term,
            missing_term: next_term - 1,
            mean,
            std: if std > 0.0 { std } else { 1.0 },
        }
    };
    feature_indices.iter().map(build_encoder).collect()
}

/// The terms of the training rows.
pub struct DesignMatrix {
    pub term_count: usize,
    /// For each number, its term and its value in each row. Single precision halves the memory traffic.
    dense_columns: Vec<(usize, Vec<f32>)>,
    /// The term and the row index of each indicator that is 1.
    indicators: Vec<(u32, u32)>,
}

impl DesignMatrix {
    pub fn new(
        encoders: &[FeatureEncoder],
        table: &Table,
        training: &[TrainingRow],
    ) -> DesignMatrix {
        let (mut dense_columns, mut indicators) = (vec![(0, vec![1.0; training.len()])], vec![]);
        for encoder in encoders {
            let is_number = matches!(table.columns[encoder.feature_index], Column::Number(_));
            let mut values = vec![0.0; if is_number { training.len() } else { 0 }];
            for (index, case) in training.iter().enumerate() {
                match encoder.encode_cell(table, case.row) {
                    (term, value) if is_number && term == encoder.first_term => {
                        values[index] = value as f32
                    }
                    (term, _) => indicators.push((term as u32, index as u32)),
                }
            }
            dense_columns.extend(is_number.then_some((encoder.first_term, values)));
        }
        DesignMatrix {
            term_count: encoders.last().map_or(1, |last| last.missing_term + 1),
            dense_columns,
            indicators,
        }
    }

    /// Writes each row's sum of terms, weighted by `coefficients`, to `scores`.
    pub fn compute_scores(&self, coefficients: &[f64], scores: &mut [f64]) {
        scores.fill(0.0);
        run_vectorized(
            #[inline(always)]
            || {
                for (term, values) in &self.dense_columns {
                    let coefficient = coefficients[*term];
                    for (score, &value) in scores.iter_mut().zip(values) {
                        *score += coefficient * f64::from(value);
                    }
                }
            },
        );
        for &(term, index) in &self.indicators {
            scores[index as usize] += coefficients[term as usize];
        }
    }

    /// Adds each term's inner product with `residuals` to `products`.
    pub fn add_products(&self, residuals: &[f64], products: &mut [f64]) {
        run_vectorized(
            #[inline(always)]
            || {
                for (term, values) in &self.dense_columns {
                    products[*term] += sum_pairs(values, residuals, |value, residual| {
                        f64::from(value) * residual
                    });
                }
            },
        );
        for &(term, index) in &self.indicators {
            products[term as usize] += residuals[index as usize];
        }
    }
}

/// A quick stand-in for the fall in AIC from regressing the label on one feature: the score
/// statistic, less twice its degrees of freedom.
pub fn compute_association(
    encoder: &FeatureEncoder,
    table: &Table,
    training: &[TrainingRow],
    class_count: usize,
) -> f64 {
    let term_count = encoder.missing_term + 1 - encoder.first_term;
    let (mut sums, mut squares) = (
        ClassMatrix::zeros(term_count, class_count),
        vec![0.0; term_count],
    );
    let mut class_weights = vec![0.0; class_count];
    for case in training {
        let (term, value) = encoder.encode_cell(table, case.row);
        sums.get_row_mut(term - encoder.first_term)[case.label] += case.weight * value;
        squares[term - encoder.first_term] += case.weight * value * value;
        class_weights[case.label] += case.weight;
    }
    let rates = to_probs(class_weights);
    let terms = sums
        .iter_rows()
        .zip(squares)
        .filter(|(_, square)| *square > 0.0);
    let statistics = terms.map(|(sums, square)| {
        let total: f64 = sums.iter().sum();
        let classes = sums.iter().zip(&rates).filter(|(_, rate)| **rate > 0.0);
        classes
            .map(|(sum, rate)| (sum - rate * total).powi(2) / (rate * square))
            .sum::<f64>()
            - 2.0 * (class_count - 1) as f64
    });
    statistics.sum()
}
