//! Sets or removes the order of a feature's categories.

use super::editor::{EditError, TreeEditor, reject};
use crate::{
    learn::format_direction,
    task::FeatureKind,
    tree::{InvalidEvent, TreeEvent},
};

impl TreeEditor<'_> {
    /// Existing tests keep their groups. The data is read again and the tree is refitted after the
    /// step is saved, because a column stores indices into the list of categories.
    pub(super) fn set_category_order(
        &mut self,
        name: &str,
        order: Option<Vec<String>>,
    ) -> Result<String, EditError> {
        self.data.get_learner()?;
        let mut task = self.get_state().get_task().clone();
        let feature_index = task
            .get_feature_index(name)
            .ok_or_else(|| InvalidEvent::FeatureNotFound(name.into()))?;
        let FeatureKind::Category {
            categories,
            ordered,
        } = &mut task.features[feature_index].kind
        else {
            return reject(format!("{name} has no categories to order"));
        };
        *ordered = order.is_some();
        let mut step = match order {
            Some(order) => {
                if order.len() != categories.len()
                    || !categories.iter().all(|category| order.contains(category))
                {
                    return reject(format!(
                        "the order of {name} must list each of its {} categories once",
                        categories.len()
                    ));
                }
                *categories = order;
                format!("order {name}: {}", categories.join(" < "))
            }
            None => format!("treat the categories of {name} as unordered"),
        };
        if task == *self.get_state().get_task() {
            return reject(format!("the order of {name} is unchanged"));
        }
        if format_direction(self.get_state(), name).is_some() {
            self.apply_event(TreeEvent::BeliefOverridden {
                feature: name.into(),
                belief_override: None,
            })?;
            step += "; its direction referred to the old order, and is reset";
        }
        self.apply_event(TreeEvent::Task(task))?;
        Ok(step)
    }
}
