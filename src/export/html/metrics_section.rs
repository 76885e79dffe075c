//! The section with the cross-validated and held-out scores. Scores on the training rows are never
//! shown.

use super::{
    elements::{
        render_block, render_caption, render_paragraph, render_section, render_subsection,
        render_table,
    },
    metrics_plots::render_metrics_plots,
};
use crate::{
    export::TreeDocument,
    metrics::{
        CrossValidation, MIN_LABELS_TO_SCORE, Metrics, TextTable, tabulate_comparators,
        tabulate_confusion, tabulate_groups, tabulate_leaves, tabulate_rules, tabulate_scores,
        tabulate_splits,
    },
    tree::TreeState,
};

fn get_cross_validation(document: &TreeDocument) -> Option<&CrossValidation> {
    document.evidence.as_ref()?.cross_validation.as_ref()
}

/// Each set of scores with its name, the held-out one first.
fn list_scores(document: &TreeDocument) -> Vec<(&'static str, &Metrics)> {
    let held_out = document.metrics.held_out.iter();
    let cross_validated = get_cross_validation(document).map(|validation| &validation.metrics);
    (held_out.map(|metrics| ("Held out", metrics)))
        .chain(cross_validated.map(|metrics| ("Cross-validated", metrics)))
        .collect()
}

/// The headline figures, one sentence for each set of scores.
pub(super) fn describe_performance(document: &TreeDocument) -> String {
    let describe_scores = |(name, metrics): (&str, &Metrics)| {
        let rates = metrics.compute_diagnostic_rates(0);
        let figures = [
            metrics.auc.map(|auc| format!("AUC {auc}")),
            (rates.sensitivity).map(|rate| format!("sensitivity {}", rate.format_percentages())),
            (rates.specificity).map(|rate| format!("specificity {}", rate.format_percentages())),
        ];
        let figures: Vec<String> = figures.into_iter().flatten().collect();
        format!(
            "{name}, on {} rows: {}. ",
            metrics.labelled,
            figures.join(", ")
        )
    };
    match String::from_iter(list_scores(document).into_iter().map(describe_scores)) {
        text if text.is_empty() => {
            "This version has not been scored on rows that it was not fitted to.".into()
        }
        text => format!(
            "{text}The positive class is {}, and intervals are 95%.",
            document.task.classes[0].label
        ),
    }
}

fn render_text_table(table: TextTable) -> String {
    match render_table(&table.header, table.rows) {
        markup if markup.is_empty() => markup,
        markup => render_block("titled", &(render_caption(&table.title) + &markup)),
    }
}

fn render_held_out(document: &TreeDocument) -> String {
    let scores = &document.metrics;
    let looks = format!(
        "Looks at the held-out score so far: {}.",
        scores.held_out_looks
    );
    let Some(metrics) = &scores.held_out else {
        return render_paragraph(&format!(
            "There is no held-out score for this version. {looks}"
        ));
    };
    let tables = [
        tabulate_comparators(metrics, &scores.held_out_comparators),
        tabulate_confusion(metrics, &document.task),
    ];
    let text = format!(
        "These {} rows took no part in any fit. {looks}",
        metrics.labelled
    );
    render_paragraph(&text) + &tables.map(render_text_table).concat()
}

fn render_cross_validation(document: &TreeDocument) -> String {
    let Some(validation) = get_cross_validation(document) else {
        let evidence = document.evidence.as_ref();
        let reason = evidence.and_then(|evidence| evidence.cross_validation_error.as_deref());
        return render_paragraph(&format!(
            "Not done ({}).",
            reason.unwrap_or("no rows were available")
        ));
    };
    let text = format!(
        "The procedure was repeated in {} folds of the {} labelled working rows, and each row was scored by a model that had not seen its label. {}",
        validation.fold_count,
        validation.metrics.labelled,
        validation.notes.join(" ")
    );
    let tables = [
        tabulate_comparators(&validation.metrics, &validation.comparators),
        tabulate_confusion(&validation.metrics, &document.task),
        tabulate_splits(validation),
    ];
    render_paragraph(&text) + &tables.map(render_text_table).concat()
}

/// The rates in each leaf or rule, on the held-out rows if they have been scored.
fn render_segments(document: &TreeDocument, state: &TreeState) -> String {
    let Some(&(name, metrics)) = list_scores(document).first() else {
        return String::new();
    };
    let tables = [
        tabulate_leaves(metrics, state),
        tabulate_rules(metrics, state),
    ];
    let mut markup = tables.map(render_text_table).concat();
    if document.metrics.held_out.is_none() {
        markup += &render_caption(CrossValidation::SEGMENT_NOTE);
    }
    let title = format!("Predicted and observed rates ({})", name.to_lowercase());
    render_subsection(&title, &[markup])
}

fn render_subgroups(document: &TreeDocument) -> String {
    let columns = (document.evidence.iter()).flat_map(|evidence| &evidence.subgroups);
    let tables = columns.map(|(column, groups)| {
        let groups = (groups.iter()).map(|(name, metrics)| (name.clone(), Ok(metrics.clone())));
        render_text_table(TextTable {
            title: format!(
                "Cross-validated scores by {column}, for groups with {MIN_LABELS_TO_SCORE} labels or more"
            ),
            ..tabulate_groups(&Vec::from_iter(groups))
        })
    });
    tables.collect()
}

pub(super) fn render_metrics_section(document: &TreeDocument, state: &TreeState) -> String {
    let scores = list_scores(document);
    render_section(
        "Performance",
        &[
            render_text_table(tabulate_scores(&scores, &document.task)),
            render_metrics_plots(&scores, &document.task.classes[0].label),
            render_segments(document, state),
            render_subsection("Held-out rows", &[render_held_out(document)]),
            render_subsection("Cross-validation", &[render_cross_validation(document)]),
            render_subsection("Protected groups", &[render_subgroups(document)]),
        ],
    )
}
