//! The effects of manual edits on a tree.

use espalier::{
    controller::{Command, Controller, OpenedSession, TreeEdit, find_current_holdout_evaluation},
    tree::{
        Author, GrowthMethod, NodeId, NodeKind, Predicate, Side, Split, SplitTest, StopReason,
        TreeState, VetoTarget,
    },
};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;

fn to_node_id(id: u32) -> NodeId {
    id.try_into().unwrap()
}

fn apply_edit(controller: &mut Controller, edit: TreeEdit) {
    run_to_completion(controller, Command::Edit(edit));
}

fn split_at_threshold(controller: &mut Controller, node: u32, feature: &str, threshold: f64) {
    let test = SplitTest {
        feature: feature.into(),
        predicate: Predicate::Threshold { threshold },
        missing: Side::No,
    };
    apply_edit(
        controller,
        TreeEdit::Split(
            to_node_id(node),
            Split {
                test,
                by: Author::Data,
                reason: String::new(),
            },
        ),
    );
}

/// Vetoes the root's best candidate, and returns the tests that ranked first and second.
fn veto_best_root_test(controller: &mut Controller) -> [SplitTest; 2] {
    let candidates = &controller.get_state()[ROOT].candidates;
    let tests = [0, 1].map(|rank| candidates[rank].split.test.clone());
    let veto = TreeEdit::Veto {
        node: ROOT,
        target: VetoTarget::Test(tests[0].clone()),
        reason: String::new(),
    };
    apply_edit(controller, veto);
    tests
}

fn list_split_labels(state: &TreeState) -> Vec<(u32, String)> {
    let to_label = |(id, node): (NodeId, &espalier::tree::Node)| {
        Some((
            id.into(),
            node.get_test()?.format_label(Side::Yes, state.get_task()),
        ))
    };
    state.iter_nodes().filter_map(to_label).collect()
}

fn subtree_uses_feature(state: &TreeState, subtree_root: u32, feature: &str) -> bool {
    state
        .iter_subtree(to_node_id(subtree_root))
        .any(|(_, node)| node.get_test().is_some_and(|test| test.feature == feature))
}

#[test]
fn threshold_change_keeps_valid_descendants() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    apply_edit(&mut controller, TreeEdit::Prune(ROOT));
    split_at_threshold(&mut controller, 1, "glucose", 120.0);
    split_at_threshold(&mut controller, 2, "age", 50.0);
    split_at_threshold(&mut controller, 3, "glucose", 150.0);
    split_at_threshold(&mut controller, 7, "age", 40.0);
    apply_edit(
        &mut controller,
        TreeEdit::SetNote(to_node_id(15), "see a specialist".into()),
    );
    split_at_threshold(&mut controller, 1, "glucose", 160.0);
    // `glucose > 160` implies `glucose > 150`, so that split is replaced by its yes child.
    let expected = [(1, "glucose > 160"), (2, "age > 50"), (3, "age > 40")];
    assert_eq!(
        list_split_labels(controller.get_state()),
        expected.map(|(id, label)| (id, label.to_string()))
    );
    assert_eq!(
        controller.get_state()[to_node_id(7)].note,
        "see a specialist"
    );
}

#[test]
fn veto_selects_next_best_split_and_persists_after_regrowth() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let [best_test, next_best_test] = veto_best_root_test(&mut controller);
    assert_eq!(
        controller.get_state()[ROOT].get_test(),
        Some(&next_best_test)
    );
    assert!(
        (4..8).all(|node_id| controller
            .get_state()
            .get_node(to_node_id(node_id))
            .is_some()),
        "the veto left the tree shallower"
    );
    run_to_completion(&mut controller, Command::Regrow(ROOT));
    assert!(
        controller
            .get_state()
            .iter_nodes()
            .all(|(_, node)| node.get_test() != Some(&best_test))
    );
    assert!(
        subtree_uses_feature(controller.get_state(), 2, "glucose")
            && subtree_uses_feature(controller.get_state(), 3, "glucose")
    );

    apply_edit(
        &mut controller,
        TreeEdit::Veto {
            node: to_node_id(2),
            target: VetoTarget::Feature("glucose".into()),
            reason: String::new(),
        },
    );
    assert!(!subtree_uses_feature(controller.get_state(), 2, "glucose"));
    run_to_completion(&mut controller, Command::Regrow(ROOT));
    assert!(
        !subtree_uses_feature(controller.get_state(), 2, "glucose")
            && subtree_uses_feature(controller.get_state(), 3, "glucose")
    );
}

#[test]
fn veto_discards_pending_job_result() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    controller.run_command(Command::Regrow(ROOT)).unwrap();
    // The job proposes glucose, but the veto is applied before its messages are processed.
    controller.wait_for_job_event(std::time::Duration::from_secs(60));
    apply_edit(
        &mut controller,
        TreeEdit::Veto {
            node: ROOT,
            target: VetoTarget::Feature("glucose".into()),
            reason: String::new(),
        },
    );
    assert!(
        !controller.get_state()[ROOT].is_leaf()
            && !subtree_uses_feature(controller.get_state(), 1, "glucose")
    );
}

#[test]
fn jobs_preserve_locked_subtrees_and_overrides() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let leaf = controller
        .get_state()
        .iter_subtree(to_node_id(3))
        .last()
        .unwrap()
        .0;
    apply_edit(
        &mut controller,
        TreeEdit::OverrideProbabilities(leaf, Some(vec![0.5, 0.5])),
    );
    apply_edit(&mut controller, TreeEdit::SetLocked(to_node_id(2), true));
    let snapshot_locked_subtree = |controller: &Controller| {
        controller
            .get_state()
            .iter_subtree(to_node_id(2))
            .map(|(id, node)| {
                (
                    node.get_test().cloned(),
                    controller.get_state().compute_probs(id),
                )
            })
            .collect::<Vec<_>>()
    };
    let expected = snapshot_locked_subtree(&controller);
    run_to_completion(
        &mut controller,
        Command::Calibrate {
            node: ROOT,
            method: GrowthMethod::Paper,
            learning_rate: 0.3,
            extra_data_path: None,
        },
    );
    run_to_completion(&mut controller, Command::AcceptProposal);
    assert_eq!(controller.get_state().compute_probs(leaf), [0.5, 0.5]);
    run_to_completion(&mut controller, Command::Regrow(ROOT));
    assert_eq!(snapshot_locked_subtree(&controller), expected);
    assert!(
        controller
            .run_command(Command::Edit(TreeEdit::Prune(ROOT)))
            .unwrap_err()
            .to_string()
            .contains("locked")
    );
}

#[test]
fn step_mode_waits_at_each_split() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    run_to_completion(&mut controller, Command::SetStepMode(true));
    run_to_completion(&mut controller, Command::Regrow(ROOT));
    assert_eq!(
        controller.get_state()[ROOT].kind,
        NodeKind::Leaf(StopReason::Waiting)
    );
    let second_best_split = controller.get_state()[ROOT].candidates[1].split.clone();
    apply_edit(&mut controller, TreeEdit::Split(ROOT, second_best_split));
    assert_eq!(
        [2, 3].map(|child| controller.get_state()[to_node_id(child)].kind.clone()),
        [0; 2].map(|_| NodeKind::Leaf(StopReason::Waiting))
    );
}

#[test]
fn edit_revokes_affected_approvals_and_invalidates_holdout_evaluation() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    assert!(find_current_holdout_evaluation(controller.get_session()).is_none());
    run_to_completion(
        &mut controller,
        Command::Approve {
            node: None,
            approver: "Tester".into(),
        },
    );
    assert!(find_current_holdout_evaluation(controller.get_session()).is_some());
    split_at_threshold(&mut controller, 2, "age", 33.0);
    assert!(
        controller
            .get_state()
            .iter_nodes()
            .all(|(node_id, node)| node.approval.is_none() == node_id.is_in_subtree(to_node_id(2)))
    );
    assert!(
        controller.get_state().get_tree_approval().is_none()
            && find_current_holdout_evaluation(controller.get_session()).is_none()
    );
    run_to_completion(&mut controller, Command::Undo);
    assert!(controller.get_state().get_tree_approval().is_some());
    assert_eq!(
        controller
            .get_session()
            .get_journal()
            .holdout_evaluations
            .len(),
        1
    );
}

#[test]
fn manual_label_is_counted_and_exported_without_modifying_data_file() {
    let env = TestEnv::new();
    env.write_file("clinic.csv", generate_clinic_csv(300, 40));
    let mut controller = env.create_grown_controller();
    let initial_label_count = controller.get_state()[ROOT].estimate.count_labels();
    run_to_completion(&mut controller, Command::SuggestRow(None));
    let row = controller.get_suggested_row().unwrap();
    run_to_completion(&mut controller, Command::LabelRow(row, Some(0)));
    assert_eq!(
        controller.get_state()[ROOT].estimate.count_labels(),
        initial_label_count + 1
    );
    assert!(
        controller
            .get_suggested_row()
            .is_some_and(|next| next != row)
    );
    run_to_completion(
        &mut controller,
        Command::ExportLabels {
            path: env.get_path("labels.csv"),
            force: false,
        },
    );
    assert_eq!(
        env.read_file("labels.csv"),
        format!("row,outcome\n{},ill\n", row + 1)
    );
    assert_eq!(env.read_file("clinic.csv"), generate_clinic_csv(300, 40));
    let holdout_row = controller.get_dataset().unwrap().held_out[0].0;
    assert!(
        controller
            .run_command(Command::LabelRow(holdout_row, Some(0)))
            .is_err()
    );
}

#[test]
fn veto_uses_recorded_candidate_when_data_is_missing() {
    let env = TestEnv::with_grown_session();
    std::fs::remove_file(env.get_path("clinic.csv")).unwrap();
    let mut controller =
        create_controller(OpenedSession::from_session_file(&env.get_path("s.espalier")).unwrap());
    let [_, next_best_test] = veto_best_root_test(&mut controller);
    assert_eq!(
        controller.get_state()[ROOT].get_test(),
        Some(&next_best_test)
    );
}

#[test]
fn imported_tree_edit_matches_session_and_requires_data() {
    let env = TestEnv::with_fixtures();
    let mut original =
        create_controller(OpenedSession::from_session_file(&env.get_path("v1.espalier")).unwrap());
    // Undo the manual label: it belongs to a row, so exports omit it.
    run_to_completion(&mut original, Command::Undo);
    env.run_expecting_success("export v1.espalier --draft -o tree.json");
    let import_tree = |name| {
        create_controller(
            OpenedSession::from_exported_tree(
                &env.get_path("tree.json"),
                "tester",
                Some(&env.get_path(name)),
                false,
            )
            .unwrap(),
        )
    };
    let mut imported = import_tree("imported.espalier");
    for controller in [&mut original, &mut imported] {
        split_at_threshold(controller, 3, "age", 60.0);
    }
    assert_eq!(
        imported.get_state().compute_probs(to_node_id(6)),
        original.get_state().compute_probs(to_node_id(6))
    );

    std::fs::remove_file(env.get_path("v1.csv")).unwrap();
    let result = import_tree("alone.espalier").run_command(Command::Edit(TreeEdit::ForceFeature(
        to_node_id(3),
        "age".into(),
    )));
    assert!(result.unwrap_err().to_string().contains("no longer there"));
}
