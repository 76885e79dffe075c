//! The dialogs that the metrics screen opens.

use super::pages::build_table_lines;
use crate::{
    controller::{Command, EvaluationRows},
    metrics::tabulate_groups,
    questions::AnswerRoute,
    task::FeatureKind,
    tui::{
        Effect, ViewContext,
        widgets::{InputDialog, Menu, MenuItem, Pager},
    },
};

pub fn open_group_menu(rows: EvaluationRows, cx: ViewContext) -> Effect {
    let features = cx.get_state().get_task().features.iter();
    let columns = features.filter(|feature| matches!(feature.kind, FeatureKind::Category { .. }));
    let items = columns.map(|feature| {
        let name = feature.name.clone();
        MenuItem::new(&feature.name, "", move |cx| {
            let table = match cx.get_controller().compute_evaluation(rows, Some(&name)) {
                Ok(report) => tabulate_groups(&report.groups),
                Err(error) => return vec![Effect::ShowError(error.to_string())],
            };
            let title = match rows {
                EvaluationRows::HeldOut => format!("Held out, by {name}"),
                _ => format!("Cross-validated, by {name}"),
            };
            let pager = Pager::new(title, 76, move |cx, width| {
                build_table_lines(&table, width, cx.theme)
            });
            vec![Effect::push_view(pager)]
        })
    });
    Effect::push_view(Menu::new("Break down by", items))
}

pub fn open_holdout_dialog(cx: ViewContext) -> Effect {
    let text = "The held-out rows score this very tree, hand edits included. Each look is recorded, and the report counts them: a tree that is edited until it does well on them has been fitted to them.";
    let open_score = |route| {
        move |_: ViewContext| {
            vec![
                Effect::CloseView,
                Effect::RunCommand(Command::EvaluateHoldout(route)),
            ]
        }
    };
    let tests = cx.get_state().collect_active_tests();
    let has_fast_route = tests
        .iter()
        .any(|test| test.get_answer_classifier().is_some());
    let route_text = match has_fast_route {
        true => {
            " The model answers each question, as it does for new cases. The fast route uses the questions' classifiers, as --fast does."
        }
        false => "",
    };
    let mut dialog = Pager::from_text("Open the held-out score?", format!("{text}{route_text}"))
        .with_key_handler(("y", "open it"), open_score(AnswerRoute::Model));
    if has_fast_route {
        dialog = dialog.with_key_handler(
            ("f", "by the fast route"),
            open_score(AnswerRoute::Classifier),
        );
    }
    match cx.get_controller().check_holdout_available() {
        Ok(()) => Effect::push_view(dialog),
        Err(error) => Effect::ShowError(error.to_string()),
    }
}

pub fn open_fold_count_dialog() -> Effect {
    let on_submit = |text: &str, _, _: ViewContext| {
        let fold_count = text.trim().parse().ok().filter(|count: &usize| *count >= 2);
        let fold_count = fold_count.ok_or("type a whole number of at least 2")?;
        let command = Command::CrossValidate(Some(fold_count));
        Ok(vec![Effect::CloseView, Effect::RunCommand(command)])
    };
    Effect::push_view(InputDialog::new(
        "Cross-validation",
        "How many folds?",
        on_submit,
    ))
}
