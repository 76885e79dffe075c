//! What lifting a veto restores.

use espalier::{
    controller::{Command, Controller, TreeEdit},
    tree::{NodeId, VetoTarget},
};

use crate::support::*;

fn veto_at_root(controller: &mut Controller, target: VetoTarget) {
    let veto = TreeEdit::Veto {
        node: NodeId::ROOT,
        target,
        reason: String::new(),
    };
    run_to_completion(controller, Command::Edit(veto));
}

#[test]
fn lifting_a_repeated_veto_leaves_no_candidate_marked() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let test = controller.get_state()[NodeId::ROOT]
        .get_test()
        .unwrap()
        .clone();
    (0..2).for_each(|_| veto_at_root(&mut controller, VetoTarget::Test(test.clone())));
    run_to_completion(&mut controller, Command::Edit(TreeEdit::RemoveVeto(0)));
    assert_eq!(controller.get_state().find_veto(NodeId::ROOT, &test), None);
}

#[test]
fn lifting_a_veto_restores_the_ranking_and_gains_from_before_it() {
    let collect_ranking = |controller: &Controller| {
        let candidates = controller.get_state()[NodeId::ROOT].candidates.iter();
        let ranking = candidates.map(|c| (c.split.test.feature.clone(), format!("{:.9}", c.gain)));
        ranking.collect::<Vec<_>>()
    };
    for is_feature_veto in [false, true] {
        let env = TestEnv::new();
        let mut controller = env.create_grown_controller();
        let expected = collect_ranking(&controller);
        let test = controller.get_state()[NodeId::ROOT]
            .get_test()
            .unwrap()
            .clone();
        let target = match is_feature_veto {
            true => VetoTarget::Feature(test.feature),
            false => VetoTarget::Test(test),
        };
        veto_at_root(&mut controller, target);
        run_to_completion(&mut controller, Command::Regrow(NodeId::ROOT));
        assert_ne!(collect_ranking(&controller)[0], expected[0]);
        run_to_completion(&mut controller, Command::Edit(TreeEdit::RemoveVeto(0)));
        let actual = collect_ranking(&controller);
        assert_eq!((&actual[0], actual.len()), (&expected[0], expected.len()));
    }
}
