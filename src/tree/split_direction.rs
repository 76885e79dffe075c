//! The direction of a node's split, and whether an explanation is still true of it.

use super::{
    Association, Explanation, FavouredValues, NodeId, Predicate, Side, TreeState,
    compute_feature_bound,
};
use crate::task::{ClassId, FeatureBound};

impl TreeState {
    /// The categories of `feature` that reach `node`; empty if it is not categorical.
    pub fn list_reachable_categories(&self, node: NodeId, feature: &str) -> Vec<String> {
        let feature = self.get_task().get_feature(feature);
        match feature.map(|feature| compute_feature_bound(feature, &self.get_path_conditions(node)))
        {
            Some(FeatureBound::Categories(categories)) => categories,
            _ => vec![],
        }
    }

    /// The side of the split at `node` on which `class` is more likely. `None` if the two sides are
    /// equal, or if their labels show the reverse.
    pub fn find_favoured_side(&self, node: NodeId, class: ClassId) -> Option<Side> {
        self[node].get_split()?;
        let children = node.get_children();
        let [no, yes] = children.map(|child| self.compute_probs(child));
        let order = yes.get(class)?.total_cmp(no.get(class)?);
        let [no, yes] = children.map(|child| &self[child].estimate);
        // The two label rates, cross-multiplied.
        let [no_rate, yes_rate] = [(no, yes), (yes, no)]
            .map(|(side, other)| u64::from(side.counts[class]) * u64::from(other.count_labels()));
        (order.is_ne() && yes_rate.cmp(&no_rate) != order.reverse())
            .then(|| Side::from_bool(order.is_gt()))
    }

    /// Whether the split at `node` now has the direction that `association` states.
    pub fn is_association_true(&self, node: NodeId, association: &Association) -> bool {
        let Association {
            feature,
            values,
            class,
        } = association;
        let test = self[node]
            .get_test()
            .filter(|test| test.feature == *feature);
        let Some((test, side)) =
            test.and_then(|test| Some((test, self.find_favoured_side(node, *class)?)))
        else {
            return false;
        };
        match (&test.predicate, values) {
            (Predicate::Threshold { .. }, FavouredValues::Higher) => side == Side::Yes,
            (Predicate::Threshold { .. }, FavouredValues::Lower) => side == Side::No,
            (Predicate::Category { .. }, FavouredValues::Category(category)) => self
                .list_reachable_categories(node.get_child(side), feature)
                .contains(category),
            _ => false,
        }
    }

    /// The explanation of `node`, unless an edit or new labels have made it untrue of the split.
    pub fn find_explanation(&self, node: NodeId) -> Option<&Explanation> {
        let explanation = self[node].explanation.as_ref();
        explanation.filter(|explanation| self.is_association_true(node, &explanation.association))
    }
}
