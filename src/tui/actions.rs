//! Maps each [`Action`] to effects: it runs a command, or opens a view that collects the command's
//! input.

use super::{
    Action, Effect, EffectsResult, View, ViewContext, dialogs, view::select_next_matching, views,
    widgets::FilePicker, workspace::Workspace,
};
use crate::{
    controller::{Command, PAPER_LEARNING_RATE, PendingConfirmation, TreeEdit},
    learn::labels_contradict_prior,
    tree::{GrowthMethod, GrowthOptions, NodeId, TestKind},
};

fn emit_command(command: Command) -> EffectsResult {
    Ok(vec![Effect::RunCommand(command)])
}

fn push_view(view: impl View + 'static) -> EffectsResult {
    Ok(vec![Effect::push_view(view)])
}

pub fn perform_action(action: Action, workspace: &mut Workspace, cx: ViewContext) -> EffectsResult {
    let (controller, state, node) = (cx.get_controller(), cx.get_state(), cx.selected_node);
    let highlighted_test = workspace
        .get_highlighted_candidate(state)
        .map(|candidate| &candidate.split.test);
    match action {
        Action::Pause => match controller.get_pending_confirmation() {
            None => emit_command(Command::SetPaused(true)),
            Some(PendingConfirmation::Paused) => emit_command(Command::SetPaused(false)),
            Some(confirmation) => Ok(dialogs::build_confirmation_dialog(confirmation, controller)
                .map(Effect::PushView)
                .into_iter()
                .collect()),
        },
        Action::GrowLevel => emit_command(Command::GrowLevel(node)),
        Action::GrowAll => emit_command(Command::GrowAll(node)),
        Action::Regrow => emit_command(Command::Regrow(node)),
        Action::Steer => push_view(dialogs::build_steer_dialog(cx)),
        Action::StepMode => emit_command(Command::SetStepMode(!controller.is_step_mode())),
        Action::Stop => emit_command(Command::Stop),
        Action::Size => views::SizeView::open(cx),
        Action::Conditions => push_view(dialogs::build_conditions_dialog(cx)),
        Action::MinLeaf => push_view(dialogs::build_min_leaf_dialog(cx)),
        Action::Depth => push_view(dialogs::build_depth_dialog(cx)),
        Action::Edit if highlighted_test.is_none() => push_view(dialogs::build_edit_menu(cx)),
        Action::Edit | Action::EditTest => {
            views::open_test_editor(highlighted_test.or(state[node].get_test()), cx)
        }
        Action::ForceFeature => views::open_force_feature_menu(cx),
        Action::DeriveFeature => dialogs::open_formula_menu(cx),
        Action::SetMissingSide => dialogs::open_missing_side_menu(cx),
        Action::OrderCategories => views::open_category_order_menu(cx),
        Action::Override => push_view(dialogs::build_override_dialog(cx)),
        Action::OverrideDecision => push_view(dialogs::build_decision_menu(cx)),
        Action::Note => push_view(dialogs::build_note_dialog(cx)),
        Action::Veto => push_view(dialogs::build_veto_dialog(highlighted_test, cx)?),
        Action::Vetoes => push_view(dialogs::build_veto_list_menu(cx)?),
        Action::Prune => emit_command(Command::Edit(TreeEdit::Prune(node))),
        Action::Lock => emit_command(Command::Edit(TreeEdit::SetLocked(
            node,
            !state[node].locked,
        ))),
        Action::Beliefs => push_view(views::BeliefsView::default()),
        Action::ReviewBeliefs => views::BeliefReviewView::open(cx),
        Action::SetClassRates => push_view(dialogs::build_class_rates_dialog(cx)),
        Action::Undo => emit_command(Command::Undo),
        Action::Redo => emit_command(Command::Redo),
        Action::Calibrate => emit_command(Command::Calibrate {
            node,
            method: GrowthMethod::Guided,
            learning_rate: PAPER_LEARNING_RATE,
            extra_data_path: None,
        }),
        Action::CalibrateByPaper => push_view(dialogs::build_learning_rate_dialog(cx)),
        Action::Refine | Action::RefineByPaper => {
            let method = if action == Action::Refine {
                GrowthMethod::Guided
            } else {
                GrowthMethod::Paper
            };
            let mut options = GrowthOptions {
                method,
                ..state.get_options().clone()
            };
            if state[node]
                .get_test()
                .is_some_and(|test| test.get_kind() == TestKind::Similar)
            {
                options.tests = vec![TestKind::Question];
            }
            views::RefinementView::open(options, cx)
        }
        Action::TextTests => push_view(dialogs::build_text_tests_menu(cx)?),
        Action::ReviewQuestions => {
            let proposal = cx.get_controller().get_proposal();
            push_view(dialogs::build_proposal_dialog(
                proposal.ok_or("no question is proposed; r searches again")?,
            ))
        }
        Action::AskQuestion => push_view(views::build_question_dialog(node, None, cx)?),
        Action::Label => Ok(vec![
            Effect::RunCommand(Command::SuggestRow(None)),
            Effect::push_view(views::LabellingView::default()),
        ]),
        Action::NextFlag => {
            select_next_matching(cx, |node| labels_contradict_prior(&node.estimate))
                .ok_or("there is no node at which the labels contradict the model".into())
        }
        Action::Evaluate => Ok(vec![
            Effect::RunCommand(Command::CrossValidate(None)),
            Effect::push_view(views::EvaluationView::default()),
        ]),
        Action::Drift => push_view(views::build_drift_picker()),
        Action::Rules => views::RulesView::open(cx),
        Action::Policy => push_view(dialogs::build_policy_menu(cx)),
        Action::AddRows => push_view(FilePicker::new("Add a file of labelled rows", |path, _| {
            let calibrate = Command::Calibrate {
                node: NodeId::ROOT,
                method: GrowthMethod::Guided,
                learning_rate: PAPER_LEARNING_RATE,
                extra_data_path: Some(path),
            };
            vec![Effect::RunCommand(calibrate), Effect::CloseView]
        })),
        Action::ExportLabels => push_view(dialogs::build_label_export_dialog(cx)),
        Action::Rows => push_view(views::NodeRowsView::new(cx)?),
        Action::TryCase => push_view(views::TryCaseView::default()),
        Action::Diagram => {
            workspace.show_diagram = !workspace.show_diagram;
            Ok(vec![])
        }
        Action::Zoom => {
            workspace.cycle_zoom();
            Ok(vec![])
        }
        Action::Search => push_view(dialogs::build_search_menu(cx)),
        Action::Calls => push_view(views::LlmCallsView::new(cx)?),
        Action::Activity => push_view(dialogs::build_activity_pager()),
        Action::History => push_view(views::HistoryView::from_latest_state(cx)),
        Action::Comments => push_view(views::CommentsView::new(cx)),
        Action::SetAuthor => push_view(dialogs::build_author_dialog(cx)),
        Action::Approve => views::ApprovalView::approve_selected_node(cx),
        Action::NextUnapproved => select_next_matching(cx, |node| node.approval.is_none())
            .ok_or("every node is approved; E exports".into()),
        Action::ApproveAll => push_view(views::ApprovalView::new(None, cx)),
        Action::Export => push_view(dialogs::build_export_dialog(cx)),
        Action::CopyForReview => push_view(dialogs::build_review_copy_dialog(cx)),
        Action::Relocate => dialogs::open_data_file_menu(cx),
        Action::Model => push_view(dialogs::build_model_menu(cx)),
        Action::Theme => push_view(dialogs::build_theme_menu()),
        Action::StartScreen => Ok(vec![Effect::OpenSession(None)]),
        Action::Palette => push_view(dialogs::build_command_palette(cx)),
        Action::Help => push_view(dialogs::build_help_pager()),
        Action::Quit => Ok(vec![Effect::Quit]),
    }
}
