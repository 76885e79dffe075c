//! The text and JSON output of `eval`.

use serde_json::{Map, Value, json};

use crate::{
    metrics::{self, ConfidenceInterval, CrossValidation, InsufficientLabels, Metrics, TextTable},
    predict::EvaluationReport,
    tree::TreeState,
};

/// The rows that an evaluation was computed on.
pub enum RowSubset {
    Given,
    /// The rows that the tree was fitted to, when no other score is possible.
    Working,
    HeldOut,
    CrossValidated(Box<CrossValidation>),
}

impl RowSubset {
    /// Also the value of `rows` in the JSON output.
    fn get_name(&self) -> &'static str {
        match self {
            RowSubset::Given => "given",
            RowSubset::Working => "working",
            RowSubset::HeldOut => "held-out",
            RowSubset::CrossValidated(_) => "cross-validated",
        }
    }

    fn list_notes(&self) -> Vec<String> {
        match self {
            RowSubset::Given | RowSubset::HeldOut => vec![],
            RowSubset::Working => vec![
                "The tree was fitted to these rows, so the scores are not a measure of its quality.".into(),
            ],
            RowSubset::CrossValidated(validation) => validation.notes.clone(),
        }
    }
}

fn tabulate_roc(metrics: &Metrics, positive_label: &str) -> TextTable {
    let rows = [0.05, 0.1, 0.2, 0.5].map(|max_rate| {
        let point = metrics.roc.iter().rfind(|(rate, _)| *rate <= max_rate);
        let sensitivity = point.map(|(_, sensitivity)| format!("{sensitivity:.2}"));
        [format!("{max_rate:.2}"), sensitivity.unwrap_or_default()]
    });
    let header = ["False positive rate, at most", "Sensitivity"];
    TextTable::new(format!("ROC of {positive_label}"), header, rows)
}

fn tabulate_reliability(metrics: &Metrics, positive_label: &str) -> TextTable {
    let rows = metrics.reliability.iter().map(|bin| {
        let [predicted, observed] = [bin.predicted, bin.observed].map(|rate| format!("{rate:.2}"));
        [predicted, observed, bin.rows.to_string()]
    });
    let header = ["Predicted", "Observed", "Rows"];
    TextTable::new(format!("Reliability of {positive_label}"), header, rows)
}

pub fn format_report(
    subset: &RowSubset,
    evaluation: &EvaluationReport,
    state: &TreeState,
) -> String {
    let (task, subset_name) = (state.get_task(), subset.get_name());
    let metrics = match &evaluation.metrics {
        Ok(metrics) => metrics,
        Err(error) => return format!("On the {subset_name} rows: {error}."),
    };
    let mut tables = vec![
        metrics::tabulate_scores(&[("Espalier", metrics)], task),
        metrics::tabulate_comparators(metrics, &evaluation.comparators),
        metrics::tabulate_confusion(metrics, task),
        metrics::tabulate_leaves(metrics, state),
        metrics::tabulate_rules(metrics, state),
        tabulate_roc(metrics, &task.classes[0].label),
        tabulate_reliability(metrics, &task.classes[0].label),
        metrics::tabulate_decision_curve(metrics),
        metrics::tabulate_groups(&evaluation.groups),
    ];
    let mut notes = subset.list_notes();
    let row_count = metrics.labelled;
    let heading = match subset {
        RowSubset::CrossValidated(validation) => {
            tables.push(metrics::tabulate_splits(validation));
            notes.push(CrossValidation::SEGMENT_NOTE.into());
            let fold_count = validation.fold_count;
            format!(
                "Cross-validated in {fold_count} folds, on {row_count} working rows with labels"
            )
        }
        _ => format!("On {row_count} {subset_name} rows with labels"),
    };
    let weighting = if metrics.confusion_weights.is_empty() {
        ""
    } else {
        ", weighted"
    };
    tables.retain(|table| !table.rows.is_empty());
    let tables: Vec<String> = tables.iter().map(ToString::to_string).collect();
    let notes: String = notes.iter().map(|note| format!("\n{note}")).collect();
    format!("{heading}{weighting}:\n\n{}{notes}", tables.join("\n"))
}

pub fn build_json_report(
    subset: &RowSubset,
    evaluation: &EvaluationReport,
    state: &TreeState,
) -> Value {
    let (mut output, comparators) = (result_to_json(&evaluation.metrics), &evaluation.comparators);
    let labels = state
        .get_task()
        .classes
        .iter()
        .map(|class| class.label.as_str());
    let groups =
        (evaluation.groups.iter()).map(|(name, metrics)| (name.clone(), result_to_json(metrics)));
    if let Ok(metrics) = &evaluation.metrics {
        let by_class = (labels.clone().enumerate()).map(|(class, label)| {
            (
                label.to_string(),
                Value::Object(rates_to_json(metrics, class)),
            )
        });
        output["by_class"] = Value::Object(by_class.collect());
        output["leaves"] = json!(metrics.leaves);
    }
    output["rows"] = json!(subset.get_name());
    output["classes"] = labels.collect();
    output["cart"] = json!(comparators.cart.as_ref().map(metrics_to_json));
    output["logistic"] = json!(comparators.logistic.as_ref().map(metrics_to_json));
    output["single_feature"] = json!(comparators.single_feature.as_ref().map(|score| {
        let mut value = metrics_to_json(&score.metrics);
        value["feature"] = json!(score.feature);
        value
    }));
    output["groups"] = Value::Object(groups.collect());
    output["notes"] = json!(subset.list_notes());
    if let RowSubset::CrossValidated(validation) = subset {
        output["fold_count"] = json!(validation.fold_count);
        output["condition_counts"] = json!(validation.condition_counts);
        output["splits"] = json!(validation.splits);
    }
    output
}

/// The value under `key`, and its bounds under `key` with the suffix `_interval`.
fn interval_to_json(key: &str, interval: Option<ConfidenceInterval>) -> [(String, Value); 2] {
    let bounds = interval.map(|interval| [interval.low, interval.high]);
    [
        (key.into(), json!(interval.map(|interval| interval.value))),
        (format!("{key}_interval"), json!(bounds)),
    ]
}

fn rates_to_json(metrics: &Metrics, class: usize) -> Map<String, Value> {
    let rates = metrics
        .compute_diagnostic_rates(class)
        .list_rates()
        .into_iter();
    rates
        .flat_map(|(name, rate)| interval_to_json(&name.to_lowercase(), rate))
        .collect()
}

pub fn metrics_to_json(metrics: &Metrics) -> Value {
    let mut value = json!(metrics);
    let intervals = interval_to_json("auc", metrics.auc).into_iter();
    for (key, field) in intervals.chain(rates_to_json(metrics, 0)) {
        value[key] = field;
    }
    value
}

fn result_to_json(result: &Result<Metrics, InsufficientLabels>) -> Value {
    match result {
        Ok(metrics) => metrics_to_json(metrics),
        Err(error) => json!({"labelled": error.labelled, "auc": null, "note": error.to_string()}),
    }
}
