//! Edits that need a fit run as jobs, and remain one undo step.

use espalier::{
    controller::{Command, Controller, OpenedSession, PAPER_LEARNING_RATE, RuleCommand, TreeEdit},
    session::Session,
    tree::{GrowthMethod, InvalidEvent, NodeId, TreeEvent, VetoTarget},
};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;

/// Starts a veto of the root's feature, and returns that feature.
fn start_root_veto(controller: &mut Controller) -> String {
    let feature = controller.get_state()[ROOT]
        .get_test()
        .unwrap()
        .feature
        .clone();
    let veto = TreeEdit::Veto {
        node: ROOT,
        target: VetoTarget::Feature(feature.clone()),
        reason: String::new(),
    };
    controller.run_command(Command::Edit(veto)).unwrap();
    feature
}

#[test]
fn commands_after_a_pending_veto_run_in_order() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let original_state = controller.get_state().clone();
    let feature = start_root_veto(&mut controller);
    assert!(controller.is_running() && *controller.get_state() == original_state);
    let approval = Command::Approve {
        node: None,
        approver: "Ann".into(),
    };
    assert!(controller.run_command(approval).is_err());
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::SetNote(ROOT, "checked".into())),
    );
    assert_eq!(
        controller.take_status_message().unwrap(),
        "note on node 1: checked"
    );
    assert!(
        !controller
            .get_state()
            .collect_required_features()
            .contains(&feature.as_str())
    );
    (0..2).for_each(|_| run_to_completion(&mut controller, Command::Undo));
    assert_eq!(*controller.get_state(), original_state);
}

#[test]
fn closing_the_session_saves_a_pending_edit() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let path = controller.get_session().get_path().to_owned();
    start_root_veto(&mut controller);
    drop(controller);
    let session = Session::open_read_only(&path).unwrap();
    assert_eq!(session.get_state().get_vetoes().len(), 1);
}

#[test]
fn base_rates_are_saved_at_once_and_their_refit_survives_a_crash() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let original_state = controller.get_state().clone();
    let edit = TreeEdit::SetClassRates(vec![0.05, 0.95]);
    controller.run_command(Command::Edit(edit)).unwrap();
    assert_eq!(
        controller.get_state().get_task().classes[0].rate,
        Some(0.05)
    );
    assert_eq!(controller.get_state()[ROOT], original_state[ROOT]);
    let copy_path = env.get_path("crashed.espalier");
    std::fs::copy(controller.get_session().get_path(), &copy_path).unwrap();
    wait_for_jobs(&mut controller).unwrap();
    assert_ne!(controller.get_state()[ROOT], original_state[ROOT]);
    let reopened = create_controller(OpenedSession::from_session_file(&copy_path).unwrap());
    assert_eq!(reopened.get_state(), controller.get_state());
    run_to_completion(&mut controller, Command::Undo);
    assert_eq!(*controller.get_state(), original_state);
}

#[test]
fn a_changed_rule_set_discards_a_proposal() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let calibrate = Command::Calibrate {
        node: ROOT,
        method: GrowthMethod::Paper,
        learning_rate: PAPER_LEARNING_RATE,
        extra_data_path: None,
    };
    run_to_completion(&mut controller, calibrate);
    assert!(controller.get_proposal().is_some());
    run_to_completion(
        &mut controller,
        Command::Rules(RuleCommand::Distill(ROOT, Some(2))),
    );
    assert!(controller.get_proposal().is_none());
}

#[test]
fn each_invalid_value_has_its_own_error() {
    let env = TestEnv::new();
    let controller = env.create_grown_controller();
    let state = controller.get_state();
    let (node, _) = state.iter_nodes().last().unwrap();
    let override_probs = |probs| TreeEvent::Overridden {
        node,
        probs: Some(probs),
    };
    for (event, expected) in [
        (
            override_probs(vec![1.0]),
            InvalidEvent::ClassCountMismatch {
                expected: 2,
                actual: 1,
            },
        ),
        (
            override_probs(vec![0.5, 0.6]),
            InvalidEvent::InvalidProbabilities(vec![0.5, 0.6]),
        ),
        (
            TreeEvent::Decided {
                node,
                class: Some(2),
            },
            InvalidEvent::ClassNotFound(2),
        ),
        (TreeEvent::Unvetoed(0), InvalidEvent::VetoNotFound(0)),
    ] {
        assert_eq!(state.with_events(&[event]).unwrap_err(), expected);
    }
}

#[test]
fn session_format_0_is_reported_as_damage() {
    let env = TestEnv::new();
    env.write_file("zero.espalier", "{\"espalier_session\":0}\n");
    let error = env.run_expecting_failure("show zero.espalier");
    assert!(error.contains("format 0, which does not exist"), "{error}");
}
