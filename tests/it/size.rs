//! The size of a tree: requested, selected by cross-validation, and changed afterwards.

use std::fmt::Write;

use espalier::{
    controller::{Command, Controller, TreeEdit},
    tree::{Author, NodeId, NodeKind, SplitTest, StopReason, TreeSize},
};

use crate::support::*;

/// Grows `data.csv`, and returns its condition count.
fn grow_and_count(env: &TestEnv, options: &str) -> u64 {
    env.run_expecting_success(&format!(
        "grow data.csv --target outcome --model none --holdout 0 --force -o s.espalier {options}"
    ));
    count_saved_conditions(env)
}

fn count_saved_conditions(env: &TestEnv) -> u64 {
    env.run_and_parse_json("show s.espalier --json")["condition_count"]
        .as_u64()
        .unwrap()
}

/// 300 rows of three uniform features, of which `get_risk` receives the first two.
fn create_env(seed: u64, get_risk: impl Fn(u32, u32) -> f64) -> TestEnv {
    let (env, mut rng) = (TestEnv::new(), fastrand::Rng::with_seed(seed));
    let mut csv = String::from("a,b,c,outcome\n");
    for _ in 0..300 {
        let [a, b, c] = [(); 3].map(|()| rng.u32(..100));
        let outcome = if rng.f64() < get_risk(a, b) {
            "ill"
        } else {
            "well"
        };
        writeln!(csv, "{a},{b},{c},{outcome}").unwrap();
    }
    env.write_file("data.csv", csv);
    env
}

fn list_tests(controller: &Controller) -> Vec<(NodeId, SplitTest)> {
    let nodes = controller.get_state().iter_nodes();
    nodes
        .filter_map(|(id, node)| Some((id, node.get_test()?.clone())))
        .collect()
}

fn resize_tree(controller: &mut Controller, condition_count: u32) {
    run_to_completion(
        controller,
        Command::Edit(TreeEdit::Resize(TreeSize::Conditions(condition_count))),
    );
}

#[test]
fn a_wide_table_is_split_on_its_only_informative_column() {
    let (env, mut rng) = (TestEnv::new(), fastrand::Rng::with_seed(2));
    let mut text: String = (0..160).map(|column| format!("x{column},")).collect();
    text += "y\n";
    for _ in 0..150 {
        let values: Vec<u8> = (0..160).map(|_| rng.u8(..12)).collect();
        text.extend(values.iter().map(|value| format!("{value},")));
        text += if values[157] > 7 { "yes\n" } else { "no\n" };
    }
    env.write_file("wide.csv", text);
    let tree =
        env.run_expecting_success("grow wide.csv --target y --model none --conditions 1 -o s");
    assert!(tree.contains("x157 > 7"), "{tree}");
}

#[test]
fn noise_gives_single_leaf_unless_size_is_requested() {
    let env = create_env(1, |_, _| 0.3);
    assert_eq!(grow_and_count(&env, ""), 0);
    assert!(env.read_file("s.espalier").contains("no_signal"));
    assert_eq!(grow_and_count(&env, "--conditions 3"), 3);
}

#[test]
fn default_size_matches_generating_tree() {
    let env = create_env(2, |a, b| f64::from(a >= 50 && b >= 40));
    assert_eq!(grow_and_count(&env, ""), 2);
}

#[test]
fn every_leaf_has_requested_row_count() {
    let env = create_env(3, |a, b| f64::from(a + b) / 200.0);
    assert!(grow_and_count(&env, "--conditions 15 --min-leaf 40") >= 3);
    let document = env.run_and_parse_json("show s.espalier --json");
    for node in document["nodes"].as_array().unwrap() {
        assert!(node["estimate"]["rows"].as_u64().unwrap() >= 40, "{node}");
    }
}

#[test]
fn options_resize_saved_session() {
    let env = create_env(4, |a, b| f64::from(a + b) / 200.0);
    assert_eq!(grow_and_count(&env, "--conditions 6"), 6);
    for (option, expected_count) in [
        ("--conditions 2", 2),
        ("--conditions 5", 5),
        ("--depth 1", 1),
    ] {
        env.run_expecting_success(&format!("grow s.espalier --model none {option}"));
        assert_eq!(count_saved_conditions(&env), expected_count, "{option}");
    }
}

#[test]
fn pruning_reverses_growth_and_each_resize_is_one_step() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    resize_tree(&mut controller, 0);
    let grow_to = |size| {
        resize_tree(&mut controller, size);
        list_tests(&controller)
    };
    let trees = [1, 2, 3, 4, 5].map(grow_to);
    assert_eq!(trees.each_ref().map(Vec::len), [1, 2, 3, 4, 5]);
    resize_tree(&mut controller, 2);
    assert_eq!(list_tests(&controller), trees[1]);
    resize_tree(&mut controller, 4);
    assert_eq!(list_tests(&controller), trees[3]);
    for expected in [&trees[1], &trees[4]] {
        run_to_completion(&mut controller, Command::Undo);
        assert_eq!(&list_tests(&controller), expected);
    }
}

#[test]
fn pruning_keeps_locks_and_expert_tests() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let [no, yes] = NodeId::ROOT.get_children();
    for edit in [
        TreeEdit::SetLocked(no, true),
        TreeEdit::ForceFeature(yes, "sex".into()),
    ] {
        run_to_completion(&mut controller, Command::Edit(edit));
    }
    let mut expected = list_tests(&controller);
    expected.retain(|(id, _)| id.get_depth() < 2 || id.is_in_subtree(no));
    resize_tree(&mut controller, 0);
    assert_eq!(list_tests(&controller), expected);
    assert!(matches!(
        controller.get_state()[yes].get_split().unwrap().by,
        Author::Expert(_)
    ));
    let error = controller
        .run_command(Command::Edit(TreeEdit::Resize(TreeSize::Conditions(1))))
        .unwrap_err();
    assert!(error.to_string().contains("lock"), "{error}");
}

#[test]
fn growing_one_level_exceeds_size() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    resize_tree(&mut controller, 1);
    let [no, yes] = NodeId::ROOT.get_children();
    run_to_completion(&mut controller, Command::GrowLevel(no));
    run_to_completion(&mut controller, Command::GrowAll(NodeId::ROOT));
    assert_eq!(controller.get_state().count_conditions(), 2);
    assert_eq!(
        controller.get_state()[yes].kind,
        NodeKind::Leaf(StopReason::Size)
    );
}

#[test]
fn arrow_keys_resize_tree_on_screen() {
    let env = create_env(4, |a, b| f64::from(a + b) / 200.0);
    grow_and_count(&env, "--conditions 3");
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen
        .wait_for_text("working,")
        .send_keys("z")
        .wait_for_text("3 conditions: 0.");
    screen.send_keys("h").wait_for_text("2 conditions: 0.");
    screen.send_keys("u").wait_for_text("3 conditions: 0.");
    screen.send_keys(RIGHT).wait_for_text("4 conditions: 0.");
}
