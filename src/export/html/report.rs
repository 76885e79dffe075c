//! The full report, with the items of TRIPOD+AI that a session can supply.

use super::{
    audit_sections::{render_audit_section, render_signatures},
    cohort_section::render_cohort_section,
    elements::{
        render_block, render_definitions, render_paragraph, render_section, render_subsection,
        render_table,
    },
    form::render_form,
    methods_section::render_methods_section,
    metrics_section::{describe_performance, render_metrics_section},
    page::{list_document_findings, render_findings, render_page},
    predictor_sections::{render_formulas, render_rules, render_tree},
};
use crate::{export::TreeDocument, tree::TreeState, util::text::format_count};

/// The reporting items that only the study's authors know.
const AUTHOR_ITEMS: [(&str, &str); 6] = [
    (
        "Intended use",
        "The target population, the intended users, and the decision that the result informs.",
    ),
    (
        "Data and participants",
        "The source, setting and dates of the data, the eligibility criteria, and any treatment received.",
    ),
    (
        "Measurement",
        "How and when the outcome and the predictors were measured, and whether assessors were blinded.",
    ),
    (
        "Sample size and fairness",
        "Why the sample is large enough, and whether performance is acceptable in each demographic group.",
    ),
    (
        "Governance",
        "Ethical approval, funding, conflicts of interest, protocol, registration, data sharing, and public involvement.",
    ),
    (
        "Limitations",
        "Sources of bias, and the plan for external validation and monitoring.",
    ),
];

fn render_summary(document: &TreeDocument, state: &TreeState) -> String {
    let task = &document.task;
    let classes = (task.classes.iter()).map(|class| match class.phrase == class.label {
        true => class.label.clone(),
        false => format!("{} ({})", class.label, class.phrase),
    });
    let predictor = match state.get_active_rule_set() {
        Some(rule_set) => format!("A set of {}", format_count(rule_set.rules.len(), "rule")),
        None => format!(
            "A decision tree with {} and {}",
            format_count(state.count_conditions(), "condition"),
            format_count(state.count_nodes().div_ceil(2), "leaf")
        ),
    };
    let features = match &state.collect_required_features()[..] {
        [] => "no feature".into(),
        names => names.join(", "),
    };
    let classes = classes.collect::<Vec<_>>().join(" or ");
    let policy = document.policy.format_description(task);
    render_definitions([
        ("Outcome", format!("{}: {classes}.", task.target)),
        ("Model", format!("{predictor}, which reads {features}.")),
        (
            "Decision",
            format!("Each {} is decided by {policy}.", task.case),
        ),
        ("Performance", describe_performance(document)),
    ])
}

pub fn render_report(document: &TreeDocument, state: &TreeState) -> String {
    let predictor = match state.get_active_rule_set() {
        Some(rule_set) => render_rules(state, rule_set),
        None => render_tree(state),
    };
    let findings = render_findings(&list_document_findings(document, state));
    let author_items = AUTHOR_ITEMS.map(|(item, text)| vec![item.into(), text.into()]);
    let sections = [
        render_section(
            "Summary",
            &[
                render_summary(document, state),
                render_subsection("Before you sign", &[findings]),
            ],
        ),
        render_section(
            "The model",
            &[
                predictor,
                render_formulas(state),
                render_block(
                    "screen",
                    &render_subsection("Try a case", &[render_form(state)]),
                ),
            ],
        ),
        render_cohort_section(document),
        render_methods_section(document, state),
        render_metrics_section(document, state),
        render_audit_section(document, state),
        render_section(
            "For the authors to add",
            &[
                render_paragraph("TRIPOD+AI also asks for these, which the software cannot know."),
                render_table(&["Item", "What to state"], author_items),
            ],
        ),
        render_signatures(document),
    ];
    render_page(document, &[("class", "report")], &sections)
}
