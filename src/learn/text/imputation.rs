//! Estimates the answers of the rows that a question was not put to.
//!
//! A classifier on the embeddings ranks those rows. Within each class, the number sent to the yes
//! side follows the answered rows of that class. Thresholding the classifier alone would give a
//! question the classifier's errors, and the splits below would then be fitted to those errors.

use std::collections::BTreeMap;

use super::ridge::RidgeFit;
use crate::{
    data::RowIndex,
    learn::{hyperparameters::MIN_UNSURE_PROBABILITY, stats::probs::compute_mean_and_std},
    llm::Embedding,
    task::ClassId,
    tree::AnswerClassifier,
    util::math::logistic,
};

/// The L2 penalties of the calibration: on each intercept, and on the slope's distance from 1.
const INTERCEPT_PENALTY: f64 = 0.1;
const SLOPE_PENALTY: f64 = 0.25;
const CALIBRATION_ITERATIONS: usize = 60;

pub struct EmbeddedRow<'a> {
    pub row: RowIndex,
    pub label: Option<ClassId>,
    pub embedding: &'a Embedding,
}

pub struct ImputedAnswers {
    pub classifier: AnswerClassifier,
    /// The unanswered rows, as `[no, yes]`.
    pub rows: [Vec<RowIndex>; 2],
    /// The least certain first.
    pub unsure_rows: Vec<RowIndex>,
}

/// A logistic fit of the answer to a standardised score, with an intercept for each stratum.
struct Calibration {
    slope: f64,
    intercepts: BTreeMap<Option<ClassId>, f64>,
}

impl Calibration {
    /// Each sample is (stratum, score, is yes). Uses coordinate-wise Newton steps of bounded size.
    fn fit(samples: &[(Option<ClassId>, f64, bool)]) -> Calibration {
        let mut fit = Calibration {
            slope: 1.0,
            intercepts: samples.iter().map(|sample| (sample.0, 0.0)).collect(),
        };
        let strata: Vec<_> = fit.intercepts.keys().copied().collect();
        let compute_step = |fit: &Calibration,
                            get_input: &dyn Fn(Option<ClassId>, f64) -> f64,
                            offset: f64,
                            penalty: f64| {
            let (mut gradient, mut curvature) = (-penalty * offset, penalty);
            for &(stratum, score, is_yes) in samples {
                let (p, input) = (
                    fit.predict_probability(stratum, score),
                    get_input(stratum, score),
                );
                gradient += input * (f64::from(is_yes) - p);
                curvature += input * input * p * (1.0 - p);
            }
            (gradient / curvature).clamp(-1.0, 1.0)
        };
        for _ in 0..CALIBRATION_ITERATIONS {
            for &stratum in &strata {
                let intercept = fit.intercepts[&stratum];
                let step = compute_step(
                    &fit,
                    &|other, _| f64::from(other == stratum),
                    intercept,
                    INTERCEPT_PENALTY,
                );
                fit.intercepts.insert(stratum, intercept + step);
            }
            let step = compute_step(&fit, &|_, score| score, fit.slope - 1.0, SLOPE_PENALTY);
            fit.slope = (fit.slope + step).max(0.0);
        }
        fit
    }

    fn predict_probability(&self, stratum: Option<ClassId>, score: f64) -> f64 {
        logistic(self.slope * score + self.intercepts.get(&stratum).unwrap_or(&0.0))
    }
}

/// `margins` holds the log-odds above the cut-off of each of `answered`, which must not be empty.
pub fn impute_answers(
    encoder_name: &str,
    answered: &[EmbeddedRow],
    margins: &[f64],
    unanswered: &[EmbeddedRow],
) -> ImputedAnswers {
    let margin_std = compute_mean_and_std(margins).1.max(1e-6);
    let targets: Vec<f64> = margins
        .iter()
        .map(|margin| (margin / margin_std).tanh())
        .collect();
    let embeddings: Vec<&Embedding> = answered.iter().map(|row| row.embedding).collect();
    let fit = RidgeFit::new(&embeddings, &targets);
    let threshold = fit.find_threshold(margins.iter().filter(|margin| **margin > 0.0).count());
    let score_std = compute_mean_and_std(&fit.held_out_predictions).1.max(1e-3);
    let mut samples: Vec<_> = (0..answered.len())
        .map(|index| {
            let score = (fit.held_out_predictions[index] - threshold) / score_std;
            (answered[index].label, score, margins[index] > 0.0)
        })
        .collect();
    let agreeing_samples = samples
        .iter()
        .filter(|(_, score, is_yes)| (*score > 0.0) == *is_yes);
    let round_to_stored = |value: f64| (value * 1e4).round() / 1e4;
    let classifier = AnswerClassifier {
        encoder: encoder_name.into(),
        weights: fit.weights.iter().copied().map(round_to_stored).collect(),
        bias: round_to_stored(fit.bias - threshold),
        asked_rows: answered.len() as u32,
        estimated_rows: unanswered.len() as u32,
        agreement: round_to_stored(agreeing_samples.count() as f64 / samples.len() as f64),
    };
    let labelled_calibration = Calibration::fit(&samples);
    samples.iter_mut().for_each(|sample| sample.0 = None);
    let unlabelled_calibration = Calibration::fit(&samples);

    let mut strata: BTreeMap<Option<ClassId>, Vec<(f64, RowIndex)>> = BTreeMap::new();
    for row in unanswered {
        let score = classifier.compute_score(row.embedding) / score_std;
        strata.entry(row.label).or_default().push((score, row.row));
    }
    let (mut rows, mut doubts): ([Vec<RowIndex>; 2], _) = (Default::default(), vec![]);
    for (label, mut scored_rows) in strata {
        let calibration = label.map_or(&unlabelled_calibration, |_| &labelled_calibration);
        scored_rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut expected_yes_count = 0.0;
        for &(score, row) in &scored_rows {
            let p = calibration.predict_probability(label, score);
            expected_yes_count += p;
            doubts.push((p.min(1.0 - p), row));
        }
        for (rank, (_, row)) in scored_rows.into_iter().enumerate() {
            rows[usize::from((rank as f64) < expected_yes_count.round())].push(row);
        }
    }
    rows.iter_mut().for_each(|rows| rows.sort_unstable());
    doubts.retain(|(doubt, _)| *doubt > MIN_UNSURE_PROBABILITY);
    doubts.sort_by(|a, b| b.0.total_cmp(&a.0));
    ImputedAnswers {
        classifier,
        rows,
        unsure_rows: doubts.into_iter().map(|(_, row)| row).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Imputes 1,000 rows from 100. A row's class is its parity.
    fn impute_rows(
        is_labelled: bool,
        mut embed_row: impl FnMut(RowIndex) -> [f32; 2],
        is_yes: fn(RowIndex) -> bool,
    ) -> ImputedAnswers {
        let embeddings: Vec<Embedding> = (0..1100).map(|row| embed_row(row)[..].into()).collect();
        let rows: Vec<EmbeddedRow> = (0..)
            .zip(&embeddings)
            .map(|(row, embedding)| EmbeddedRow {
                row,
                label: is_labelled.then_some(row as usize % 2),
                embedding,
            })
            .collect();
        let margins: Vec<f64> = (0..100)
            .map(|row| if is_yes(row) { 2.0 } else { -2.0 })
            .collect();
        impute_answers("test", &rows[..100], &margins, &rows[100..])
    }

    #[test]
    fn informative_embeddings_route_unlabelled_rows() {
        let embed_row = |row| if row % 5 == 0 { [1.0, 0.0] } else { [0.0, 1.0] };
        let imputed = impute_rows(false, embed_row, |row| row % 5 == 0);
        assert!(imputed.rows[0].iter().all(|row| row % 5 != 0));
        assert!(imputed.rows[1].len().abs_diff(200) <= 10);
        assert_eq!(
            (imputed.classifier.agreement, imputed.unsure_rows.len()),
            (1.0, 0)
        );
    }

    #[test]
    fn class_rates_follow_the_sample_if_embeddings_are_noise() {
        let mut rng = fastrand::Rng::with_seed(1);
        // The answer is yes for 90% of the odd rows and 10% of the even rows.
        let imputed = impute_rows(
            true,
            |_| [rng.f32(), rng.f32()],
            |row| (row % 2 == 1) != (row % 20 < 2),
        );
        let odd_count = imputed.rows[1].iter().filter(|row| *row % 2 == 1).count();
        let even_count = imputed.rows[1].len() - odd_count;
        assert!(
            odd_count.abs_diff(450) < 20 && even_count.abs_diff(50) < 20,
            "{odd_count} {even_count}"
        );
        assert!(imputed.classifier.agreement < 0.7);
    }
}
