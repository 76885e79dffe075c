//! Dialogs for tree-wide settings: depth, class rates, learning rate and decision policy.

use super::{
    apply_edit_and_close,
    node::{format_probability_prompt, parse_probabilities},
};
use crate::{
    controller::{Command, PAPER_LEARNING_RATE, TreeEdit},
    tree::{DecisionPolicy, GrowthMethod, GrowthOptions, MAX_DEPTH, NodeId},
    tui::{
        Effect, ViewContext,
        widgets::{InputDialog, Menu, MenuItem, parse_number, parse_percentage},
    },
};

pub fn parse_depth(text: &str) -> Result<u32, String> {
    let depth = text
        .parse()
        .ok()
        .filter(|depth| (1..=MAX_DEPTH).contains(depth));
    depth.ok_or(format!("type a whole number from 1 to {MAX_DEPTH}"))
}

pub fn build_depth_dialog(cx: ViewContext) -> InputDialog {
    let on_submit = |text: &str, _, cx: ViewContext| {
        apply_edit_and_close(TreeEdit::SetGrowthOptions(Box::new(GrowthOptions {
            depth: parse_depth(text)?,
            ..cx.get_state().get_options().clone()
        })))
    };
    let dialog = InputDialog::new(
        "Depth",
        "At most how many questions for any one case? Deeper splits are pruned; G grows to it.",
        on_submit,
    );
    dialog.with_selected_text(&cx.get_state().get_options().depth.to_string())
}

pub fn build_class_rates_dialog(cx: ViewContext) -> InputDialog {
    let task = cx.get_state().get_task();
    let (labels, percentages) = format_probability_prompt(
        task,
        &task
            .get_class_priors()
            .unwrap_or_else(|| cx.get_state().compute_probs(NodeId::ROOT)),
    );
    let on_submit = |text: &str, _, cx: ViewContext| {
        apply_edit_and_close(TreeEdit::SetClassRates(parse_probabilities(
            text,
            cx.get_state().get_task().classes.len(),
        )?))
    };
    InputDialog::new(
        "Base rate",
        format!(
            "Of 100 {} where you work, how many are: {labels}?",
            task.pluralize_case()
        ),
        on_submit,
    )
    .with_selected_text(&percentages)
}

pub fn build_learning_rate_dialog(cx: ViewContext) -> InputDialog {
    let node = cx.selected_node;
    let on_submit = move |text: &str, _, _: ViewContext| {
        let calibrate = Command::Calibrate {
            node,
            method: GrowthMethod::Paper,
            learning_rate: parse_percentage(text)?,
            extra_data_path: None,
        };
        Ok(vec![Effect::RunCommand(calibrate), Effect::CloseView])
    };
    let question = "Each label moves its leaf this percentage of the way to certainty:";
    InputDialog::new("Calibrate as the paper does", question, on_submit)
        .with_selected_text(&format!("{}", 100.0 * PAPER_LEARNING_RATE))
}

pub fn build_policy_menu(cx: ViewContext) -> Menu {
    let task = cx.get_state().get_task();
    let mut items = vec![MenuItem::new(
        "the most likely class",
        "every error counts the same",
        |_| {
            vec![Effect::apply_edit(TreeEdit::SetDecisionPolicy(
                DecisionPolicy::MostLikely,
            ))]
        },
    )];
    for (class_index, class) in task.classes.iter().enumerate() {
        let (label, class_count) = (class.label.clone(), task.classes.len());
        items.push(MenuItem::new(
            format!("a missed {label} costs more"),
            "give the cost",
            move |_| {
                let on_submit = move |text: &str, _, cx: ViewContext| {
                    let mut costs = match cx.get_state().get_policy() {
                        DecisionPolicy::Costs(costs) => costs.clone(),
                        _ => vec![1.0; class_count],
                    };
                    costs[class_index] = Some(parse_number(text)?)
                        .filter(|cost| *cost > 0.0)
                        .ok_or("the cost must be greater than 0")?;
                    apply_edit_and_close(TreeEdit::SetDecisionPolicy(DecisionPolicy::Costs(costs)))
                };
                let question =
                    format!("Missing a case of {label} is how many times as bad as another error?");
                vec![Effect::push_view(
                    InputDialog::new("Cost of a miss", question, on_submit).with_selected_text("5"),
                )]
            },
        ));
        let label = class.label.clone();
        items.push(MenuItem::new(
            format!("catch most cases of {label}"),
            "give the sensitivity",
            move |_| {
                let on_submit = move |text: &str, _, _: ViewContext| {
                    apply_edit_and_close(TreeEdit::SetDecisionPolicy(DecisionPolicy::Sensitivity {
                        class: class_index,
                        target: parse_percentage(text)?,
                    }))
                };
                let question = format!("Of 100 cases of {label}, how many should the tree catch?");
                vec![Effect::push_view(
                    InputDialog::new("Sensitivity", question, on_submit).with_selected_text("90"),
                )]
            },
        ));
    }
    Menu::new(
        format!(
            "Leaves now decide by {}",
            cx.get_state().get_policy().format_description(task)
        ),
        items,
    )
}
