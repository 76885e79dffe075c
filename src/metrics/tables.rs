//! Formats each kind of result as a table.

use super::{
    group::WeightSum,
    interval::ConfidenceInterval,
    segments::SegmentRates,
    summary::{InsufficientLabels, Metrics},
    text_table::TextTable,
    validation::{ComparatorScores, CrossValidation},
};
use crate::{
    task::Task,
    tree::{NodeId, RuleSet, TreeState},
    util::text::format_percent,
};

/// A group's name and its metrics.
pub type GroupMetrics = (String, Result<Metrics, InsufficientLabels>);

pub(super) fn format_optional<T>(value: Option<T>, format: impl Fn(T) -> String) -> String {
    value.map_or("-".into(), format)
}

/// One column for each named set of metrics.
pub fn tabulate_scores(columns: &[(&str, &Metrics)], task: &Task) -> TextTable {
    let list_cells = |metrics: &Metrics| {
        let rates = metrics.compute_diagnostic_rates(0).list_rates();
        let rates = rates.map(|(name, rate)| {
            (
                name,
                format_optional(rate, |rate| rate.format_percentages()),
            )
        });
        let mut cells = Vec::from(metrics.format_summary());
        cells.splice(1..1, rates);
        cells.push(("KS", format_optional(metrics.ks, |ks| format!("{ks:.3}"))));
        let answerer = metrics
            .answered_by
            .map(|answerer| answerer.get_description());
        if columns
            .iter()
            .any(|(_, metrics)| metrics.answered_by.is_some())
        {
            cells.push(("Answers from", answerer.unwrap_or_default().into()));
        }
        cells
    };
    let mut rows: Vec<Vec<String>> = vec![];
    for (_, metrics) in columns {
        for (index, (name, text)) in list_cells(metrics).into_iter().enumerate() {
            match rows.get_mut(index) {
                Some(row) => row.push(text),
                None => rows.push(vec![name.into(), text]),
            }
        }
    }
    TextTable::new(
        format!(
            "Scores with 95% intervals; the positive class is {}",
            task.classes[0].label
        ),
        [""].into_iter()
            .chain(columns.iter().map(|(name, _)| *name)),
        rows,
    )
}

const BRIEF_SCORE_NAMES: [&str; 4] = ["AUC", "Sens.", "Spec.", "Brier"];

fn format_brief_scores(metrics: &Metrics) -> [String; 4] {
    let rates = metrics.compute_diagnostic_rates(0);
    let format_rate = |rate: ConfidenceInterval| format_percent(rate.value);
    [
        format_optional(metrics.auc, |auc| format!("{auc:.3}")),
        format_optional(rates.sensitivity, format_rate),
        format_optional(rates.specificity, format_rate),
        format!("{:.3}", metrics.brier),
    ]
}

/// Has no rows if there is no comparator.
pub fn tabulate_comparators(metrics: &Metrics, comparators: &ComparatorScores) -> TextTable {
    let mut scores = comparators.list_scores();
    if !scores.is_empty() {
        scores.insert(0, ("Espalier".into(), metrics));
    }
    let rows = scores
        .into_iter()
        .map(|(name, metrics)| [vec![name], format_brief_scores(metrics).into()].concat());
    let header = [""].into_iter().chain(BRIEF_SCORE_NAMES);
    TextTable::new("Other models, on the same rows", header, rows)
}

pub fn tabulate_groups(groups: &[GroupMetrics]) -> TextTable {
    let rows = groups.iter().map(|(name, metrics)| {
        let (label_count, scores) = match metrics {
            Ok(metrics) => (metrics.labelled, format_brief_scores(metrics).into()),
            Err(error) => (error.labelled, vec!["too few labels".into()]),
        };
        [vec![name.clone(), label_count.to_string()], scores].concat()
    });
    let header = ["Group", "Rows"].into_iter().chain(BRIEF_SCORE_NAMES);
    TextTable::new("Scores by group", header, rows)
}

pub fn tabulate_confusion(metrics: &Metrics, task: &Task) -> TextTable {
    let labels = || task.classes.iter().map(|class| class.label.clone());
    let rows = labels().zip(&metrics.confusion).map(|(label, counts)| {
        let counts = counts.iter().map(u64::to_string);
        Vec::from_iter([label].into_iter().chain(counts))
    });
    let decisions = labels().map(|label| format!("Decided {label}"));
    let header = ["Labelled".to_string()].into_iter().chain(decisions);
    TextTable::new("Decisions, in rows", header, rows)
}

const SEGMENT_RATE_NAMES: [&str; 4] = ["Rows", "Predicted", "Observed", "Lift"];

fn format_segment_rates(segment: &SegmentRates) -> Vec<String> {
    let (value, (low, high)) = (segment.observed, segment.observed_interval);
    vec![
        segment.rows.to_string(),
        format_percent(segment.predicted),
        ConfidenceInterval { value, low, high }.format_percentages(),
        format_optional(segment.lift, |lift| format!("{lift:.2}")),
    ]
}

/// A leaf's id, with the branch that leads to it.
pub(super) fn format_leaf(state: &TreeState, id: u32) -> String {
    let leaf = NodeId::try_from(id).ok();
    match leaf.filter(|&leaf| state.get_node(leaf).is_some()) {
        Some(leaf) => format!("{id}: {}", state.format_node_label(leaf)),
        None => id.to_string(),
    }
}

/// A rule's number, with its conditions.
pub(super) fn format_rule(state: &TreeState, number: u32) -> String {
    let rules = state.get_rule_set().into_iter().flat_map(|set| &set.rules);
    match (1..).zip(rules).find(|(other, _)| *other == number) {
        Some((_, rule)) => format!("{number}: {}", rule.format_conditions(state.get_task())),
        None => number.to_string(),
    }
}

/// The training labels that match the rule at `index`, as in "Labels: 7 of 9 ill, 78% (45% to 94%)."
/// A rule set stores no weights, so a weighted one has no rate. `None` without such labels.
pub fn describe_rule_labels(state: &TreeState, rule_set: &RuleSet, index: usize) -> Option<String> {
    let class = rule_set.rules.get(index)?.select_display_class();
    let (mut class_count, mut label_count) = (0.0, 0.0);
    for (_, counts) in (rule_set.label_counts.iter()).filter(|(mask, _)| mask >> index & 1 == 1) {
        class_count += f64::from(counts[class]);
        label_count += counts.iter().copied().map(f64::from).sum::<f64>();
    }
    let rate = ConfidenceInterval::from_rate(class_count, WeightSum::from_count(label_count))?;
    let suffix = match state.get_options().weight {
        Some(_) => "before weighting".into(),
        None => rate.format_percentages(),
    };
    let label = &state.get_task().classes[class].label;
    Some(format!(
        "Labels: {class_count} of {label_count} {label}, {suffix}."
    ))
}

pub fn tabulate_leaves(metrics: &Metrics, state: &TreeState) -> TextTable {
    let rows = metrics.leaves.iter().map(|leaf| {
        let cumulative = [leaf.cumulative_share, leaf.cumulative_gain]
            .map(|share| format_optional(share, format_percent));
        let name = vec![format_leaf(state, leaf.id)];
        [name, format_segment_rates(leaf), cumulative.into()].concat()
    });
    let label = &state.get_task().classes[0].label;
    TextTable::new(
        format!("Rate of {label} by leaf; Share and Gain are cumulative"),
        [&["Leaf"][..], &SEGMENT_RATE_NAMES, &["Share", "Gain"]].concat(),
        rows,
    )
}

pub fn tabulate_rules(metrics: &Metrics, state: &TreeState) -> TextTable {
    let rows = (metrics.rules.iter()).map(|rule| {
        [
            vec![format_rule(state, rule.id)],
            format_segment_rates(rule),
        ]
        .concat()
    });
    let label = &state.get_task().classes[0].label;
    TextTable::new(
        format!("Rate of {label} among the rows that match each rule"),
        ["Rule"].into_iter().chain(SEGMENT_RATE_NAMES),
        rows,
    )
}

pub fn tabulate_splits(validation: &CrossValidation) -> TextTable {
    let format_folds = |count: usize| format!("{count} of {}", validation.fold_count);
    let rows = validation.splits.iter().map(|split| {
        let [features, test] = [split.feature_fold_count, split.fold_count]
            .map(|count| format_optional((!split.is_locked).then_some(count), format_folds));
        let suffix = if split.is_locked { " (locked)" } else { "" };
        [
            format!("{}: {}{suffix}", split.id, split.label),
            features,
            test,
        ]
    });
    TextTable::new(
        "Folds that found each test again",
        ["Test", "Same feature", "Similar test"],
        rows,
    )
}

pub fn tabulate_decision_curve(metrics: &Metrics) -> TextTable {
    let rows = metrics.decision_curve.iter().map(|point| {
        [
            format_percent(point.threshold),
            format!("{:.3}", point.model),
            format!("{:.3}", point.treat_all),
        ]
    });
    TextTable::new("Net benefit", ["Threshold", "Espalier", "Treat all"], rows)
}
