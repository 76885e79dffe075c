//! Rule sets, from `distill` to a graft.

use espalier::{
    controller::{Command, Controller, OpenedSession, RuleCommand, TreeEdit},
    metrics::Metrics,
    task::FeatureRole,
    tree::{GrowthMethod, NodeId},
};

use crate::support::*;

#[test]
fn distilled_rules_support_predict_approve_and_export() {
    let env = TestEnv::new();
    assert!(
        env.run_expecting_success("distill clinic.csv --target outcome --rules 4 -o r")
            .contains("r1 If ")
    );
    assert!(
        env.run_and_parse_json("eval r --json")["auc"]
            .as_f64()
            .unwrap()
            > 0.8
    );
    env.run_expecting_failure("export r");
    env.run_expecting_success("approve r --by Reviewer");
    env.run_expecting_success("export r -o r.json");
    assert_eq!(
        env.run_and_parse_json("export r.json")["rule_set"]["rules"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    let predicted = env.run_expecting_success("predict r clinic.csv");
    assert!(
        predicted.contains(",r1")
            && predicted == env.run_expecting_success("predict r.json clinic.csv")
    );
    assert!(
        env.run_expecting_failure("predict r clinic.csv --with-model --model none")
            .contains("needs a model")
    );
    env.write_file("few.csv", generate_clinic_csv(100, 18));
    assert!(
        env.run_expecting_failure("distill few.csv --target outcome -o few")
            .contains("label more")
    );
}

#[test]
fn graft_routes_matching_rows_to_one_leaf_and_preserves_other_splits() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    run_to_completion(
        &mut controller,
        Command::Rules(RuleCommand::Distill(NodeId::ROOT, Some(6))),
    );
    let original_state = controller.get_state().clone();
    let rules = &original_state.get_rule_set().unwrap().rules;
    let rule_index = rules
        .iter()
        .position(|rule| rule.conditions.len() > 1)
        .unwrap();
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::GraftRule(NodeId::ROOT, rule_index)),
    );
    let dataset = controller.get_dataset().unwrap();
    let routing_context = original_state.make_routing_context(&dataset.table);
    let matches_rule = routing_context.compile_matcher(&rules[rule_index].conditions);
    let (matching_rows, other_rows): (Vec<_>, Vec<_>) = dataset
        .working_rows
        .iter()
        .partition(|&&row| matches_rule(row));
    let matching_leaves = controller
        .get_state()
        .route_to_leaves(routing_context, &matching_rows);
    assert!(
        original_state.get_active_rule_set().is_none()
            && matching_leaves
                .iter()
                .all(|leaf| *leaf == matching_leaves[0])
    );
    let leaf_pairs = controller
        .get_state()
        .route_to_leaves(routing_context, &other_rows)
        .into_iter()
        .zip(original_state.route_to_leaves(routing_context, &other_rows));
    let mut original_leaf_by_new = std::collections::BTreeMap::new();
    for (new_leaf, original_leaf) in leaf_pairs {
        assert!(
            new_leaf != matching_leaves[0]
                && *original_leaf_by_new
                    .entry(new_leaf)
                    .or_insert(original_leaf)
                    == original_leaf
        );
    }
}

#[test]
fn protecting_feature_removes_it_from_rules() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let distill_command = Command::Rules(RuleCommand::Distill(NodeId::ROOT, None));
    let uses_age = |controller: &Controller| {
        format!("{:?}", controller.get_state().get_rule_set()).contains("\"age\"")
    };
    run_to_completion(&mut controller, distill_command.clone());
    assert!(uses_age(&controller));
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::SetFeatureRole(
            "age".into(),
            FeatureRole::Protected,
        )),
    );
    assert!(!uses_age(&controller));
    run_to_completion(&mut controller, distill_command);
    assert!(
        !uses_age(&controller)
            && !controller
                .get_state()
                .get_rule_set()
                .unwrap()
                .rules
                .is_empty()
    );
}

#[test]
fn new_labels_update_rule_metrics_and_calibration_refits_effects() {
    let env = TestEnv::new();
    env.write_file("few.csv", generate_clinic_csv(300, 40));
    env.run_expecting_success("distill few.csv --target outcome --rules 2 --holdout 0 -o r");
    let mut controller =
        create_controller(OpenedSession::from_session_file(&env.get_path("r")).unwrap());
    let get_label_count = |controller: &Controller| {
        Metrics::from_recorded_counts(controller.get_state())
            .unwrap()
            .labelled
    };
    let original_rules = controller.get_state().get_rule_set().unwrap().rules.clone();
    run_to_completion(&mut controller, Command::LabelRow(299, Some(0)));
    assert_eq!(
        (
            get_label_count(&controller),
            &controller.get_state().get_rule_set().unwrap().rules
        ),
        (41, &original_rules)
    );

    let extra_data_path = Some(env.get_path("clinic.csv"));
    run_to_completion(
        &mut controller,
        Command::Calibrate {
            node: NodeId::ROOT,
            method: GrowthMethod::Guided,
            learning_rate: 0.0,
            extra_data_path,
        },
    );
    run_to_completion(&mut controller, Command::AcceptProposal);
    let refitted_rules = &controller.get_state().get_rule_set().unwrap().rules;
    assert_eq!(
        (get_label_count(&controller), &refitted_rules[0].conditions),
        (300, &original_rules[0].conditions)
    );
    assert_ne!(refitted_rules[0].effect, original_rules[0].effect);
}

#[test]
fn rules_screen_resizes_vetoes_and_undoes() {
    let env = TestEnv::new();
    env.run_expecting_success("distill clinic.csv --target outcome --rules 3 -o r");
    let mut screen = PtyProcess::spawn(&env, "r --model none");
    screen
        .wait_for_text("elbow")
        .wait_for_text("r3")
        .wait_for_stable_screen();
    insta::assert_snapshot!("rules", screen.get_screen_text());
    screen
        .send_keys(RIGHT)
        .wait_for_text("r4")
        .send_keys("v")
        .wait_for_text("Why?")
        .send_keys(ENTER);
    screen.wait_until("three rules", |text| {
        text.contains("with 3:") && !text.contains("r4")
    });
    screen
        .send_keys("u")
        .wait_for_text("r4")
        .send_keys("q")
        .wait_for_exit();
    assert_eq!(
        env.run_and_parse_json("show r --json")["rule_set"]["vetoes"],
        serde_json::json!([])
    );
}
