//! Dialogs that change the selected node.

use super::{apply_edit_and_close, browse::build_command_item};
use crate::{
    controller::{Command, TreeEdit},
    task::Task,
    tree::{NodeId, NodeKind, Probs, Side, SplitTest, StopReason, VetoTarget},
    tui::{
        Action, Effect, EffectsResult, ViewContext,
        widgets::{InputDialog, Menu, MenuItem, parse_percentage},
    },
    util::text::format_percent,
};

pub fn build_edit_menu(cx: ViewContext) -> Menu {
    use Action::*;
    let node_actions: &[Action] = match cx.get_state()[cx.selected_node].is_leaf() {
        true => &[Override, OverrideDecision, ForceFeature, GrowLevel],
        false => &[EditTest, ForceFeature, SetMissingSide, Veto, Prune, Regrow],
    };
    let actions = node_actions
        .iter()
        .chain(&[Note, Steer, Lock, SetClassRates, Beliefs]);
    let title = format!(
        "Edit node {}: {}",
        cx.selected_node,
        cx.get_state().format_node_label(cx.selected_node)
    );
    Menu::new(title, actions.map(|action| build_command_item(*action, cx)))
}

pub fn open_missing_side_menu(cx: ViewContext) -> EffectsResult {
    let (state, node) = (cx.get_state(), cx.selected_node);
    let test = state[node].get_test().ok_or("a leaf has no test")?;
    if !test.can_be_unknown() {
        return Err("this test has an answer for every case, so no value is unknown".into());
    }
    let build_item = |side| {
        let detail = if side == test.missing { "as now" } else { "" };
        MenuItem::new(
            state.format_known_values(node, test, side),
            detail,
            move |_| vec![Effect::apply_edit(TreeEdit::SetMissingSide(node, side))],
        )
    };
    Ok(vec![Effect::push_view(Menu::new(
        format!("When {} is unknown, go to", test.feature),
        Side::BOTH.map(build_item),
    ))])
}

/// The class labels and current percentages for a probability prompt: the first class only for a
/// binary task, otherwise every class.
pub fn format_probability_prompt(task: &Task, probs: &[f64]) -> (String, String) {
    let value_count = if probs.len() == 2 { 1 } else { probs.len() };
    let labels: Vec<_> = task
        .classes
        .iter()
        .take(value_count)
        .map(|class| class.label.as_str())
        .collect();
    let percentages: Vec<_> = probs
        .iter()
        .take(value_count)
        // The suggestion is submitted as it stands, so it must not round to 0 or 100.
        .map(|p| match 100.0 * p {
            points @ 1.0..=99.0 => format!("{points:.0}"),
            points => format!("{}%", (points * 1e4).round() / 1e4),
        })
        .collect();
    (labels.join(", then "), percentages.join(" "))
}

pub fn parse_probabilities(text: &str, class_count: usize) -> Result<Probs, String> {
    let tokens = text.replace(" %", "%");
    let tokens = tokens
        .split_whitespace()
        .map(|token| parse_percentage(token.trim_end_matches(',')));
    let mut probabilities = tokens.collect::<Result<Probs, _>>()?;
    if probabilities.len() + 1 == class_count {
        probabilities.push((1.0 - probabilities.iter().sum::<f64>()).max(0.0));
    }
    let sum: f64 = probabilities.iter().sum();
    match probabilities.len() == class_count && (sum - 1.0).abs() < 0.025 {
        true => Ok(probabilities
            .iter()
            .map(|probability| probability / sum)
            .collect()),
        false if class_count == 2 => Err("type one percentage, such as 35".into()),
        false => Err(format!(
            "type {class_count} percentages that add up to 100, with spaces between"
        )),
    }
}

pub fn build_override_dialog(cx: ViewContext) -> InputDialog {
    let (task, node) = (cx.get_state().get_task(), cx.selected_node);
    let (labels, percentages) =
        format_probability_prompt(task, &cx.get_state().compute_probs(node));
    let question = format!(
        "Of 100 {}, how many are: {labels}? Leave it empty to go back to the estimate.",
        cx.get_state().format_node_rule(node)
    );
    let class_count = task.classes.len();
    let on_submit = move |text: &str, _, _: ViewContext| {
        apply_edit_and_close(TreeEdit::OverrideProbabilities(
            node,
            (!text.is_empty())
                .then(|| parse_probabilities(text, class_count))
                .transpose()?,
        ))
    };
    InputDialog::new(format!("Override node {node}"), question, on_submit)
        .with_selected_text(&percentages)
}

pub fn build_decision_menu(cx: ViewContext) -> Menu {
    let (state, node) = (cx.get_state(), cx.selected_node);
    let build_item = |name: &str, detail, class| {
        MenuItem::new(name, detail, move |_| {
            vec![Effect::apply_edit(TreeEdit::OverrideDecision(node, class))]
        })
    };
    let classes = state
        .get_task()
        .classes
        .iter()
        .zip(state.compute_probs(node))
        .enumerate();
    let classes = classes.map(|(class_index, (class, p))| {
        build_item(&class.label, format_percent(p), Some(class_index))
    });
    let automatic = build_item(
        "automatic",
        state.get_policy().format_description(state.get_task()),
        None,
    );
    Menu::new(
        format!("Decision at node {node}"),
        classes.chain([automatic]),
    )
}

pub fn build_note_dialog(cx: ViewContext) -> InputDialog {
    let node = cx.selected_node;
    let question =
        "Your note goes into every export, and the model reads it when it grows below here.";
    let on_submit = move |text: &str, _, _: ViewContext| {
        apply_edit_and_close(TreeEdit::SetNote(node, text.into()))
    };
    InputDialog::new(format!("Note on node {node}"), question, on_submit)
        .with_text(&cx.get_state()[node].note)
}

pub fn build_steer_dialog(cx: ViewContext) -> InputDialog {
    let node = cx.selected_node;
    let question = "Name a feature to ask first or to avoid, and only its tests move. Other advice grows this subtree again. Your own tests stay.";
    let on_submit = move |text: &str, _, _: ViewContext| {
        Ok(vec![
            Effect::RunCommand(Command::Steer(node, text.into())),
            Effect::CloseView,
        ])
    };
    InputDialog::new(format!("Steer node {node}"), question, on_submit)
        .with_text(&cx.get_state()[node].steer)
}

/// Targets the highlighted candidate, or else the node's test, or else the best allowed candidate
/// of an undecided node.
pub fn build_veto_dialog(
    highlighted_test: Option<&SplitTest>,
    cx: ViewContext,
) -> Result<InputDialog, String> {
    let (state, node) = (cx.get_state(), cx.selected_node);
    let best_allowed_test = state[node]
        .candidates
        .iter()
        .map(|candidate| &candidate.split.test)
        .find(|test| state.is_test_allowed(node, test));
    let is_undecided =
        state[node].is_open() || state[node].kind == NodeKind::Leaf(StopReason::Waiting);
    let test = highlighted_test
        .or(state[node].get_test())
        .or(best_allowed_test.filter(|_| is_undecided));
    let test = test
        .ok_or("there is no test here to veto; select a node that splits")?
        .clone();
    let mut scopes = vec![
        (
            format!(
                "this test: {}",
                state.format_known_values(node, &test, Side::Yes)
            ),
            node,
            VetoTarget::Test(test.clone()),
        ),
        (
            format!("{} in this subtree", test.feature),
            node,
            VetoTarget::Feature(test.feature.clone()),
        ),
        (
            format!("{} in the whole tree", test.feature),
            NodeId::ROOT,
            VetoTarget::Feature(test.feature.clone()),
        ),
    ];
    if let Some((items, _)) = test.get_checklist() {
        scopes.truncate(1);
        scopes[0].0 = format!("the whole checklist {}", test.feature);
        scopes.extend(items.iter().map(|item| {
            let name = format!("the item {}", item.build_label(state.get_task()));
            (name, node, VetoTarget::Test(item.condition.test.clone()))
        }));
    } else if node == NodeId::ROOT {
        scopes.remove(1);
    }
    let names = scopes.iter().map(|scope| scope.0.clone()).collect();
    let on_submit = move |reason: &str, scope: usize, _: ViewContext| {
        let (_, node, target) = scopes[scope].clone();
        apply_edit_and_close(TreeEdit::Veto {
            node,
            target,
            reason: reason.into(),
        })
    };
    Ok(InputDialog::new(
        "Veto",
        "Your reason, which the model is told (Enter alone gives none):",
        on_submit,
    )
    .with_choices(names))
}

pub fn build_veto_list_menu(cx: ViewContext) -> Result<Menu, String> {
    let state = cx.get_state();
    if state.get_vetoes().is_empty() {
        return Err("nothing has been vetoed".into());
    }
    let items = state
        .get_vetoes()
        .iter()
        .enumerate()
        .map(|(veto_index, veto)| {
            let detail = format!("{} (by {})", veto.reason, veto.by);
            MenuItem::new(
                veto.format_target(state.get_task()),
                detail.trim(),
                move |_| vec![Effect::apply_edit(TreeEdit::RemoveVeto(veto_index))],
            )
        });
    Ok(Menu::new("Vetoes: Enter lifts one", items))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn infers_omitted_last_probability() {
        assert_eq!(parse_probabilities("25 %", 2), Ok(vec![0.25, 0.75]));
        assert_eq!(parse_probabilities("50, 25", 3), Ok(vec![0.5, 0.25, 0.25]));
        assert!(parse_probabilities("80 80 80", 3).is_err());
    }
}
