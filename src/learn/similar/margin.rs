//! The cases of a node that a `similar` test is fitted to, and the fit of its margin.

use crate::{
    data::RowIndex,
    learn::{
        branch::node_rows::Branch,
        hyperparameters::{
            MAX_SIMILAR_CASES, SIMILAR_LABEL_WEIGHT, SIMILAR_MARGIN_BANDWIDTH,
            ZERO_MARGIN_GAIN_SHARE,
        },
        stats::probs::compute_mean_and_std,
        text::cases::shuffle_rows,
        text_model::corpus::EmbeddedCorpus,
    },
    llm::Embedding,
    tree::argmax,
    util::math::logistic,
};

const MARGIN_CANDIDATE_COUNT: usize = 64;

pub struct TextCase {
    pub row: RowIndex,
    pub embedding: Embedding,
    /// The teacher model's probabilities blended with the row's label, less their mean in the node.
    pub targets: Vec<f64>,
}

/// A sample of the rows of `branch` that have a text, by ascending row.
pub fn collect_text_cases(branch: &Branch, corpus: &EmbeddedCorpus) -> Vec<TextCase> {
    let (data, teacher) = (&branch.data, branch.teacher);
    let mut rows = shuffle_rows(data.sampled_rows.iter().copied(), 0);
    rows.sort_by_key(|&row| teacher.get_label(row).is_none());
    let build_case = |row: RowIndex| {
        let mut targets = data
            .fitted_probs
            .get_row(data.sampled_rows.binary_search(&row).ok()?)
            .to_vec();
        if let Some(class) = teacher.get_label(row) {
            targets
                .iter_mut()
                .for_each(|target| *target *= 1.0 - SIMILAR_LABEL_WEIGHT);
            targets[class] += SIMILAR_LABEL_WEIGHT;
        }
        Some(TextCase {
            row,
            embedding: corpus.get_embedding(row)?.clone(),
            targets,
        })
    };
    let mut cases: Vec<TextCase> = rows
        .into_iter()
        .filter_map(build_case)
        .take(MAX_SIMILAR_CASES)
        .collect();
    cases.sort_by_key(|case| case.row);
    for class in 0..data.fitted_probs.class_count {
        let mean = cases.iter().map(|case| case.targets[class]).sum::<f64>() / cases.len() as f64;
        cases
            .iter_mut()
            .for_each(|case| case.targets[class] -= mean);
    }
    cases
}

/// The margin, to three decimals, with the best Gini gain under a soft split. It is zero if that is
/// about as good. `scores` has one for each of `cases`.
pub fn fit_margin(cases: &[TextCase], scores: &[Option<f64>]) -> f64 {
    let mut sorted: Vec<f64> = scores.iter().flatten().copied().collect();
    if sorted.is_empty() {
        return 0.0;
    }
    sorted.sort_by(f64::total_cmp);
    let bandwidth = (SIMILAR_MARGIN_BANDWIDTH * compute_mean_and_std(&sorted).1).max(1e-6);
    let compute_gain = |margin: f64| {
        let (mut yes_size, mut sums) = (0.0, vec![0.0; cases[0].targets.len()]);
        for (case, score) in cases.iter().zip(scores) {
            let weight = score.map_or(0.0, |score| logistic((score - margin) / bandwidth));
            yes_size += weight;
            sums.iter_mut()
                .zip(&case.targets)
                .for_each(|(sum, target)| *sum += weight * target);
        }
        sums.iter().map(|sum| sum * sum).sum::<f64>()
            / (yes_size * (cases.len() as f64 - yes_size)).max(1.0)
    };
    let (low, high) = (sorted[0], sorted[sorted.len() - 1]);
    let margins: Vec<f64> = (1..MARGIN_CANDIDATE_COUNT)
        .map(|index| low + (high - low) * index as f64 / MARGIN_CANDIDATE_COUNT as f64)
        .map(round_margin)
        .collect();
    let best = margins[argmax(margins.iter().copied().map(compute_gain))];
    match compute_gain(0.0) >= ZERO_MARGIN_GAIN_SHARE * compute_gain(best) {
        true => 0.0,
        false => best,
    }
}

pub fn round_margin(margin: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (margin * 1e3).round() / 1e3 + 0.0
}
