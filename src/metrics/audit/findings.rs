//! The findings that are listed before a tree is approved.

use serde::Serialize;

use super::leakage::LeakageSuspect;
use crate::{
    data::{Column, Table},
    metrics::summary::Metrics,
    task::{ClassId, FeatureKind},
    tree::{NodeId, RoutingContext, TreeState, select_display_class},
    util::text::{format_count, format_percent},
};

/// With fewer labels, the 95% interval of a rate near 50% is over 40 points wide.
const MIN_LEAF_LABELS: u32 = 20;
const MAX_LISTED_ITEMS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Leakage,
    LeakageUnchecked,
    ConstantDecision,
    NoLabels,
    FewLabels,
    OpenComments,
    AllMissing,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub text: String,
}

impl Finding {
    /// The result for a case with no values is listed for every tree, so it is no warning.
    pub fn is_warning(&self) -> bool {
        self.kind != FindingKind::AllMissing
    }
}

fn join_items(items: &[String]) -> String {
    match items.split_at_checked(MAX_LISTED_ITEMS) {
        Some((listed, others @ [_, ..])) => {
            format!("{} and {} more", listed.join(", "), others.len())
        }
        _ => items.join(", "),
    }
}

/// `working` is needed for a rule set, whose decisions are not enumerated.
fn find_constant_decision(state: &TreeState, working: Option<&Metrics>) -> Option<ClassId> {
    let decisions: Vec<ClassId> = match state.get_active_rule_set() {
        Some(_) => {
            let confusion = &working?.confusion;
            let is_decided = |class: &ClassId| confusion.iter().any(|row| row[*class] > 0);
            (0..confusion.len()).filter(is_decided).collect()
        }
        None => state.compute_decisions().into_values().collect(),
    };
    let first = *decisions.first()?;
    (decisions.iter().all(|class| *class == first)).then_some(first)
}

/// A sentence that names the class, if every case gets the same decision.
pub fn describe_constant_decision(state: &TreeState, working: Option<&Metrics>) -> Option<String> {
    let task = state.get_task();
    let label = &task.classes[find_constant_decision(state, working)?].label;
    Some(match state.get_active_rule_set() {
        Some(_) => format!("The rules decide {label} for every labelled {}", task.case),
        None => format!("Every leaf decides {label}, so no test changes a decision"),
    })
}

/// The name and the label count of each leaf or rule.
fn list_label_counts(state: &TreeState, working: Option<&Metrics>) -> Vec<(String, u32)> {
    match (state.get_active_rule_set(), working) {
        (Some(rule_set), Some(metrics)) => (1..)
            .zip(&rule_set.rules)
            .map(|(number, rule)| {
                let label_count = (rule.share * metrics.labelled as f64).round();
                (format!("r{number}"), label_count as u32)
            })
            .collect(),
        (Some(_), None) => vec![],
        (None, _) => (state.iter_nodes())
            .filter(|(_, node)| node.is_leaf())
            .map(|(id, node)| (id.to_string(), node.estimate.count_labels()))
            .collect(),
    }
}

fn describe_all_missing_case(state: &TreeState) -> String {
    let task = state.get_task();
    let columns = task.features.iter().map(|feature| match feature.kind {
        FeatureKind::Number { .. } => Column::Number(vec![f64::NAN]),
        FeatureKind::Category { .. } => Column::Category(vec![Column::MISSING]),
        FeatureKind::Text => Column::Text(vec![String::new()]),
    });
    let table = Table {
        row_count: 1,
        columns: columns.collect(),
    };
    // The recorded answers are about the session's own row 0.
    let answers = Default::default();
    let routing = RoutingContext {
        answers: &answers,
        ..state.make_routing_context(&table)
    };
    let prediction = &state.predict_rows(routing, &[0]).distinct[0];
    let class = select_display_class(&prediction.probs);
    let (route, probability) = match state.get_active_rule_set() {
        Some(_) => (
            match prediction.leaf.as_str() {
                "" => "meets no rule".into(),
                rules => format!("meets {rules}"),
            },
            format_percent(prediction.probs[class]),
        ),
        None => {
            let leaf: NodeId = state.route_to_leaves(routing, &[0])[0];
            let probability = (state[leaf].estimate).describe_probability(prediction.probs[class]);
            (format!("reaches leaf {leaf}"), probability)
        }
    };
    format!(
        "A case with every value missing {route} and is decided {} ({}: {probability}).",
        task.classes[prediction.decision].label, task.classes[class].label
    )
}

/// Most serious first. `suspects` is `None` if no leakage check was made, and `has_data` is whether
/// the tree was made from a data file.
pub fn list_findings(
    state: &TreeState,
    working: Option<&Metrics>,
    suspects: Option<&[LeakageSuspect]>,
    has_data: bool,
) -> Vec<Finding> {
    let mut findings = vec![];
    let mut add_finding = |kind, text| findings.push(Finding { kind, text });
    let target = &state.get_task().target;
    for suspect in suspects.unwrap_or_default() {
        add_finding(
            FindingKind::Leakage,
            format!(
                "{} all but copies {target}: alone, it has a balanced accuracy of {}. Veto it unless it is known before the outcome.",
                suspect.feature,
                format_percent(suspect.balanced_accuracy)
            ),
        );
    }
    if suspects.is_none() && has_data {
        add_finding(
            FindingKind::LeakageUnchecked,
            format!("Without the data file, no feature was checked for copying {target}."),
        );
    }
    if let Some(text) = describe_constant_decision(state, working) {
        add_finding(FindingKind::ConstantDecision, text + ".");
    }
    let noun = state.get_active_rule_set().map_or("leaf", |_| "rule");
    let (mut unlabelled, mut sparse) = (vec![], vec![]);
    for (name, label_count) in list_label_counts(state, working) {
        match label_count {
            0 => unlabelled.push(name),
            1..MIN_LEAF_LABELS => {
                sparse.push(format!("{name} ({})", format_count(label_count, "label")))
            }
            _ => {}
        }
    }
    if !unlabelled.is_empty() {
        let (count, names) = (
            format_count(unlabelled.len(), noun),
            join_items(&unlabelled),
        );
        add_finding(
            FindingKind::NoLabels,
            format!("No label has checked the estimate in {count}: {names}."),
        );
    }
    if !sparse.is_empty() {
        let (count, names) = (format_count(sparse.len(), noun), join_items(&sparse));
        add_finding(
            FindingKind::FewLabels,
            format!("Fewer than {MIN_LEAF_LABELS} labels support {count}: {names}."),
        );
    }
    let open_count = state.iter_open_threads().count();
    if open_count > 0 {
        let count = format_count(open_count, "comment");
        add_finding(FindingKind::OpenComments, format!("{count} still open."));
    }
    add_finding(FindingKind::AllMissing, describe_all_missing_case(state));
    findings
}
