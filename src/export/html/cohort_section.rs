//! The section with the data files, the cohort table and the missing values.

use super::elements::{
    render_block, render_caption, render_paragraph, render_section, render_subsection, render_table,
};
use crate::{
    export::TreeDocument,
    metrics::{Cohort, CohortGroup, FeatureSummary},
    task::{Feature, FeatureKind, FeatureRole, NumberUnit, Task},
    util::text::{format_count, format_percent},
};

fn format_share(count: usize, total: usize) -> String {
    match count {
        0 => "0".into(),
        _ => format!("{count} ({})", format_percent(count as f64 / total as f64)),
    }
}

fn format_quartiles(feature: &Feature, quartiles: [f64; 3]) -> String {
    let [lower, median, upper] = quartiles.map(|value| match feature.kind {
        FeatureKind::Number {
            unit: NumberUnit::Date,
            ..
        } => NumberUnit::Date.format_value(value),
        _ if value.abs() >= 1000.0 => format!("{value:.0}"),
        // Rounds to four significant digits.
        _ => (format!("{value:.3e}").parse::<f64>().unwrap_or(value)).to_string(),
    });
    format!("{median} ({lower} to {upper})")
}

/// A heading row for the feature, a row for each listed category, and one for missing values.
fn build_feature_rows(feature: &Feature, groups: &[(String, &CohortGroup)]) -> Vec<Vec<String>> {
    let find_summary = |group: &CohortGroup| {
        let mut summaries = group.features.iter();
        summaries
            .find(|summary| summary.name == feature.name)
            .cloned()
    };
    let summaries: Vec<_> = (groups.iter())
        .map(|(_, group)| (find_summary(group), group.rows))
        .collect();
    let build_row =
        |label: String, format_cell: &dyn Fn(&FeatureSummary, usize) -> Option<String>| {
            let cells = (summaries.iter())
                .map(|(summary, row_count)| format_cell(summary.as_ref()?, *row_count));
            Vec::from_iter(
                [label]
                    .into_iter()
                    .chain(cells.map(Option::unwrap_or_default)),
            )
        };
    let mut heading = feature.name.clone();
    if !feature.description.is_empty() {
        heading += &format!(": {}", feature.description);
    }
    if feature.role == FeatureRole::Protected {
        heading += " (protected)";
    }
    let mut rows = vec![build_row(heading, &|summary, _| {
        Some(format_quartiles(feature, summary.quartiles?))
    })];
    let indent = |label: &str| format!("\u{2003}{label}");
    let working_summary = summaries[0].0.iter();
    for (index, (name, _)) in (working_summary.flat_map(|summary| &summary.categories)).enumerate()
    {
        rows.push(build_row(indent(name), &|summary, row_count| {
            Some(format_share(summary.categories.get(index)?.1, row_count))
        }));
    }
    let count_others = |summary: &FeatureSummary, row_count: usize| {
        let mut counts = summary.categories.iter().map(|(_, count)| *count);
        let known_count = row_count.saturating_sub(summary.missing);
        let other_count = counts.try_fold(known_count, usize::checked_sub)?;
        (other_count > 0 && !summary.categories.is_empty())
            .then(|| format_share(other_count, row_count))
    };
    let optional_rows = [
        build_row(indent("any other"), &count_others),
        build_row(indent("missing"), &|summary, row_count| {
            Some(format_share(summary.missing, row_count))
        }),
    ];
    let has_count = |row: &Vec<String>| row[1..].iter().any(|cell| !["", "0"].contains(&&**cell));
    rows.extend(optional_rows.into_iter().filter(has_count));
    rows
}

fn render_cohort_table(cohort: &Cohort, task: &Task) -> String {
    let classes = (task.classes.iter().map(|class| class.label.clone())).zip(&cohort.by_class);
    let groups: Vec<(String, &CohortGroup)> = [("Working".to_string(), &cohort.working)]
        .into_iter()
        .chain(classes.filter(|(_, group)| group.rows > 0))
        .chain((cohort.held_out.iter()).map(|group| ("Held out".into(), group)))
        .collect();
    let mut headers = vec!["Feature".to_string()];
    headers.extend(
        (groups.iter()).map(|(name, group)| format!("{name}, n\u{a0}=\u{a0}{}", group.rows)),
    );
    let summaries = &cohort.working.features;
    let features = (summaries.iter()).filter_map(|summary| task.get_feature(&summary.name));
    let rows = features.flat_map(|feature| build_feature_rows(feature, &groups));
    let mut caption = "A number is given as its median (first to third quartile), and a category as a count (share of the column's rows). The tested features come first. A feature with no \"missing\" line has no missing value.".to_string();
    let unlisted_count = (task.iter_used_features())
        .filter(|(_, feature)| summaries.iter().all(|summary| summary.name != feature.name))
        .count();
    if unlisted_count > 0 {
        caption += &format!(
            " Not listed: {}.",
            format_count(unlisted_count, "untested feature")
        );
    }
    render_caption(&caption) + &render_block("compact", &render_table(&headers, rows))
}

fn describe_labels(cohort: &Cohort, task: &Task) -> String {
    let label_count = (cohort.label_counts.iter()).fold(0, |sum, count| count.saturating_add(sum));
    let classes = (task.classes.iter().zip(&cohort.label_counts))
        .map(|(class, count)| format!("{} {}", class.label, format_share(*count, label_count)));
    format!(
        "Development used {}, of which {label_count} had a label: {}. Every working row was kept, whatever it lacked.",
        format_count(cohort.working.rows, "working row"),
        classes.collect::<Vec<_>>().join(", ")
    )
}

pub(super) fn render_cohort_section(document: &TreeDocument) -> String {
    let files = (document.data.iter())
        .map(|file| vec![file.name.clone(), file.rows.to_string(), file.hash.clone()]);
    let cohort = match &document.evidence {
        Some(evidence) => {
            render_paragraph(&describe_labels(&evidence.cohort, &document.task))
                + &render_subsection(
                    "Cohort and missing values",
                    &[render_cohort_table(&evidence.cohort, &document.task)],
                )
        }
        None if document.data.is_empty() => render_paragraph(
            "No data was used. Every figure is an estimate from the task and the language model.",
        ),
        None => render_paragraph(
            "The cohort is not described, because the rows were not available. Export the session with its data file.",
        ),
    };
    let files = render_table(&["File", "Rows", "SHA-256"], files);
    render_section("Data", &[files, cohort])
}
