//! Scores each text for each class without labels, from the class descriptions.

use super::corpus::EmbeddedCorpus;
use crate::{
    learn::{
        hyperparameters::{DESCRIPTION_SCORE_SCALE, PSEUDO_LABEL_SHARPNESS, SELF_TRAINING_WEIGHT},
        stats::probs::{ClassMatrix, compute_mean_and_std},
    },
    llm::{Embedding, compute_similarity},
};

/// The product of each of `embeddings` with each of `directions`, and each column's standard
/// deviation. The columns are standardised, so a direction that is close to every text favours no
/// class.
fn project_embeddings(
    embeddings: &[Embedding],
    directions: &[impl AsRef<[f32]>],
) -> (ClassMatrix, Vec<f64>) {
    let mut scores = ClassMatrix::zeros(embeddings.len(), directions.len());
    let mut std_devs = vec![];
    for (class, direction) in directions.iter().enumerate() {
        let project =
            |embedding: &Embedding| f64::from(compute_similarity(embedding, direction.as_ref()));
        let products: Vec<f64> = embeddings.iter().map(project).collect();
        let (mean, std_dev) = compute_mean_and_std(&products);
        for (scores, product) in scores.iter_rows_mut().zip(products) {
            scores[class] = (product - mean) / std_dev.max(1e-6);
        }
        std_devs.push(std_dev);
    }
    (scores, std_devs)
}

/// Centres each row of `scores`, and scales them all to a root mean square of 1. Also returns the
/// root mean square before that scaling.
fn standardise_contrasts(mut scores: ClassMatrix) -> (ClassMatrix, f64) {
    let (mut squared_sum, mut count) = (0.0_f64, 0.0_f64);
    for scores in scores.iter_rows_mut() {
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        for score in scores {
            *score -= mean;
            (squared_sum, count) = (squared_sum + *score * *score, count + 1.0);
        }
    }
    let spread = (squared_sum / count.max(1.0)).sqrt();
    (scores.map(|score| score / spread.max(1e-6)), spread)
}

/// The similarities to the descriptions, blended with those to the centroids of the classes that
/// they predict: one step of self-training. Descriptions that barely differ give small scores.
pub fn score_descriptions(corpus: &EmbeddedCorpus) -> ClassMatrix {
    let (similarities, std_devs) = project_embeddings(&corpus.embeddings, &corpus.class_embeddings);
    let (similarities, spread) = standardise_contrasts(similarities);
    let class_count = similarities.class_count;
    let factors = similarities
        .clone()
        .map(|score| (PSEUDO_LABEL_SHARPNESS * score).exp());
    let mut pseudo_labels =
        ClassMatrix::from_repeated_row(corpus.rows.len(), &vec![1.0; class_count]);
    pseudo_labels.scale_odds(|index| factors.get_row(index));
    let rates = pseudo_labels.compute_mean_probs();
    let compute_centroid = |class: usize| {
        let mut centroid = vec![0.0; corpus.class_embeddings[class].len()];
        for (embedding, prob) in corpus
            .embeddings
            .iter()
            .zip(pseudo_labels.iter_column(class))
        {
            let weight = (prob - rates[class]) as f32;
            centroid
                .iter_mut()
                .zip(embedding.iter())
                .for_each(|(sum, value)| *sum += weight * value);
        }
        centroid
    };
    let centroids: Vec<Vec<f32>> = (0..class_count).map(compute_centroid).collect();
    let (centroid_scores, _) =
        standardise_contrasts(project_embeddings(&corpus.embeddings, &centroids).0);
    let scale =
        DESCRIPTION_SCORE_SCALE * spread * std_devs.iter().sum::<f64>() / class_count as f64;
    similarities.zip_with(&centroid_scores, |similarity, centroid_score| {
        scale * (similarity + SELF_TRAINING_WEIGHT * (centroid_score - similarity))
    })
}
