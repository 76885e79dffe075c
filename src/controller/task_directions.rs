//! The fixed directions that a task file declares.

use super::ControllerError;
use crate::{
    learn::supports_direction,
    task::{FeatureDirection, FeatureKind, Task, TaskFile},
    tree::{BeliefOverride, TreeEvent},
    util::text::select_remedy,
};

/// The events that fix each direction in `file`, for the first class of `task`.
pub(super) fn build_direction_events(
    file: &TaskFile,
    task: &Task,
) -> Result<Vec<TreeEvent>, ControllerError> {
    let mut events = vec![];
    for (name, spec) in &file.features {
        // An ignored feature may be absent from the table, and then has no values to order.
        let (Some(direction), Some(feature)) = (spec.direction, task.get_feature(name)) else {
            continue;
        };
        let remedy = match &feature.kind {
            kind if supports_direction(kind) => {
                events.push(TreeEvent::BeliefOverridden {
                    feature: name.clone(),
                    belief_override: Some(match direction {
                        FeatureDirection::Rises => BeliefOverride::Rises(0),
                        FeatureDirection::Falls => BeliefOverride::Falls(0),
                    }),
                });
                continue;
            }
            _ if spec.ignore == Some(true) => continue,
            FeatureKind::Text => select_remedy(
                "it is text; declare its type",
                "it is text; select it and choose another type",
            ),
            _ => select_remedy(
                "its categories have no order; list them from low to high with ordered = true",
                "its categories have no order; select it and choose \"Put it in order\"",
            ),
        };
        return ControllerError::reject(format!(
            "{name:?} has a direction, but {remedy}, or remove the direction"
        ));
    }
    Ok(events)
}
