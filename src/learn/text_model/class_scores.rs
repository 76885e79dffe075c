//! Scores each text for each class: its similarity to the class's description, corrected by a ridge
//! regression of the labels on embeddings and words. No label contributes to its own row's score.

use std::collections::{BTreeMap, HashMap};

use super::{
    corpus::{EmbeddedCorpus, get_synthetic_class},
    descriptions::score_descriptions,
    ridge::KernelInverse,
    word_vectors::{SparseVector, TermIndex},
};
use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::TrainingSample,
        hyperparameters::{
            MAX_TEXT_MODEL_LABELS, SYNTHETIC_TEXT_SCORE, TEXT_MODEL_RIDGE, WORD_KERNEL_WEIGHT,
        },
        stats::probs::{ClassMatrix, to_probs},
    },
    llm::{Embedding, compute_similarity},
    questions::get_text_column,
    task::ClassId,
    tree::TreeState,
};

/// A distinct labelled text.
struct TrainingText<'a> {
    text: &'a str,
    /// An index into the corpus's rows.
    index: usize,
    label_counts: Vec<f64>,
}

/// One row of scores for each of `corpus.rows`. A score estimates the class's probability less its
/// base rate.
pub fn compute_class_scores(
    corpus: &EmbeddedCorpus,
    sample: &TrainingSample,
    state: &TreeState,
) -> ClassMatrix {
    let (task, table) = (state.get_task(), &sample.data.table);
    let Some(texts) =
        get_text_column(task, table, &corpus.feature).filter(|_| sample.has_real_data)
    else {
        let mut scores = ClassMatrix::zeros(corpus.rows.len(), sample.class_count);
        for (&row, scores) in corpus.rows.iter().zip(scores.iter_rows_mut()) {
            scores[get_synthetic_class(task, row, table.row_count)] = SYNTHETIC_TEXT_SCORE;
        }
        return scores;
    };
    let scores = score_descriptions(corpus);
    let training = collect_training_texts(
        corpus,
        texts,
        |row| state.get_row_label(&sample.data, row),
        sample.class_count,
    );
    match training.is_empty() {
        true => scores,
        false => fit_labels(corpus, texts, &training, scores),
    }
}

/// Rows with equal texts are merged, so that leaving one out leaves out all of them.
fn collect_training_texts<'a>(
    corpus: &EmbeddedCorpus,
    texts: &'a [String],
    get_label: impl Fn(RowIndex) -> Option<ClassId>,
    class_count: usize,
) -> Vec<TrainingText<'a>> {
    let mut training = BTreeMap::new();
    let mut rows = corpus.rows.clone();
    fastrand::Rng::with_seed(0).shuffle(&mut rows);
    for row in rows {
        let text = texts[row as usize].as_str();
        if let (Some(class), Ok(index)) = (get_label(row), corpus.rows.binary_search(&row))
            && (training.len() < MAX_TEXT_MODEL_LABELS || training.contains_key(text))
        {
            let label_counts = vec![0.0; class_count];
            training
                .entry(text)
                .or_insert(TrainingText {
                    text,
                    index,
                    label_counts,
                })
                .label_counts[class] += 1.0;
        }
    }
    training.into_values().collect()
}

/// The product of a sparse and a dense vector.
fn multiply_sparse(vector: &SparseVector, weights: &[f32]) -> f32 {
    vector
        .iter()
        .map(|&(index, value)| value * weights[index])
        .sum()
}

fn invert_kernel(
    embeddings: &[&Embedding],
    word_vectors: &[SparseVector],
    term_count: usize,
) -> KernelInverse {
    let mut dense_words = vec![0.0; term_count];
    let compute_row = |i: usize| {
        word_vectors[i]
            .iter()
            .for_each(|&(index, value)| dense_words[index] = value);
        let row = (0..=i).map(|j| {
            compute_similarity(embeddings[i], embeddings[j])
                + WORD_KERNEL_WEIGHT * multiply_sparse(&word_vectors[j], &dense_words)
        });
        let row = row.collect();
        word_vectors[i]
            .iter()
            .for_each(|&(index, _)| dense_words[index] = 0.0);
        row
    };
    KernelInverse::new((0..embeddings.len()).map(compute_row), TEXT_MODEL_RIDGE)
}

/// Scales `scores`, which are the descriptions', and adds the regression on what they leave.
fn fit_labels(
    corpus: &EmbeddedCorpus,
    texts: &[String],
    training: &[TrainingText],
    scores: ClassMatrix,
) -> ClassMatrix {
    let class_count = scores.class_count;
    let training_texts: Vec<&str> = training.iter().map(|case| case.text).collect();
    let terms = TermIndex::new(&training_texts);
    let embeddings: Vec<_> = training
        .iter()
        .map(|case| &corpus.embeddings[case.index])
        .collect();
    let word_vectors: Vec<_> = training_texts
        .iter()
        .map(|text| terms.vectorise_text(text))
        .collect();
    let inverse = invert_kernel(&embeddings, &word_vectors, terms.count_terms());

    let labels: Vec<_> = training
        .iter()
        .map(|case| to_probs(case.label_counts.clone()))
        .collect();
    let rates = to_probs(
        (0..class_count).map(|class| 1.0 + labels.iter().map(|label| label[class]).sum::<f64>()),
    );
    let list_targets = |class: ClassId, description_weight: f64| -> Vec<f32> {
        let cases = training.iter().zip(&labels);
        cases
            .map(|(case, label)| {
                label[class] - rates[class] - description_weight * scores.get_row(case.index)[class]
            })
            .map(|target| target as f32)
            .collect()
    };
    // The residuals are linear in the descriptions' weight, so its least-squares value follows
    // from two fits. It has a prior of 1.
    let (mut numerator, mut denominator) = (1.0, 1.0);
    for class in 0..class_count {
        let [without, with] = [0.0, 1.0]
            .map(|weight| inverse.compute_residuals(&inverse.solve(&list_targets(class, weight))));
        for (without, with) in without.into_iter().zip(with) {
            numerator += f64::from(without * (without - with));
            denominator += f64::from(without - with).powi(2);
        }
    }
    let description_weight = (numerator / denominator).clamp(0.0, 1.0);

    let training_indices: HashMap<&str, usize> = training_texts.iter().copied().zip(0..).collect();
    let fit_class = |class| {
        let targets = list_targets(class, description_weight);
        let coefficients = inverse.solve(&targets);
        let mut embedding_weights = vec![0.0; embeddings[0].len()];
        let mut word_weights = vec![0.0; terms.count_terms()];
        for ((coefficient, embedding), words) in
            coefficients.iter().zip(&embeddings).zip(&word_vectors)
        {
            embedding_weights
                .iter_mut()
                .zip(embedding.iter())
                .for_each(|(weight, value)| *weight += coefficient * value);
            words.iter().for_each(|&(index, value)| {
                word_weights[index] += WORD_KERNEL_WEIGHT * coefficient * value
            });
        }
        let residuals = inverse.compute_residuals(&coefficients);
        let left_out: Vec<f32> = targets
            .iter()
            .zip(residuals)
            .map(|(target, residual)| target - residual)
            .collect();
        (left_out, embedding_weights, word_weights)
    };
    let fits: Vec<_> = (0..class_count).map(fit_class).collect();
    let mut scores = scores.map(|score| description_weight * score);
    for ((&row, embedding), scores) in corpus
        .rows
        .iter()
        .zip(&corpus.embeddings)
        .zip(scores.iter_rows_mut())
    {
        let text = texts[row as usize].as_str();
        let words = terms.vectorise_text(text);
        for (score, (left_out, embedding_weights, word_weights)) in scores.iter_mut().zip(&fits) {
            *score += f64::from(match training_indices.get(text) {
                Some(&index) => left_out[index],
                None => {
                    compute_similarity(embedding, embedding_weights)
                        + multiply_sparse(&words, word_weights)
                }
            });
        }
    }
    scores
}
