//! The belief review, over a session that the embedded model grew.

use espalier::{
    controller::{Command, TreeEdit},
    session::Session,
    tree::{Author, BeliefOverride, NodeId, Split, TreeState},
};

use crate::support::*;

#[test]
fn each_answer_and_skip_is_one_undo_step() {
    let env = TestEnv::with_fixtures();
    let read_state = || {
        let session = Session::open_read_only(&env.get_path("v1.espalier")).unwrap();
        session.get_state().clone()
    };
    let mut screen = PtyProcess::spawn(&env, "v1.espalier --model none");
    let first_screen = screen
        .wait_for_text("working,")
        .send_keys("y")
        .wait_for_text(" left)")
        .get_screen_text();
    let title = first_screen.split(" left)").next().unwrap();
    let count: usize = title.rsplit('(').next().unwrap().parse().unwrap();
    let before = read_state();
    for (key, remaining_count) in [("n", count - 1), ("s", count - 2), ("u", count - 1)] {
        screen
            .send_keys(key)
            .wait_for_text(&format!("({remaining_count} left)"));
        assert_eq!(
            read_state().get_belief_overrides().len(),
            before.get_belief_overrides().len() + 1
        );
    }
    screen
        .send_keys("u")
        .wait_for_text(&format!("({count} left)"));
    assert_eq!(read_state(), before);
}

#[test]
fn correction_grows_the_tree_again_around_the_experts_test() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let root = NodeId::ROOT;
    let split = Split {
        by: Author::Expert("tester".into()),
        ..controller.get_state()[root].get_split().unwrap().clone()
    };
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::Split(root, split.clone())),
    );
    let edit = TreeEdit::CorrectBelief("age".into(), BeliefOverride::Falls(0));
    assert!(
        list_age_effects(controller.get_state())
            .iter()
            .any(|effect| *effect > 0.0)
    );
    run_to_completion(&mut controller, Command::Edit(edit));
    let state = controller.get_state();
    assert_eq!(state[root].get_split(), Some(&split));
    // A refit alone would keep the old tests of age, with equal sides.
    assert!(list_age_effects(state).iter().all(|effect| *effect < 0.0));
}

/// For each test of age, the probability of class 0 on its yes side minus that on its no side.
fn list_age_effects(state: &TreeState) -> Vec<f64> {
    let age_nodes = state
        .iter_nodes()
        .filter(|(_, node)| node.get_test().is_some_and(|test| test.feature == "age"));
    age_nodes
        .map(|(id, _)| id.get_children().map(|child| state.compute_probs(child)[0]))
        .map(|[no, yes]| yes - no)
        .collect()
}
