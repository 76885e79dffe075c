//! Removes the values of excluded columns, which may be personal data, from a document.

use super::json::TreeDocument;
use crate::{
    task::{FeatureKind, FeatureRole},
    tree::{NodeId, SplitTest, Veto, VetoTarget},
};

const WITHHELD_SUFFIX: &str = " (values withheld)";

/// What follows a column's name in a branch label or a clause, before its values.
const VALUE_SEPARATORS: [&str; 7] = [
    ": ",
    " is ",
    " > ",
    " ≤ ",
    " mentions ",
    " does ",
    " (from ",
];

/// Truncates generated `text` at the first value of a column in `names`.
fn redact_text(text: &mut String, names: &[String]) {
    let value_offsets = names.iter().flat_map(|name| {
        let matches = text.match_indices(name.as_str());
        matches
            .filter(|(start, _)| !text[..*start].ends_with(char::is_alphanumeric))
            .map(|(start, name)| start + name.len())
    });
    let precedes_value = |offset: &usize| {
        (VALUE_SEPARATORS.iter()).any(|separator| text[*offset..].starts_with(separator))
    };
    if let Some(offset) = value_offsets.filter(precedes_value).min() {
        text.replace_range(offset.., WITHHELD_SUFFIX);
    }
}

impl TreeDocument {
    /// The ignored and identifier columns that no test of the tree or the rule set reads.
    fn list_excluded_columns(&self) -> Vec<String> {
        let rules = self.rule_set.iter().flat_map(|rule_set| &rule_set.rules);
        let conditions = rules.flat_map(|rule| &rule.conditions);
        let tests: Vec<&SplitTest> = (self.nodes.iter())
            .filter_map(|node| node.test.as_ref())
            .chain(conditions.map(|condition| &condition.test))
            .collect();
        (self.task.features.iter())
            .filter(|feature| {
                matches!(feature.role, FeatureRole::Ignored | FeatureRole::Identifier)
            })
            .filter(|feature| !tests.iter().any(|test| test.reads_feature(&feature.name)))
            .map(|feature| feature.name.clone())
            .collect()
    }

    fn redact_feature_kind(&mut self, name: &str) {
        let has_dependents = self.task.iter_dependent_features(name).next().is_some();
        let features = self.task.features.iter_mut();
        for feature in features.filter(|feature| feature.name == name) {
            feature.kind = match feature.kind {
                // A formula is valid only while it and its columns keep their types.
                FeatureKind::Number { unit, .. } if has_dependents || feature.formula.is_some() => {
                    FeatureKind::Number {
                        range: (0.0, 0.0),
                        unit,
                    }
                }
                _ => FeatureKind::Text,
            };
        }
    }

    /// Redacts the task, which the content hash covers.
    pub(super) fn redact_task(&mut self) {
        for name in self.list_excluded_columns() {
            self.redact_feature_kind(&name);
        }
    }

    /// Redacts the beliefs, vetoes, history and comment subjects. Text that a person typed stays.
    pub(super) fn redact_records(&mut self) {
        let names = self.list_excluded_columns();
        let find_excluded = |test: &SplitTest| names.iter().find(|name| test.reads_feature(name));
        for node in &mut self.nodes {
            (node.beliefs).retain(|belief| !names.contains(&belief.feature));
        }
        for veto in &mut self.vetoes {
            if let VetoTarget::Test(test) = &veto.target
                && let Some(name) = find_excluded(test)
            {
                veto.target = VetoTarget::Feature(name.clone());
            }
        }
        if let Some(rule_set) = &mut self.rule_set {
            // Without one of its conditions, a veto would apply to another rule.
            rule_set.vetoes.retain(|veto| {
                let name = (veto.conditions.iter()).find_map(|c| find_excluded(&c.test));
                self.vetoes.extend(name.map(|name| Veto {
                    node: NodeId::ROOT,
                    target: VetoTarget::Feature(name.clone()),
                    reason: veto.reason.clone(),
                    by: veto.by.clone(),
                }));
                name.is_none()
            });
            (rule_set.scope).retain(|condition| find_excluded(&condition.test).is_none());
        }
        let steps = self.history.iter_mut().map(|change| &mut change.what);
        let subjects = self.comments.iter_mut().map(|thread| &mut thread.subject);
        for text in steps.chain(subjects) {
            if !text.starts_with("note on node ") {
                redact_text(text, &names);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_truncated_only_at_a_value_of_an_excluded_column() {
        for (text, expected) in [
            ("order ward: A < B", "order ward (values withheld)"),
            (
                "graft \"age is above 5 and ward is A\" at node 2",
                "graft \"age is above 5 and ward (values withheld)",
            ),
            ("bar ward from every split", "bar ward from every split"),
            ("split node 2 on award: yes", "split node 2 on award: yes"),
        ] {
            let mut text = text.to_string();
            redact_text(&mut text, &["ward".into()]);
            assert_eq!(text, expected);
        }
    }
}
