//! Several cuts of one number, and the order of a feature's categories.

use espalier::{
    controller::{Command, Controller, OpenedSession, TreeEdit},
    task::FeatureKind,
    tree::{BeliefOverride, NodeId, Predicate, Side, SplitTest},
};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;

/// Every age from 1 to 100 in each ward; `ill` is for ages up to 30 in "north" and "west".
fn open_wards(env: &TestEnv) -> Controller {
    let rows = (0..400).map(|index| {
        let (age, ward) = (index / 4 + 1, ["north", "south", "west", "east"][index % 4]);
        let outcome = if age <= 30 && index % 2 == 0 {
            "ill"
        } else {
            "well"
        };
        format!("{age},{ward},{outcome}\n")
    });
    env.write_file(
        "wards.csv",
        format!("age,ward,outcome\n{}", String::from_iter(rows)),
    );
    env.run_expecting_success(
        "grow wards.csv --target outcome --holdout 0 --model none -o w.espalier",
    );
    create_controller(OpenedSession::from_session_file(&env.get_path("w.espalier")).unwrap())
}

fn make_bands_command(thresholds: &[f64]) -> Command {
    let build_test = |&threshold| SplitTest {
        feature: "age".into(),
        predicate: Predicate::Threshold { threshold },
        missing: Side::No,
    };
    Command::Edit(TreeEdit::SplitIntoBands(
        ROOT,
        thresholds.iter().map(build_test).collect(),
    ))
}

fn make_order_command(order: &[&str]) -> Command {
    let order = order.iter().map(|category| category.to_string()).collect();
    Command::Edit(TreeEdit::SetCategoryOrder("ward".into(), Some(order)))
}

fn describe_node(controller: &Controller, id: u32) -> (String, u32) {
    let (state, id) = (controller.get_state(), NodeId::try_from(id).unwrap());
    (
        state.format_node_label(id),
        state[id].estimate.rows.unwrap(),
    )
}

#[test]
fn two_cuts_make_three_bands_in_one_step() {
    let env = TestEnv::new();
    let mut controller = open_wards(&env);
    let original_state = controller.get_state().clone();
    run_to_completion(&mut controller, make_bands_command(&[30.0, 70.0]));
    assert_eq!(
        [2, 6, 7].map(|id| describe_node(&controller, id)),
        [
            ("age ≤ 30 or missing".into(), 120),
            ("age > 30 and ≤ 70".into(), 160),
            ("age > 70".into(), 120)
        ]
    );
    run_to_completion(&mut controller, make_bands_command(&[25.0, 60.0]));
    assert_eq!(
        describe_node(&controller, 6),
        ("age > 25 and ≤ 60".into(), 140)
    );
    assert_eq!(describe_node(&controller, 7), ("age > 60".into(), 160));
    (0..2).for_each(|_| run_to_completion(&mut controller, Command::Undo));
    assert_eq!(*controller.get_state(), original_state);
}

#[test]
fn an_empty_band_changes_nothing() {
    let env = TestEnv::new();
    let mut controller = open_wards(&env);
    let original_state = controller.get_state().clone();
    let result = controller.run_command(make_bands_command(&[30.0, 700.0]));
    assert!(result.and(wait_for_jobs(&mut controller)).is_err());
    assert_eq!(*controller.get_state(), original_state);
}

#[test]
fn a_new_order_keeps_each_row_and_constrains_later_splits() {
    let env = TestEnv::new();
    let mut controller = open_wards(&env);
    let original_state = controller.get_state().clone();
    let list_counts = |controller: &Controller| -> Vec<_> {
        controller
            .get_state()
            .iter_nodes()
            .map(|(_, node)| node.estimate.counts.clone())
            .collect()
    };
    let original_counts = list_counts(&controller);
    let order = ["west", "east", "north", "south"];
    run_to_completion(&mut controller, make_order_command(&order));
    assert_eq!(list_counts(&controller), original_counts);
    assert_eq!(controller.format_cell(0, Some("ward")).unwrap(), "north");
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::ForceFeature(ROOT, "ward".into())),
    );
    let Predicate::Category { yes, no } =
        &controller.get_state()[ROOT].get_test().unwrap().predicate
    else {
        panic!("the root does not test the ward")
    };
    assert_eq!([&no[..], yes].concat(), order);
    (0..2).for_each(|_| run_to_completion(&mut controller, Command::Undo));
    assert_eq!(*controller.get_state(), original_state);
    assert_eq!(controller.format_cell(0, Some("ward")).unwrap(), "north");
}

#[test]
fn a_new_order_lists_every_category_and_resets_the_direction() {
    let env = TestEnv::new();
    let mut controller = open_wards(&env);
    assert!(
        controller
            .run_command(make_order_command(&["west", "west", "north", "south"]))
            .is_err()
    );
    run_to_completion(
        &mut controller,
        make_order_command(&["west", "north", "east", "south"]),
    );
    let direction = TreeEdit::OverrideBelief("ward".into(), Some(BeliefOverride::Falls(0)));
    run_to_completion(&mut controller, Command::Edit(direction));
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::SetCategoryOrder("ward".into(), None)),
    );
    let state = controller.get_state();
    assert!(state.get_belief_overrides().is_empty());
    assert!(matches!(
        state.get_task().features[1].kind,
        FeatureKind::Category { ordered: false, .. }
    ));
}
