//! The section that says how the model was made.

use super::{
    elements::{render_definitions, render_section},
    page::SOFTWARE,
};
use crate::{
    export::TreeDocument,
    task::FeatureRole,
    tree::{GrowthMethod, TreeSize, TreeState},
    util::text::{format_count, format_percent},
};

fn describe_software(document: &TreeDocument) -> String {
    let version = (document.evidence.as_ref()).map(|evidence| &evidence.software_version);
    match version.filter(|version| *version != env!("CARGO_PKG_VERSION")) {
        Some(version) => {
            format!("Espalier {version} computed the figures, and {SOFTWARE} wrote this report.")
        }
        None => format!("{SOFTWARE}."),
    }
}

fn describe_language_models(document: &TreeDocument) -> String {
    match &document.models[..] {
        [] => "None was used.".into(),
        names => format!(
            "{}. It supplied prior knowledge, and may have seen a published data set in its training.",
            names.join(", ")
        ),
    }
}

fn describe_algorithm(document: &TreeDocument, state: &TreeState) -> String {
    let options = &document.options;
    if state.get_active_rule_set().is_some() {
        return "Candidate rules were taken from gradient-boosted trees, and a few were selected and their effects fitted to the labels.".into();
    }
    let method = match options.method {
        GrowthMethod::Guided => {
            "Binary splits were chosen best first, on class probabilities that blend a Bayesian logistic regression with extremely randomised trees. The language model's beliefs, if any, are the prior, and the labels, if any, update it. A leaf's probability is its observed rate, shrunk toward that fit."
        }
        GrowthMethod::Paper => {
            "The language model proposed each split and estimated its probabilities, as in \"Zero-Shot Decision Tree Construction via Large Language Models\"."
        }
    };
    let size = match options.size {
        TreeSize::Auto => "The size was selected automatically".into(),
        size => format!("The size was set to {size}"),
    };
    let min_leaf = (options.min_leaf).map_or(String::new(), |row_count| {
        format!(" and at least {} in a leaf", format_count(row_count, "row"))
    });
    let kinds: Vec<&str> = options.tests.iter().map(|kind| kind.get_name()).collect();
    format!(
        "{method} {size}, with a depth of at most {}{min_leaf}. Kinds of test allowed: {}.",
        options.depth,
        kinds.join(", ")
    )
}

fn describe_predictors(document: &TreeDocument) -> String {
    let task = &document.task;
    let candidates = format_count(task.iter_used_features().count(), "candidate feature");
    let mut text = format!("{candidates}.");
    for (role, description) in [
        (FeatureRole::Protected, "Protected, and used in no fit"),
        (FeatureRole::Identifier, "Left out as identifiers"),
        (FeatureRole::Ignored, "Left out"),
    ] {
        let features = task.features.iter().filter(|feature| feature.role == role);
        let names: Vec<&str> = features.map(|feature| feature.name.as_str()).collect();
        if !names.is_empty() {
            text += &format!(" {description}: {}.", names.join(", "));
        }
    }
    text
}

/// The holdout, and the case weights if there are any.
fn describe_rows(document: &TreeDocument) -> String {
    let weights = document.options.weight.as_ref().map(|name| {
        format!(" The fit and the scores were weighted by {name}; counts of rows are not.")
    });
    describe_holdout(document) + &weights.unwrap_or_default()
}

fn describe_holdout(document: &TreeDocument) -> String {
    let options = &document.options;
    if document.data.is_empty() || options.holdout == 0.0 {
        return "No rows were held out.".into();
    }
    let method = match &options.holdout_by {
        Some(name) => format!("those with the highest or latest {name}"),
        None => format!("at random with seed {}", options.seed),
    };
    let group = (options.partition.as_ref())
        .filter(|_| options.holdout_by.is_none() || options.group.is_some())
        .and_then(|partition| partition.identity.group_column.as_ref())
        .map_or(String::new(), |name| {
            format!(" Rows with one value of {name} stayed together.")
        });
    format!(
        "About {} of the rows were held out of every fit, {method}.{group}",
        format_percent(options.holdout)
    )
}

fn describe_base_rates(document: &TreeDocument) -> Option<String> {
    let task = &document.task;
    Some(match task.get_class_priors() {
        Some(rates) => format!("The task declares {}.", task.format_probabilities(&rates)),
        None => format!("{}.", document.base_rate_source?.get_description()),
    })
}

pub(super) fn render_methods_section(document: &TreeDocument, state: &TreeState) -> String {
    let base_rates = describe_base_rates(document).map(|text| ("Base rates", text));
    let items = [
        ("Software", describe_software(document)),
        ("Language model", describe_language_models(document)),
        ("Predictors", describe_predictors(document)),
        ("Algorithm", describe_algorithm(document, state)),
        (
            "Missing values",
            "None is imputed to predict. Each test names the branch that a missing value takes."
                .into(),
        ),
        ("Held-out rows", describe_rows(document)),
        (
            "Intervals",
            "All are 95%: DeLong's for an AUC, and Wilson's for a proportion.".into(),
        ),
        (
            "Human input",
            "Every veto and edit is listed under Review, with its author.".into(),
        ),
    ];
    render_section(
        "Methods",
        &[render_definitions(items.into_iter().chain(base_rates))],
    )
}
