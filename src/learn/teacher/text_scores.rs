//! Adds the text model's recorded class scores to the teacher model.
//!
//! The scores are part of the state, so the teacher model is the same with or without the encoder.

use std::collections::HashMap;

use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::is_vetoed_at_root,
        hyperparameters::{TEXT_SCORE_SCALE, TEXT_SCORE_SCALE_STD},
        stats::probs::ClassMatrix,
    },
    task::{ClassId, FeatureKind},
    tree::{TreeState, argmax},
};

type RowScores = HashMap<RowIndex, Option<f64>>;

/// The number of scales that are tried, in steps of a quarter of `TEXT_SCORE_SCALE` from zero.
const SCALE_COUNT: u32 = 17;

/// Takes the place of a question in the key of the recorded scores of `class`.
pub fn format_class_score_key(class: ClassId) -> String {
    serde_json::json!(["class", class]).to_string()
}

/// The scores of each class, for each text feature in use that has them.
fn list_text_scores(state: &TreeState) -> Vec<Vec<&RowScores>> {
    let task = state.get_task();
    let features = task.iter_used_features().filter(|(_, feature)| {
        feature.kind == FeatureKind::Text && !is_vetoed_at_root(state, &feature.name)
    });
    let get_scores = |name: &String| {
        let keys =
            (0..task.classes.len()).map(|class| (name.clone(), format_class_score_key(class)));
        keys.map(|key| state.get_answers().get(&key)).collect()
    };
    features
        .filter_map(|(_, feature)| get_scores(&feature.name))
        .collect()
}

/// A hash of the recorded scores that is independent of their order.
pub fn hash_text_scores(state: &TreeState) -> u64 {
    let mut hash = 0_u64;
    for (index, scores) in (0_u64..).zip(list_text_scores(state).concat()) {
        for (row, score) in scores {
            let seed = score.unwrap_or(0.0).to_bits() ^ u64::from(*row) ^ (index << 32);
            hash = hash.wrapping_add(fastrand::Rng::with_seed(seed).u64(..));
        }
    }
    hash
}

/// Shifts the log-odds of each of `rows` in `probs` by its scores, at the scale that best fits the
/// labels. The score of a labelled row is out of sample, so a text without signal gets a scale near
/// zero. `None` if no scores are recorded.
pub fn add_text_scores(
    state: &TreeState,
    probs: &ClassMatrix,
    rows: &[RowIndex],
    get_label: impl Fn(RowIndex) -> Option<ClassId>,
) -> Option<ClassMatrix> {
    let mut shifted_probs = None;
    for class_scores in list_text_scores(state) {
        let probs = shifted_probs.as_ref().unwrap_or(probs);
        let mut scores = ClassMatrix::zeros(rows.len(), class_scores.len());
        for (row, scores) in rows.iter().zip(scores.iter_rows_mut()) {
            for (score, recorded) in scores.iter_mut().zip(&class_scores) {
                *score = recorded
                    .get(row)
                    .copied()
                    .flatten()
                    .unwrap_or(0.0)
                    .clamp(-2.0, 2.0);
            }
        }
        let mean = probs.compute_mean_probs();
        let shift_probs = |scale: f64| {
            let factors = scores.clone().map(|score| (scale * score).exp());
            let mut probs = probs.clone();
            probs.scale_odds(|index| factors.get_row(index));
            probs.match_mean(&mean);
            probs
        };
        let compute_log_posterior = |scale: f64| {
            let probs = shift_probs(scale);
            let cases = rows.iter().zip(probs.iter_rows());
            let log_likelihoods =
                cases.filter_map(|(&row, probs)| Some(probs[get_label(row)?].max(1e-9).ln()));
            log_likelihoods.sum::<f64>()
                - ((scale - TEXT_SCORE_SCALE) / TEXT_SCORE_SCALE_STD).powi(2) / 2.0
        };
        let step = TEXT_SCORE_SCALE / 4.0;
        let scales = (0..SCALE_COUNT).map(|index| step * f64::from(index));
        shifted_probs = Some(shift_probs(
            step * argmax(scales.map(compute_log_posterior)) as f64,
        ));
    }
    shifted_probs
}
