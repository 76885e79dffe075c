//! The dialogs that veto a rule or change one of its conditions.

use crate::{
    controller::RuleCommand,
    tree::{Condition, RuleSet},
    tui::{
        Effect, ViewContext,
        views::condition_input::{format_condition_prompt, parse_predicate},
        widgets::{InputDialog, Menu, MenuItem},
    },
};

pub fn build_rule_veto_dialog(
    rule_index: usize,
    rule_set: &RuleSet,
    cx: ViewContext,
) -> InputDialog {
    let question = format!(
        "Rule out \"{}\". Why? Enter alone gives no reason.",
        rule_set.rules[rule_index].format_conditions(cx.get_state().get_task())
    );
    InputDialog::new("Veto", question, move |reason, _, _| {
        Ok(vec![
            Effect::run_rule_command(RuleCommand::Veto(rule_index, reason.trim().into())),
            Effect::CloseView,
        ])
    })
}

pub fn build_rule_veto_list_menu(rule_set: &RuleSet, cx: ViewContext) -> Menu {
    let items = rule_set
        .vetoes
        .iter()
        .enumerate()
        .map(|(veto_index, veto)| {
            let name = Condition::format_clauses(&veto.conditions, cx.get_state().get_task())
                .join(" and ");
            MenuItem::new(name, &veto.reason, move |_| {
                vec![Effect::run_rule_command(RuleCommand::RemoveVeto(
                    veto_index,
                ))]
            })
        });
    Menu::new("Lift a veto", items)
}

pub fn build_conditions_menu(rule_index: usize, rule_set: &RuleSet, cx: ViewContext) -> Menu {
    let rule_conditions = &rule_set.rules[rule_index].conditions;
    let items = rule_conditions
        .iter()
        .enumerate()
        .flat_map(|(condition_index, condition)| {
            let name = condition
                .test
                .format_label(condition.side, cx.get_state().get_task());
            let (all_conditions, mut remaining_conditions) =
                (rule_conditions.clone(), rule_conditions.clone());
            remaining_conditions.remove(condition_index);
            let disabled_reason = remaining_conditions
                .is_empty()
                .then(|| "a rule needs a condition; v vetoes it".to_string());
            [
                MenuItem::new(format!("Change {name}"), "", move |cx| {
                    vec![Effect::push_view(build_condition_value_dialog(
                        rule_index,
                        all_conditions.clone(),
                        condition_index,
                        cx,
                    ))]
                }),
                MenuItem::new(format!("Drop {name}"), "", move |_| {
                    vec![Effect::run_rule_command(RuleCommand::SetConditions(
                        rule_index,
                        remaining_conditions.clone(),
                    ))]
                })
                .with_disabled_reason(disabled_reason),
            ]
        });
    Menu::new(format!("Edit r{}", rule_index + 1), items)
}

fn build_condition_value_dialog(
    rule_index: usize,
    conditions: Vec<Condition>,
    condition_index: usize,
    cx: ViewContext,
) -> InputDialog {
    let (question, initial_text) =
        format_condition_prompt(&conditions[condition_index], cx.get_state().get_task());
    let on_submit = move |text: &str, _, cx: ViewContext| {
        let mut conditions = conditions.clone();
        conditions[condition_index].test.predicate = parse_predicate(
            &conditions[condition_index],
            text,
            cx.get_state().get_task(),
        )?;
        Ok(vec![
            Effect::run_rule_command(RuleCommand::SetConditions(rule_index, conditions)),
            Effect::CloseView,
        ])
    };
    InputDialog::new("Change a condition", question, on_submit).with_selected_text(&initial_text)
}
