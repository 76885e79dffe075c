//! The missing test, in trees and in rules.

use espalier::{
    controller::{Command, Controller, OpenedSession, TreeEdit},
    tree::{BeliefOverride, Condition, NodeId, Predicate, Side, SplitTest, VetoTarget},
};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;

/// Runs `subcommand` on a table whose outcome is "yes" exactly where the column `signal` is blank.
fn learn_from_blanks(
    env: &TestEnv,
    subcommand: &str,
    format_value: fn(usize) -> String,
) -> Controller {
    let rows = (0..90).map(|index| match index % 3 {
        0 => format!("{},,yes\n", 20 + index * 7 % 50),
        _ => format!("{},{},no\n", 20 + index * 7 % 50, format_value(index)),
    });
    env.write_file(
        "blanks.csv",
        format!("age,signal,outcome\n{}", String::from_iter(rows)),
    );
    env.run_expecting_success(&format!(
        "{subcommand} blanks.csv --target outcome --holdout 0 --model none -o b.espalier"
    ));
    create_controller(OpenedSession::from_session_file(&env.get_path("b.espalier")).unwrap())
}

fn format_amount(index: usize) -> String {
    (30 + index * 11 % 40).to_string()
}

fn format_tick(_: usize) -> String {
    "x".into()
}

#[test]
fn trees_and_rules_split_on_a_blank_number_or_tick() {
    let expected = SplitTest::from_missing("signal");
    for format_value in [format_amount, format_tick] {
        for subcommand in ["grow", "distill"] {
            let controller = learn_from_blanks(&TestEnv::new(), subcommand, format_value);
            assert_eq!(
                *controller.get_state().collect_active_tests()[0],
                expected,
                "{subcommand}"
            );
        }
    }
}

#[test]
fn one_rule_suffices_when_the_blank_decides_the_outcome() {
    let controller = learn_from_blanks(&TestEnv::new(), "distill", format_amount);
    assert_eq!(controller.get_state().collect_active_tests().len(), 1);
}

#[test]
fn the_test_is_not_used_unless_listed() {
    for subcommand in ["grow --tests threshold,category", "grow --tests threshold"] {
        let controller = learn_from_blanks(&TestEnv::new(), subcommand, format_amount);
        let tests = controller.get_state().collect_active_tests();
        assert!(
            tests
                .iter()
                .all(|test| test.predicate != Predicate::Missing)
        );
    }
}

#[test]
fn an_unseen_category_is_recorded() {
    let env = TestEnv::new();
    drop(learn_from_blanks(&env, "grow", format_tick));
    env.write_file("new.csv", "age,signal\n30,x\n30,other\n30,\n30,NA\n");
    let output = env.run_expecting_success("predict b.espalier new.csv");
    let decisions = output
        .lines()
        .skip(1)
        .filter_map(|line| line.split(',').next());
    assert_eq!(Vec::from_iter(decisions), ["no", "no", "yes", "yes"]);
}

#[test]
fn paths_through_a_missing_test_read_and_imply_correctly() {
    let env = TestEnv::new();
    let controller = learn_from_blanks(&env, "grow", format_amount);
    let (state, task) = (controller.get_state(), controller.get_state().get_task());
    let missing_test = SplitTest::from_missing("signal");
    let cut = SplitTest {
        predicate: Predicate::Threshold { threshold: 50.0 },
        ..missing_test.clone()
    };
    let make_condition = |test: &SplitTest, side| Condition {
        test: test.clone(),
        side,
    };
    let [recorded, blank] = Side::BOTH.map(|side| make_condition(&missing_test, side));
    let [low, high_or_blank] = Side::BOTH.map(|side| make_condition(&cut, side));
    for (path, expected) in [
        (vec![recorded.clone()], "signal is recorded"),
        (vec![recorded, high_or_blank.clone()], "signal is above 50"),
        (vec![high_or_blank.clone(), blank], "signal is not recorded"),
    ] {
        assert_eq!(
            Condition::format_clauses_with_missing(&path, task),
            [expected]
        );
    }
    assert_eq!(missing_test.find_implied_side(&[low], task), Some(Side::No));
    assert_eq!(missing_test.find_implied_side(&[high_or_blank], task), None);
    assert_eq!(
        ROOT.get_children()
            .map(|node| state.find_implied_side(node, &cut)),
        [None, Some(Side::Yes)]
    );
    assert_eq!(
        state.format_node_label(ROOT.get_child(Side::Yes)),
        "signal is not recorded"
    );
}

#[test]
fn a_direction_leaves_the_test_alone_and_a_veto_removes_it() {
    let test = SplitTest::from_missing("signal");
    for direction in [BeliefOverride::Rises(0), BeliefOverride::Falls(0)] {
        let env = TestEnv::new();
        let mut controller = learn_from_blanks(&env, "grow", format_amount);
        let decisions = controller.get_state().compute_decisions();
        let edit = TreeEdit::OverrideBelief("signal".into(), Some(direction));
        run_to_completion(&mut controller, Command::Edit(edit));
        assert_eq!(controller.get_state().compute_decisions(), decisions);
        let veto = TreeEdit::Veto {
            node: ROOT,
            target: VetoTarget::Test(test.clone()),
            reason: String::new(),
        };
        run_to_completion(&mut controller, Command::Edit(veto));
        assert!(
            !controller
                .get_state()
                .collect_active_tests()
                .contains(&&test)
        );
    }
}
