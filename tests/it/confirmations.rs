//! A confirmation applies only to the request whose ticket it carries.

use espalier::{
    controller::{
        Command, Controller, PAPER_LEARNING_RATE, PendingConfirmation, RefinementRequest,
    },
    llm::LlmSettings,
    session::Session,
    tree::{GrowthMethod, NodeId, TestKind},
};

use crate::questions::{GROW_ARGS, set_up_notes_fixture};
use crate::support::*;

fn use_model(controller: &mut Controller, spec: &str, base_url: Option<String>) {
    let settings = LlmSettings {
        spec: spec.parse().unwrap(),
        base_url,
        encoder: espalier::llm::EncoderSpec::None,
        max_calls: Some(0),
        use_disk_cache: false,
        ..LlmSettings::default()
    };
    run_to_completion(controller, Command::SetModel(settings));
}

fn start_refinement(controller: &mut Controller) {
    let mut options = controller.get_state().get_options().clone();
    options.tests = [TestKind::Question].into();
    let refinement = RefinementRequest {
        node: NodeId::ROOT,
        options,
        chosen_split: None,
    };
    run_to_completion(controller, Command::Refine(Box::new(refinement)));
}

#[test]
fn confirming_the_budget_never_grants_rows_or_a_download() {
    let (env, server, _) = set_up_notes_fixture();
    env.run_expecting_success(&format!("{GROW_ARGS} --model none"));
    let mut controller =
        create_controller(Session::open(&env.get_path("s.espalier")).unwrap().into());
    use_model(&mut controller, "openai:mock", Some(server.uri()));
    start_refinement(&mut controller);
    assert_eq!(
        controller.get_pending_confirmation(),
        Some(&PendingConfirmation::ExtendBudget)
    );
    let budget_ticket = controller.get_confirmation_ticket().unwrap();

    let assert_hold_survives = |controller: &mut Controller| {
        let expected = controller.get_pending_confirmation().cloned();
        assert!(
            controller
                .run_command(Command::Confirm(budget_ticket))
                .is_err()
        );
        assert!(controller.run_command(Command::SetPaused(false)).is_err());
        assert_eq!(controller.get_pending_confirmation().cloned(), expected);
    };
    use_model(&mut controller, "ollama:mock:cloud", Some(server.uri()));
    assert!(matches!(
        controller.get_pending_confirmation(),
        Some(PendingConfirmation::SendRows { .. })
    ));
    assert_hold_survives(&mut controller);
    let rows_ticket = controller.get_confirmation_ticket().unwrap();
    run_to_completion(&mut controller, Command::Confirm(rows_ticket));
    assert_eq!(
        controller.get_pending_confirmation(),
        Some(&PendingConfirmation::ExtendBudget)
    );

    use_model(&mut controller, "local:owner/absent", None);
    assert!(matches!(
        controller.get_pending_confirmation(),
        Some(PendingConfirmation::Download { .. })
    ));
    assert_hold_survives(&mut controller);
}

#[test]
fn a_reply_to_a_replaced_proposal_changes_nothing() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let [stale_ticket, current_ticket] = [0.5, PAPER_LEARNING_RATE].map(|rate| {
        let (node, method) = (NodeId::ROOT, GrowthMethod::Paper);
        run_to_completion(
            &mut controller,
            Command::Calibrate {
                node,
                method,
                learning_rate: rate,
                extra_data_path: None,
            },
        );
        controller.get_proposal().unwrap().ticket
    });
    assert!(
        controller
            .run_command(Command::Confirm(stale_ticket))
            .is_err()
    );
    assert!(
        controller
            .run_command(Command::RejectProposal(stale_ticket))
            .is_err()
    );
    let expected = controller.get_proposal().unwrap().resulting_state.clone();
    run_to_completion(&mut controller, Command::Confirm(current_ticket));
    assert_eq!(controller.get_state(), &expected);
}
