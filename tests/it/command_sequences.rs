//! Property test: any command sequence leaves a valid tree, replays to the same state, and undoes
//! to the initial state.

use espalier::{
    controller::{Command, Controller, TreeEdit},
    session::Session,
    task::FeatureRole,
    tree::{
        Author, BeliefOverride, DecisionPolicy, GrowthMethod, NodeId, Predicate, Side, Split,
        SplitTest, TreeState, VetoTarget,
    },
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::*;

/// Maps three random values to a command on a node of the current tree.
fn generate_command(
    controller: &Controller,
    (command_kind, index_seed, fraction): (u8, usize, f64),
) -> Command {
    let state = controller.get_state();
    let (node_id, selected_node) = state
        .iter_nodes()
        .nth(index_seed % state.iter_nodes().count())
        .unwrap();
    let feature = ["glucose", "age", "smoker", "sex"][(fraction * 40.0) as usize % 4].to_string();
    let candidate = selected_node
        .candidates
        .get((fraction * 4.0) as usize)
        .map(|candidate| candidate.split.clone());
    let reason = String::new();
    Command::Edit(match (command_kind, candidate) {
        (0, _) => return Command::GrowLevel(node_id),
        (1, _) => return Command::Regrow(node_id),
        (2, _) => return Command::Undo,
        (3, _) => return Command::Redo,
        (4, _) => {
            return Command::Approve {
                node: (fraction < 0.5).then_some(node_id),
                approver: "Tester".into(),
            };
        }
        (5, _) => {
            return Command::Calibrate {
                node: node_id,
                method: if fraction < 0.5 {
                    GrowthMethod::Guided
                } else {
                    GrowthMethod::Paper
                },
                learning_rate: 0.1,
                extra_data_path: None,
            };
        }
        (6, _) => return Command::AcceptProposal,
        (7, _) => {
            return Command::LabelRow(index_seed as u32 % 120, Some(usize::from(fraction < 0.5)));
        }
        (8, _) => return Command::SetStepMode(fraction < 0.3),
        (9, Some(split)) => TreeEdit::Split(node_id, split),
        (10, Some(split)) => TreeEdit::Veto {
            node: node_id,
            target: VetoTarget::Test(split.test),
            reason,
        },
        (11, _) => TreeEdit::Veto {
            node: node_id,
            target: VetoTarget::Feature(feature),
            reason,
        },
        (12, _) => TreeEdit::ForceFeature(node_id, feature),
        (13, _) => TreeEdit::Prune(node_id),
        (14, _) => TreeEdit::SetLocked(node_id, !selected_node.locked),
        (15, _) => TreeEdit::OverrideProbabilities(node_id, Some(vec![fraction, 1.0 - fraction])),
        (16, _) => TreeEdit::SetMissingSide(node_id, Side::from_bool(fraction < 0.5)),
        (17, _) => TreeEdit::OverrideBelief(
            feature,
            Some(if fraction < 0.5 {
                BeliefOverride::Falls(0)
            } else {
                BeliefOverride::Scaled(-1.0)
            }),
        ),
        (18, _) => TreeEdit::SetDecisionPolicy(DecisionPolicy::Sensitivity {
            class: 0,
            target: fraction,
        }),
        (19, _) => TreeEdit::SetFeatureRole(
            feature,
            if fraction < 0.5 {
                FeatureRole::Protected
            } else {
                FeatureRole::Used
            },
        ),
        (20, _) => TreeEdit::RemoveVeto(0),
        _ => {
            let test = SplitTest {
                feature: "glucose".into(),
                predicate: Predicate::Threshold {
                    threshold: (60.0 + 150.0 * fraction).round(),
                },
                missing: Side::No,
            };
            TreeEdit::Split(
                node_id,
                Split {
                    test,
                    by: Author::Data,
                    reason,
                },
            )
        }
    })
}

fn assert_valid_tree(state: &TreeState) {
    assert_eq!(
        state.iter_subtree(NodeId::ROOT).count(),
        state.iter_nodes().count(),
        "a node hangs from nothing"
    );
    for (id, node) in state.iter_nodes() {
        assert!((state.compute_probs(id).iter().sum::<f64>() - 1.0).abs() < 1e-6);
        assert!(!node.is_open(), "node {id} was left growing");
        let Some(test) = node.get_test() else {
            continue;
        };
        let [no, yes] = id
            .get_children()
            .map(|child| state[child].estimate.rows.unwrap());
        assert!(
            no > 0 && yes > 0 && Some(no + yes) == node.estimate.rows,
            "node {id} splits into {no} and {yes}"
        );
        assert_eq!(
            state.find_implied_side(id, test),
            None,
            "node {id} asks what is already known"
        );
        let is_vetoed = |veto: &espalier::tree::Veto| {
            matches!(veto.target, VetoTarget::Feature(_))
                && veto.excludes_test(id, test, state.get_task())
        };
        assert!(
            !state.get_vetoes().iter().any(is_vetoed),
            "node {id} uses a vetoed feature"
        );
        for name in test.list_features() {
            assert_eq!(
                state.get_task().get_feature(name).unwrap().role,
                FeatureRole::Used
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(3), failure_persistence: None, max_shrink_iters: 60, ..ProptestConfig::default() })]

    #[test]
    fn any_command_sequence_preserves_invariants(draws in prop::collection::vec((0..24u8, 0..1000usize, 0.0..1.0), 1..25)) {
        let env = TestEnv::new();
        env.write_file("clinic.csv", generate_clinic_csv(120, 50));
        let mut bench = env.create_grown_controller();
        let start = bench.get_session().replay_prefix(1);
        if draws.len() % 2 == 0 {
            regrow_with_points(&mut bench);
        }
        for draw in draws {
            let (before, command) = (bench.get_state().clone(), generate_command(&bench, draw));
            if bench.run_command(command).is_err() {
                prop_assert_eq!(bench.get_state(), &before);
            }
            // A job may fail, for example if every feature is vetoed. The tree must still be valid.
            drop(wait_for_jobs(&mut bench));
            if bench.get_pending_confirmation().is_some() {
                run_to_completion(&mut bench, Command::SetPaused(false));
            }
            assert_valid_tree(bench.get_state());
        }
        let replayed = Session::open_read_only(&env.get_path("s.espalier")).unwrap();
        prop_assert_eq!(replayed.get_state(), bench.get_state());
        while bench.run_command(Command::Undo).is_ok() {}
        prop_assert_eq!(bench.get_state(), &start);
    }
}
