//! A steer moves the tests of the features that it names, and keeps the expert's work.

use std::collections::BTreeSet;

use espalier::{
    controller::{Command, Controller, TreeEdit},
    llm::LlmSettings,
    tree::{Author, NodeId, Predicate, Side, Split, SplitTest, TreeState},
};
use serde_json::json;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::method};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;

fn build_age_test() -> SplitTest {
    SplitTest {
        feature: "age".into(),
        predicate: Predicate::Threshold { threshold: 47.0 },
        missing: Side::No,
    }
}

/// A grown tree with the expert's test of age at node 2.
fn create_edited_controller(env: &TestEnv) -> Controller {
    let mut controller = env.create_grown_controller();
    let split = Split {
        test: build_age_test(),
        by: Author::Expert("tester".into()),
        reason: String::new(),
    };
    let edit = TreeEdit::Split(ROOT.get_child(Side::No), split);
    run_to_completion(&mut controller, Command::Edit(edit));
    controller
}

/// Steers the root with a served model that gives no token scores, and rejects what a steer avoids.
fn steer_with_model(controller: &mut Controller, text: &str) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(MockServer::builder().start());
    let respond = |request: &Request| {
        let is_rejected = String::from_utf8_lossy(&request.body).contains("avoid");
        let message = json!({ "content": if is_rejected { "No." } else { "Yes." } });
        let choice = json!({ "message": message, "finish_reason": "stop" });
        ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
    };
    runtime.block_on(
        Mock::given(method("POST"))
            .respond_with(respond)
            .mount(&server),
    );
    let settings = LlmSettings {
        spec: "openai:mock".parse().unwrap(),
        base_url: Some(format!("{}/v1", server.uri())),
        use_disk_cache: false,
        ..LlmSettings::default()
    };
    run_to_completion(controller, Command::SetModel(settings));
    run_to_completion(controller, Command::Steer(ROOT, text.into()));
}

fn list_tests(state: &TreeState) -> Vec<&SplitTest> {
    state
        .iter_nodes()
        .filter_map(|(_, node)| node.get_test())
        .collect()
}

#[test]
fn named_category_moves_to_the_top_and_no_other_test_is_new() {
    let env = TestEnv::new();
    let mut controller = create_edited_controller(&env);
    let before = controller.get_state().clone();
    steer_with_model(
        &mut controller,
        "current use is decisive and must be asked first",
    );
    let (old_tests, tests) = (list_tests(&before), list_tests(controller.get_state()));
    assert!(matches!(&tests[0].predicate, Predicate::Category { yes, .. } if yes == &["current"]));
    assert!(tests[1..].iter().all(|test| old_tests.contains(test)));
    assert!(tests.contains(&&build_age_test()));
    assert!(tests.len() <= old_tests.len().max(5));
    run_to_completion(&mut controller, Command::Undo);
    assert_eq!(*controller.get_state(), before);
}

#[test]
fn preferred_feature_moves_up_with_the_experts_threshold() {
    let env = TestEnv::new();
    let mut controller = create_edited_controller(&env);
    steer_with_model(&mut controller, "start with age");
    assert_eq!(
        controller.get_state()[ROOT].get_test(),
        Some(&build_age_test())
    );
}

#[test]
fn overrides_apply_to_the_same_cases_after_a_steer() {
    let env = TestEnv::new();
    let mut controller = create_edited_controller(&env);
    let state = controller.get_state();
    let (leaf, _) = state.iter_nodes().find(|(_, node)| node.is_leaf()).unwrap();
    let edit = TreeEdit::OverrideProbabilities(leaf, Some(vec![0.123, 0.877]));
    run_to_completion(&mut controller, Command::Edit(edit));
    let list_overridden_rows = |controller: &Controller| {
        let (state, data) = (controller.get_state(), controller.get_dataset().unwrap());
        let routing = state.make_routing_context(&data.table);
        let leaves = state.route_to_leaves(routing, &data.working_rows);
        let rows = data.working_rows.iter().copied().zip(leaves);
        rows.filter(|(_, leaf)| state[*leaf].probs_override.is_some())
            .map(|(row, _)| row)
            .collect::<BTreeSet<_>>()
    };
    let expected = list_overridden_rows(&controller);
    steer_with_model(&mut controller, "ask about sex first");
    assert_eq!(list_tests(controller.get_state())[0].feature, "sex");
    assert_eq!(list_overridden_rows(&controller), expected);
}

#[test]
fn rejected_feature_is_replaced_except_in_the_experts_test() {
    let env = TestEnv::new();
    let mut controller = create_edited_controller(&env);
    let root_test = controller.get_state()[ROOT].get_test().cloned();
    steer_with_model(&mut controller, "avoid age");
    let mut tests = list_tests(controller.get_state());
    assert_eq!(Some(tests[0]), root_test.as_ref());
    tests.retain(|test| test.feature == "age");
    assert_eq!(tests, [&build_age_test()]);
}

#[test]
fn locked_tests_do_not_move() {
    let env = TestEnv::new();
    let mut controller = create_edited_controller(&env);
    let [locked_node, free_node] = ROOT.get_children();
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::SetLocked(locked_node, true)),
    );
    let before = controller.get_state().clone();
    steer_with_model(&mut controller, "ask about sex first");
    let state = controller.get_state();
    assert!(
        state
            .iter_subtree(locked_node)
            .eq(before.iter_subtree(locked_node))
    );
    assert_eq!(state[free_node].get_test().unwrap().feature, "sex");
}

#[test]
fn regrowth_under_a_general_steer_keeps_the_experts_test() {
    let env = TestEnv::new();
    let mut controller = create_edited_controller(&env);
    run_to_completion(
        &mut controller,
        Command::Steer(ROOT, "keep it simple".into()),
    );
    let state = controller.get_state();
    assert_eq!(
        state[ROOT.get_child(Side::No)].get_test(),
        Some(&build_age_test())
    );
    assert!(!state.is_growing());
}
