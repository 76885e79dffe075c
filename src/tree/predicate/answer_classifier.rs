//! A linear classifier on text embeddings that approximates a model's answers to one question.

use serde::{Deserialize, Serialize};

use crate::util::text::{format_count, format_percent};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnswerClassifier {
    /// The name of the encoder whose embeddings `weights` apply to.
    pub encoder: String,
    pub weights: Vec<f64>,
    pub bias: f64,
    /// The number of the model's answers that the classifier was fitted to.
    pub asked_rows: u32,
    /// The number of the node's working rows that were routed without the model.
    pub estimated_rows: u32,
    /// The leave-one-out agreement with the model on the asked rows.
    pub agreement: f64,
}

impl AnswerClassifier {
    /// Positive for "yes".
    pub fn compute_score(&self, embedding: &[f32]) -> f64 {
        let products = self.weights.iter().zip(embedding);
        self.bias + products.map(|(w, &x)| w * f64::from(x)).sum::<f64>()
    }

    /// `None` if the model answered every row.
    pub fn describe_sample(&self) -> Option<String> {
        (self.estimated_rows > 0).then(|| {
            format!(
                "The model answered a sample of {}. A classifier that agreed on {} of them routed the others, so the counts under it (~) are estimates.",
                format_count(self.asked_rows, "row"),
                format_percent(self.agreement)
            )
        })
    }
}
