//! What the model has stated about a feature, as it applies at one node.

use super::node_rows::Branch;

impl Branch<'_> {
    /// The threshold of the nearest belief about `feature`, or else of the survey's.
    pub fn find_model_threshold(&self, feature: &str) -> Option<f64> {
        let beliefs = [
            self.find_nearest_belief(feature),
            self.state.get_survey_belief(feature),
        ];
        beliefs
            .into_iter()
            .find_map(|belief| belief?.get_threshold())
    }

    /// Whether `feature` is dismissed as irrelevant, with no label that could show otherwise.
    pub fn lacks_evidence(&self, feature: &str) -> bool {
        self.teacher.label_count == 0 && self.state.is_dismissed(feature)
    }
}
