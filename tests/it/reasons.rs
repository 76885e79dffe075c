//! What a split says of its origin, and the model's explanation of it.

use espalier::{
    controller::{Command, Controller, TreeEdit},
    llm::LlmSettings,
    tree::{
        Author, Belief, ElicitationMode, FavouredValues, FeatureEffect, NodeId, Predicate, Side,
        Split, SplitTest, TreeEvent,
    },
};
use serde_json::json;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::method};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;
const SENTENCE: &str = "Sugar damages the walls of blood vessels.";

/// A served model that gives one reply to every request.
struct MockModel {
    server: MockServer,
    runtime: tokio::runtime::Runtime,
}

impl MockModel {
    fn start(reply: &str) -> MockModel {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        let choice = json!({ "message": { "content": reply }, "finish_reason": "stop" });
        let response = ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }));
        runtime.block_on(
            Mock::given(method("POST"))
                .respond_with(response)
                .mount(&server),
        );
        MockModel { server, runtime }
    }

    fn list_requests(&self) -> Vec<String> {
        let requests = self
            .runtime
            .block_on(self.server.received_requests())
            .unwrap();
        let bodies = requests
            .into_iter()
            .map(|request| String::from_utf8(request.body));
        bodies.map(Result::unwrap).collect()
    }

    fn attach(&self, controller: &mut Controller) {
        let settings = LlmSettings {
            spec: "openai:mock".parse().unwrap(),
            base_url: Some(format!("{}/v1", self.server.uri())),
            use_disk_cache: false,
            ..LlmSettings::default()
        };
        run_to_completion(controller, Command::SetModel(settings));
        controller.enable_explanations();
    }
}

/// The belief that "ill" rises with `feature` by `shift` in log-odds.
fn build_belief(feature: &str, shift: f64) -> Belief {
    let belief = json!({
        "feature": feature,
        "effect": FeatureEffect::Slope { shifts: vec![shift / 2.0, -shift / 2.0], cut: None },
        "model": "openai:mock",
        "way": ElicitationMode::Ask,
    });
    serde_json::from_value(belief).unwrap()
}

/// A tree on `label_count` labels, grown again under `beliefs` without calling a model.
fn grow_with_beliefs(env: &TestEnv, label_count: usize, beliefs: Vec<Belief>) -> Controller {
    env.write_file("clinic.csv", generate_clinic_csv(300, label_count));
    let controller = env.create_grown_controller();
    assert_eq!(controller.get_state().get_task().classes[0].label, "ill");
    drop(controller);
    let events = [TreeEvent::Believed {
        node: ROOT,
        beliefs,
    }];
    let entry = json!({"frame": {"stamp": {"by": "tester", "at": "2026-01-01T00:00:00Z"}, "events": events}});
    env.write_file(
        "s.espalier",
        format!("{}{entry}\n", env.read_file("s.espalier")),
    );
    let session = espalier::session::Session::open(&env.get_path("s.espalier")).unwrap();
    let mut controller = create_controller(session.into());
    run_to_completion(&mut controller, Command::Regrow(ROOT));
    controller
}

fn wait_for_explanations(controller: &mut Controller) {
    while controller.get_explaining_node().is_some() {
        controller.wait_for_job_event(std::time::Duration::from_millis(50));
        controller.process_job_events().unwrap();
    }
}

fn explain_tree(env: &TestEnv, belief: Belief, model: &MockModel) -> Controller {
    let mut controller = grow_with_beliefs(env, 300, vec![belief]);
    model.attach(&mut controller);
    wait_for_explanations(&mut controller);
    controller
}

fn set_root_threshold(controller: &mut Controller, feature: &str, threshold: f64) {
    let split = Split {
        test: SplitTest {
            feature: feature.into(),
            predicate: Predicate::Threshold { threshold },
            missing: Side::No,
        },
        by: Author::Expert("tester".into()),
        reason: String::new(),
    };
    run_to_completion(controller, Command::Edit(TreeEdit::Split(ROOT, split)));
    wait_for_explanations(controller);
}

fn get_root_text(controller: &Controller) -> Option<&str> {
    Some(&controller.get_state().find_explanation(ROOT)?.text)
}

#[test]
fn model_is_credited_exactly_if_the_root_differs_without_it() {
    let mut outcomes = vec![];
    for (label_count, feature, shift) in [
        (300, "glucose", 0.1),
        (12, "age", 8.0),
        (12, "glucose", -8.0),
    ] {
        let [without_model, with_model] =
            [vec![], vec![build_belief(feature, shift)]].map(|beliefs| {
                let env = TestEnv::new();
                let mut controller = grow_with_beliefs(&env, label_count, beliefs);
                run_to_completion(&mut controller, Command::GrowLevel(ROOT));
                controller.get_state()[ROOT].candidates[0].split.clone()
            });
        let is_changed = with_model.test.predicate != without_model.test.predicate;
        let is_credited = matches!(with_model.by, Author::Model(_));
        assert_eq!(
            is_credited, is_changed,
            "{with_model:?} against {without_model:?}"
        );
        assert_eq!(
            with_model.reason.contains("with or without the model"),
            !is_changed
        );
        outcomes.push(is_changed);
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn explanation_follows_edits_and_adds_no_undo_step() {
    let (env, model) = (TestEnv::new(), MockModel::start(SENTENCE));
    let mut controller = explain_tree(&env, build_belief("glucose", 2.0), &model);
    let explanation = controller.get_state().find_explanation(ROOT).unwrap();
    assert_eq!(explanation.text, SENTENCE);
    assert_eq!(explanation.association.values, FavouredValues::Higher);
    let journal = controller.get_session().get_journal();
    assert_eq!(journal.peek_undo_step(), Some("regrow from node 1"));

    set_root_threshold(&mut controller, "glucose", 150.0);
    assert_eq!(get_root_text(&controller), Some(SENTENCE));
    set_root_threshold(&mut controller, "age", 50.0);
    assert_eq!(get_root_text(&controller), None);
    run_to_completion(&mut controller, Command::Undo);
    wait_for_explanations(&mut controller);
    assert_eq!(get_root_text(&controller), Some(SENTENCE));
    assert!(
        controller
            .get_session()
            .get_journal()
            .peek_redo_step()
            .is_some()
    );

    // One call serves every cut of glucose, and it holds no value from the table.
    let [request] = &model.list_requests()[..] else {
        panic!("expected one request, got {:?}", model.list_requests());
    };
    let request: serde_json::Value = serde_json::from_str(request).unwrap();
    assert!(
        !request["messages"]
            .to_string()
            .contains(|c: char| c.is_ascii_digit())
    );
}

#[test]
fn no_explanation_is_requested_for_a_direction_that_the_model_did_not_believe() {
    let irrelevant = Belief {
        irrelevant: true,
        ..build_belief("glucose", 2.0)
    };
    for belief in [build_belief("glucose", -0.2), irrelevant] {
        let (env, model) = (TestEnv::new(), MockModel::start(SENTENCE));
        let controller = explain_tree(&env, belief, &model);
        assert_eq!(
            controller.get_state()[ROOT].get_test().unwrap().feature,
            "glucose"
        );
        assert_eq!(
            (get_root_text(&controller), model.list_requests()),
            (None, vec![])
        );
    }
}

#[test]
fn reply_with_a_number_or_the_opposite_direction_is_dropped() {
    for reply in [
        "Glucose above 126 is diagnostic.",
        "It goes with a lower risk of illness.",
    ] {
        let (env, model) = (TestEnv::new(), MockModel::start(reply));
        let controller = explain_tree(&env, build_belief("glucose", 2.0), &model);
        assert_eq!(
            (get_root_text(&controller), model.list_requests().len()),
            (None, 1)
        );
    }
}

#[test]
fn stated_reason_needs_no_call_and_survives_export_with_its_approval() {
    let (env, model) = (TestEnv::new(), MockModel::start("unused"));
    let belief = Belief {
        reason: SENTENCE.into(),
        ..build_belief("glucose", 2.0)
    };
    drop(explain_tree(&env, belief, &model));
    assert!(model.list_requests().is_empty());
    env.run_expecting_success("approve s.espalier --by Tester");
    env.run_expecting_success("export s.espalier -o t.json");
    let tree = env.run_and_parse_json("export t.json");
    assert_eq!(tree["nodes"][0]["explanation"]["text"], SENTENCE);
    assert_eq!(tree["draft"], false);
}

#[test]
fn explanation_that_arrives_after_approval_changes_nothing() {
    let (env, model) = (TestEnv::new(), MockModel::start(SENTENCE));
    let mut controller = grow_with_beliefs(&env, 300, vec![build_belief("glucose", 2.0)]);
    model.attach(&mut controller);
    assert_eq!(controller.get_explaining_node(), Some(ROOT));
    assert!(!controller.is_running());
    let approver = "Tester".into();
    controller
        .run_command(Command::Approve {
            node: None,
            approver,
        })
        .unwrap();
    wait_for_explanations(&mut controller);
    assert_eq!(get_root_text(&controller), None);
    assert!(controller.get_state().get_tree_approval().is_some());
}

#[test]
fn calibration_that_changes_nothing_is_not_a_step() {
    let env = TestEnv::with_grown_session();
    env.run_expecting_success("calibrate s.espalier");
    let tree = env.run_and_parse_json("export s.espalier --draft");
    assert!(
        !tree["history"].to_string().contains("calibrate"),
        "{}",
        tree["history"]
    );
}
