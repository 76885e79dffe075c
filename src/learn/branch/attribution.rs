//! States the evidence that scored a split.

use super::node_rows::Branch;
use crate::tree::{Author, Belief, NodeId, SplitTest, TreeState};

/// The model whose survey the teacher model uses.
pub fn find_survey_author(state: &TreeState) -> Option<Author> {
    let belief = state[NodeId::ROOT].beliefs.first()?;
    Some(Author::Model(belief.model.clone()))
}

/// The subject of a sentence about the labels behind a node that has `label_count` of its own.
pub fn format_label_source(label_count: u32) -> &'static str {
    match label_count {
        0 => "No label reaches this branch. The labels elsewhere",
        _ => "The labels",
    }
}

impl Branch<'_> {
    /// The belief about `feature` at this node or else at its nearest ancestor that has one.
    pub fn find_nearest_belief(&self, feature: &str) -> Option<&Belief> {
        let nodes = self
            .node
            .iter_from_root()
            .rev()
            .filter_map(|id| self.state.get_node(id));
        nodes
            .flat_map(|node| &node.beliefs)
            .find(|belief| belief.feature == feature)
    }

    /// The evidence that scored `test`. With labels it never credits the model, which takes a
    /// search without the beliefs.
    pub fn attribute_split(&self, test: &SplitTest) -> (Author, String) {
        let label_source = format_label_source(self.data.stats.estimate.count_labels());
        let model_author = find_survey_author(self.state).filter(|_| self.teacher.prior.is_some());
        let is_corrected = self
            .state
            .get_belief_overrides()
            .contains_key(&test.feature);
        match (self.teacher.label_count, model_author) {
            (0, Some(author)) => {
                let suffix = if is_corrected {
                    "as corrected by hand"
                } else {
                    "alone"
                };
                let reason = format!("With no labels, this rests on the model's beliefs {suffix}.");
                (author, reason)
            }
            (0, None) => (Author::Data, "No label bears on this yet.".into()),
            (_, Some(_)) => (
                Author::Data,
                format!("{label_source} and the model's beliefs scored this split together."),
            ),
            (_, None) => (Author::Data, format!("{label_source} favour this split.")),
        }
    }
}
