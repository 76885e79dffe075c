//! A fixed direction holds in the predictions, whatever is done to the tree or the rules.

use std::fmt::Write;

use espalier::{
    controller::{Command, Controller, RuleCommand, TreeEdit},
    data::{Column, Table},
    task::FeatureKind,
    tree::{
        Author, BeliefOverride, Condition, GrowthMethod, NodeId, Predicate, Side, Split, SplitTest,
        TreeState,
    },
};
use fastrand::Rng;

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;
const VALUE_COUNT: usize = 10;

/// A session whose classes depend on `dose`, `age` and `smoker` with no monotone trend.
fn open_random_session(env: &TestEnv, rng: &mut Rng, class_count: usize) -> Controller {
    let cell_classes: Vec<usize> = (0..16).map(|_| rng.usize(..class_count)).collect();
    let mut csv = String::from("dose,age,smoker,outcome\n");
    for _ in 0..160 {
        let (dose, age, smoker) = (
            rng.usize(..VALUE_COUNT),
            rng.usize(..VALUE_COUNT),
            rng.usize(..2),
        );
        let class = match rng.f64() < 0.8 {
            true => cell_classes[dose / 3 * 4 + age / 5 * 2 + smoker],
            false => rng.usize(..class_count),
        };
        let age = if rng.f64() < 0.1 {
            String::new()
        } else {
            age.to_string()
        };
        writeln!(
            csv,
            "{dose},{age},{},{}",
            ["No", "Yes"][smoker],
            ["a", "b", "c"][class]
        )
        .unwrap();
    }
    env.write_file("clinic.csv", csv);
    env.create_grown_controller()
}

/// The probability of `class` at a point. A dose or age of `None` is missing.
fn predict_point(
    state: &TreeState,
    class: usize,
    numbers: [Option<usize>; 2],
    smokes: bool,
) -> f64 {
    let FeatureKind::Category { categories, .. } = &state.get_task().features[2].kind else {
        panic!("smoker is not categorical")
    };
    let code = categories
        .iter()
        .position(|name| (name == "Yes") == smokes)
        .unwrap();
    let numbers = numbers.map(|value| Column::Number(vec![value.map_or(f64::NAN, |v| v as f64)]));
    let columns = numbers
        .into_iter()
        .chain([Column::Category(vec![code as u32])])
        .collect();
    let table = Table {
        row_count: 1,
        columns,
    };
    state
        .predict_rows(state.make_routing_context(&table), &[0])
        .distinct[0]
        .probs[class]
}

/// Checks every pair of grid points that differ by one step in a directed feature.
fn find_violation(state: &TreeState) -> Option<String> {
    let iter_values = || (0..VALUE_COUNT).map(Some).chain([None]);
    for (name, stance) in state.get_belief_overrides() {
        let (class, sign) = match *stance {
            BeliefOverride::Rises(class) => (class, 1.0),
            BeliefOverride::Falls(class) => (class, -1.0),
            BeliefOverride::Scaled(_) => continue,
        };
        for (dose, age) in iter_values().flat_map(|dose| iter_values().map(move |age| (dose, age)))
        {
            for smokes in [false, true] {
                let predict = |dose, smokes| predict_point(state, class, [dose, age], smokes);
                let next = match name.as_str() {
                    "dose" => predict(dose.map(|dose| dose + 1), smokes),
                    _ => predict(dose, true),
                };
                if sign * (next - predict(dose, smokes)) < -1e-9 {
                    return Some(format!("{name} {stance:?} at {dose:?}, {age:?}, {smokes}"));
                }
            }
        }
    }
    None
}

fn build_threshold_test(feature: &str, threshold: f64) -> SplitTest {
    SplitTest {
        feature: feature.into(),
        predicate: Predicate::Threshold { threshold },
        missing: Side::No,
    }
}

fn build_split_edit(node: NodeId, feature: &str, threshold: f64) -> TreeEdit {
    let split = Split {
        test: build_threshold_test(feature, threshold),
        by: Author::Data,
        reason: String::new(),
    };
    TreeEdit::Split(node, split)
}

fn generate_stance_edit(rng: &mut Rng, feature: &str, class_count: usize) -> Command {
    let stance =
        [BeliefOverride::Rises, BeliefOverride::Falls][rng.usize(..2)](rng.usize(..class_count));
    Command::Edit(TreeEdit::OverrideBelief(feature.into(), Some(stance)))
}

fn generate_tree_command(rng: &mut Rng, state: &TreeState) -> Command {
    let class_count = state.get_task().classes.len();
    let nodes: Vec<NodeId> = state.iter_nodes().map(|(id, _)| id).collect();
    let node = rng.choice(nodes.iter().copied()).unwrap();
    let leaves: Vec<NodeId> = nodes
        .into_iter()
        .filter(|id| state[*id].is_leaf())
        .collect();
    let leaf = rng.choice(leaves).unwrap();
    Command::Edit(match rng.usize(..12) {
        0..3 => {
            let weights: Vec<f64> = (0..class_count).map(|_| rng.f64()).collect();
            let total: f64 = weights.iter().sum();
            TreeEdit::OverrideProbabilities(leaf, Some(weights.iter().map(|w| w / total).collect()))
        }
        3 => TreeEdit::OverrideProbabilities(leaf, None),
        4 => TreeEdit::SetLocked(node, !state[node].locked),
        5 => TreeEdit::Prune(node),
        6 => build_split_edit(node, ["dose", "age"][rng.usize(..2)], rng.u8(..9).into()),
        7 => return Command::Regrow(node),
        8 => return Command::GrowLevel(node),
        9 => return generate_stance_edit(rng, "smoker", class_count),
        choice => {
            return Command::Calibrate {
                node,
                method: [GrowthMethod::Paper, GrowthMethod::Guided][choice % 2],
                learning_rate: 0.3,
                extra_data_path: None,
            };
        }
    })
}

#[test]
fn random_edits_and_jobs_keep_a_tree_monotone() {
    for seed in 0..14 {
        let (env, mut rng, class_count) =
            (TestEnv::new(), Rng::with_seed(seed), 2 + seed as usize % 2);
        let mut controller = open_random_session(&env, &mut rng, class_count);
        if seed >= 8 {
            regrow_with_points(&mut controller);
        }
        run_to_completion(
            &mut controller,
            generate_stance_edit(&mut rng, "dose", class_count),
        );
        for _ in 0..20 {
            let (before, command) = (
                controller.get_state().clone(),
                generate_tree_command(&mut rng, controller.get_state()),
            );
            let result = controller.run_command(command.clone());
            if result.and(wait_for_jobs(&mut controller)).is_err() {
                assert_eq!(controller.get_state(), &before);
            }
            if controller.get_proposal().is_some() {
                run_to_completion(&mut controller, Command::AcceptProposal);
            }
            assert_eq!(
                find_violation(controller.get_state()),
                None,
                "seed {seed}: {command:?}"
            );
            for (id, _) in before
                .iter_nodes()
                .filter(|(id, node)| node.is_leaf() && before.is_locked(*id))
            {
                assert_eq!(
                    controller.get_state().compute_probs(id),
                    before.compute_probs(id)
                );
            }
        }
    }
}

#[test]
fn rules_are_monotone_after_a_direction_is_set_and_after_each_refit() {
    for seed in 0..4 {
        let (env, mut rng, class_count) =
            (TestEnv::new(), Rng::with_seed(seed), 2 + seed as usize % 2);
        let mut controller = open_random_session(&env, &mut rng, class_count);
        run_to_completion(
            &mut controller,
            Command::Rules(RuleCommand::Distill(ROOT, Some(6))),
        );
        run_to_completion(
            &mut controller,
            Command::Rules(RuleCommand::UseForPrediction(true)),
        );
        for command in [
            generate_stance_edit(&mut rng, "dose", class_count),
            generate_stance_edit(&mut rng, "smoker", class_count),
            Command::Rules(RuleCommand::Resize(10)),
            Command::Rules(RuleCommand::Veto(0, String::new())),
            Command::Rules(RuleCommand::Distill(ROOT, None)),
        ] {
            run_to_completion(&mut controller, command.clone());
            assert!(controller.get_state().get_active_rule_set().is_some());
            assert_eq!(
                find_violation(controller.get_state()),
                None,
                "seed {seed}: {command:?}"
            );
        }
    }
}

/// Glucose at the root, and age 50 on both sides of it: leaves 4 and 6 are young, 5 and 7 old.
fn open_four_leaf_tree(env: &TestEnv) -> Controller {
    let mut controller = env.create_grown_controller();
    let [low, high] = ROOT.get_children();
    for edit in [
        TreeEdit::Prune(ROOT),
        build_split_edit(ROOT, "glucose", 140.0),
        build_split_edit(low, "age", 50.0),
        build_split_edit(high, "age", 50.0),
        TreeEdit::OverrideBelief(
            "glucose".into(),
            Some(BeliefOverride::Rises(get_ill_class(&controller))),
        ),
    ] {
        run_to_completion(&mut controller, Command::Edit(edit));
    }
    controller
}

fn get_ill_class(controller: &Controller) -> usize {
    let mut classes = controller.get_state().get_task().classes.iter();
    classes.position(|class| class.label == "ill").unwrap()
}

#[test]
fn an_override_moves_comparable_leaves_only_and_a_contradicting_one_is_refused() {
    let env = TestEnv::new();
    let mut controller = open_four_leaf_tree(&env);
    let ill = get_ill_class(&controller);
    let get_risks = |controller: &Controller| {
        [4, 5, 6, 7]
            .map(|id: u32| controller.get_state().compute_probs(id.try_into().unwrap())[ill])
    };
    let build_override = |id: u32, risk: Option<f64>| {
        let probs = risk.map(|risk| {
            (0..2)
                .map(|class| if class == ill { risk } else { 1.0 - risk })
                .collect()
        });
        Command::Edit(TreeEdit::OverrideProbabilities(
            id.try_into().unwrap(),
            probs,
        ))
    };
    let initial = get_risks(&controller);
    run_to_completion(&mut controller, build_override(4, Some(0.99)));
    assert_eq!(get_risks(&controller), [0.99, initial[1], 0.99, initial[3]]);

    let error = controller
        .run_command(build_override(6, Some(0.5)))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("ill only rises with glucose") && error.contains("nodes 4 and 6"),
        "{error}"
    );
    // No change of glucose alone leads from leaf 4 to leaf 7.
    run_to_completion(&mut controller, build_override(7, Some(0.5)));
    run_to_completion(&mut controller, build_override(7, None));
    run_to_completion(&mut controller, build_override(4, None));
    assert_eq!(get_risks(&controller), initial);
}

#[test]
fn a_direction_that_a_locked_tree_contradicts_is_refused() {
    let env = TestEnv::new();
    let mut controller = open_four_leaf_tree(&env);
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::SetLocked(ROOT, true)),
    );
    let stance = TreeEdit::OverrideBelief(
        "age".into(),
        Some(BeliefOverride::Falls(get_ill_class(&controller))),
    );
    controller.run_command(Command::Edit(stance)).unwrap();
    let error = wait_for_jobs(&mut controller).unwrap_err();
    assert!(
        error.to_string().contains("ill only falls with age"),
        "{error}"
    );
}

#[test]
fn a_rule_edit_that_contradicts_a_direction_is_refused() {
    let env = TestEnv::new();
    let mut controller = open_four_leaf_tree(&env);
    run_to_completion(
        &mut controller,
        Command::Rules(RuleCommand::Distill(ROOT, Some(3))),
    );
    let before = controller.get_state().clone();
    let band = [(100.0, Side::Yes), (150.0, Side::No)].map(|(threshold, side)| Condition {
        test: build_threshold_test("glucose", threshold),
        side,
    });
    controller
        .run_command(Command::Rules(RuleCommand::SetConditions(0, band.into())))
        .unwrap();
    let error = wait_for_jobs(&mut controller).unwrap_err().to_string();
    assert!(error.contains("ill only rises with glucose"), "{error}");
    assert_eq!(controller.get_state(), &before);
}
