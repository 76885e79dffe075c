//! Converts each kind of manual edit into a step description and events.

use super::editor::{EditError, TreeEditor, reject};
use crate::{
    controller::{TreeEdit, constant_decision::check_sensitivity_target, growth::close_open_nodes},
    learn,
    tree::{
        Annotation, InvalidEvent, NodeId, NodeKind, ReviewEvent, Split, StopReason, TreeEvent, Veto,
    },
    util::text::format_percent,
};

impl TreeEditor<'_> {
    fn record_author(&mut self, node: NodeId, annotation: Annotation) -> Result<(), InvalidEvent> {
        self.apply_event(TreeEvent::Review(ReviewEvent::Attributed {
            node,
            annotation,
            by: self.user_name.into(),
        }))
    }

    /// Applies `edit`, and returns the step description.
    pub fn apply_edit(&mut self, edit: TreeEdit) -> Result<String, EditError> {
        let task = self.original_state.get_task();
        let get_class_label =
            |class: usize| task.classes.get(class).map_or("", |class| &class.label);
        let step = match edit {
            TreeEdit::Split(node, split) => self.set_split(node, split)?,
            TreeEdit::ScoredSplit(node, split, scores) => {
                self.apply_event(*scores)?;
                self.set_split(node, split)?
            }
            TreeEdit::ForceFeature(node, feature) => {
                self.get_state().require_node(node)?;
                let Some(best) =
                    learn::find_best_split(self.get_learner()?, self.get_state(), node, &feature)
                else {
                    return reject(format!(
                        "no cut of {feature} divides the cases at node {node}"
                    ));
                };
                self.set_split(
                    node,
                    Split {
                        by: self.get_author(),
                        ..best.split
                    },
                )?
            }
            TreeEdit::SetMissingSide(node, side) => {
                self.get_state().require_node(node)?;
                let mut split = self.get_state()[node]
                    .get_split()
                    .ok_or(InvalidEvent::NotSplit(node))?
                    .clone();
                if split.test.get_checklist().is_some() {
                    return reject(
                        "a total is never missing; each item of the checklist says whether a missing value scores",
                    );
                }
                split.test.missing = side;
                let test = split.test.clone();
                self.set_split(node, split)?;
                format!(
                    "send missing values at node {node} to {}",
                    self.get_state().format_known_values(node, &test, side)
                )
            }
            TreeEdit::SplitIntoBands(node, tests) => self.split_into_bands(node, tests)?,
            TreeEdit::SetCategoryOrder(feature, order) => {
                self.set_category_order(&feature, order)?
            }
            TreeEdit::GraftRule(node, rule) => self.graft_rule(node, rule)?,
            TreeEdit::Prune(node) => {
                self.get_state().require_node(node)?;
                if matches!(self.get_state()[node].kind, NodeKind::Leaf(stop_reason) if stop_reason != StopReason::Waiting)
                {
                    return reject(format!("node {node} is already a leaf"));
                }
                self.apply_event(TreeEvent::MarkedLeaf {
                    node,
                    reason: StopReason::Pruned,
                })?;
                format!("prune node {node}")
            }
            TreeEdit::Veto {
                node,
                target,
                reason,
            } => self.veto_with_dependents(Veto {
                node,
                target,
                reason,
                by: self.user_name.into(),
            })?,
            TreeEdit::RemoveVeto(index) => self.lift_veto(index)?,
            TreeEdit::OverrideProbabilities(node, probs) => {
                self.set_override(node, probs.clone())?;
                self.record_author(node, Annotation::Probs)?;
                match probs {
                    Some(p) => format!(
                        "set node {node} to {} {}",
                        format_percent(p[0]),
                        get_class_label(0)
                    ),
                    None => format!("return node {node} to its estimate"),
                }
            }
            TreeEdit::OverrideDecision(node, chosen_class) => {
                self.apply_event(TreeEvent::Decided {
                    node,
                    class: chosen_class,
                })?;
                self.record_author(node, Annotation::Decision)?;
                format!(
                    "decide node {node}: {}",
                    chosen_class.map_or("by its probabilities", get_class_label)
                )
            }
            TreeEdit::SetNote(node, text) => {
                self.apply_event(TreeEvent::Noted {
                    node,
                    text: text.clone(),
                })?;
                self.record_author(node, Annotation::Note)?;
                format!("note on node {node}: {text}")
            }
            TreeEdit::SetLocked(node, locked) => {
                self.get_state().require_node(node)?;
                if locked {
                    let events = close_open_nodes(self.get_state(), node);
                    self.transaction.apply_all(events)?;
                }
                self.apply_event(TreeEvent::Locked { node, locked })?;
                format!("{} node {node}", if locked { "lock" } else { "unlock" })
            }
            TreeEdit::OverrideBelief(feature, belief_override) => {
                self.override_belief(&feature, belief_override)?
            }
            TreeEdit::SetFeatureRole(name, role) => self.set_role_with_dependents(name, role)?,
            TreeEdit::DeriveFeature { name, formula } => self.derive_feature(&name, formula)?,
            TreeEdit::CorrectBelief(feature, belief_override) => {
                self.correct_belief(&feature, belief_override)?
            }
            TreeEdit::SetClassRates(rates) => {
                let mut task = task.clone();
                task.classes
                    .iter_mut()
                    .zip(&rates)
                    .for_each(|(class, rate)| class.rate = Some(*rate));
                self.apply_event(TreeEvent::Task(task))?;
                self.reestimate_or_defer()?;
                format!(
                    "{} is {} of cases",
                    get_class_label(0),
                    format_percent(rates[0])
                )
            }
            TreeEdit::SetDecisionPolicy(policy) => {
                check_sensitivity_target(self.get_state(), &policy)?;
                self.apply_event(TreeEvent::Policy(policy.clone()))?;
                format!("decide by {}", policy.format_description(task))
            }
            TreeEdit::SetGrowthOptions(options) => self.set_growth_options(*options)?,
            TreeEdit::SetTestKinds(kinds) => self.set_test_kinds(kinds)?,
            TreeEdit::Resize(size) => self.resize_tree(size)?,
        };
        let dropped_rules_suffix = self.drop_rules_with_excluded_features()?;
        Ok(step + dropped_rules_suffix)
    }
}
