//! Points tests: growth, editing, vetoes, directions and the editor.

use std::fmt::Write;

use espalier::{
    controller::{Command, Controller, OpenedSession, TreeEdit},
    tree::{
        Author, BeliefOverride, ChecklistItem, NodeId, Side, Split, SplitTest, TestKind, TreeState,
        VetoTarget,
    },
};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;
const GROW_ARGS: &str = "grow clinic.csv --target outcome --model none --holdout 0 -o s.espalier";
const PLANTED_ITEMS: &str = "age > 65 (1), confusion: yes (2), pressure ≤ 90 (1)";

/// The log-odds are 1.5 times the total of [`PLANTED_ITEMS`], less 3. `height` is noise.
fn create_planted_env() -> TestEnv {
    let (env, mut rng) = (TestEnv::new(), fastrand::Rng::with_seed(3));
    let mut csv = String::from("age,confusion,pressure,height,outcome\n");
    for _ in 0..1200 {
        let (age, is_confused) = ([40, 50, 65, 66, 80][rng.usize(..5)], rng.bool());
        let (pressure, height) = ([80, 90, 91, 120][rng.usize(..4)], rng.u32(150..190));
        let total = u32::from(age > 65) + 2 * u32::from(is_confused) + u32::from(pressure <= 90);
        let is_ill = rng.f64() < 1.0 / (1.0 + (3.0 - 1.5 * f64::from(total)).exp());
        let (confusion, outcome) = (
            ["no", "yes"][usize::from(is_confused)],
            ["well", "ill"][usize::from(is_ill)],
        );
        writeln!(csv, "{age},{confusion},{pressure},{height},{outcome}").unwrap();
    }
    env.write_file("clinic.csv", csv);
    env.write_file(
        "task.toml",
        "target = 'outcome'\n[classes]\nill = 'is ill'\nwell = 'is well'\n",
    );
    env
}

/// A session whose tree is one checklist of three items, cut at several totals.
fn grow_checklist(env: &TestEnv) -> Controller {
    env.run_expecting_success(&format!(
        "{GROW_ARGS} --task task.toml --tests points --conditions 3"
    ));
    create_controller(OpenedSession::from_session_file(&env.get_path("s.espalier")).unwrap())
}

fn get_items(state: &TreeState) -> Vec<ChecklistItem> {
    let checklists = state.list_checklists();
    assert_eq!(checklists.len(), 1, "{checklists:?}");
    checklists[0].items.to_vec()
}

fn count_leaves(state: &TreeState) -> usize {
    state
        .iter_nodes()
        .filter(|(_, node)| node.is_leaf())
        .count()
}

fn apply_edit(controller: &mut Controller, edit: TreeEdit) {
    run_to_completion(controller, Command::Edit(edit));
}

fn apply_veto(controller: &mut Controller, target: VetoTarget) {
    apply_edit(
        controller,
        TreeEdit::Veto {
            node: ROOT,
            target,
            reason: String::new(),
        },
    );
}

#[test]
fn growth_recovers_a_planted_checklist_with_one_band_for_each_total() {
    let env = create_planted_env();
    let controller = grow_checklist(&env);
    let state = controller.get_state();
    assert_eq!(
        ChecklistItem::format_list(&get_items(state), state.get_task()),
        PLANTED_ITEMS
    );
    assert_eq!(state.count_conditions(), 3);
    let leaves = state.iter_subtree(ROOT).filter(|(_, node)| node.is_leaf());
    let (labels, probs): (Vec<_>, Vec<_>) = leaves
        .map(|(id, _)| (state.format_node_label(id), state.compute_probs(id)[0]))
        .unzip();
    assert_eq!(
        labels,
        [0, 1, 2, 3, 4].map(|total| format!("score = {total}"))
    );
    for (prob, expected) in probs.iter().zip([0.047, 0.182, 0.5, 0.818, 0.953]) {
        // Three standard errors of a rate of one half in 200 rows.
        assert!((prob - expected).abs() < 0.11, "{probs:?}");
    }
}

#[test]
fn default_growth_proposes_a_checklist_at_every_split_and_takes_none() {
    let env = create_planted_env();
    let controller = env.create_grown_controller();
    let state = controller.get_state();
    assert!(state.list_checklists().is_empty());
    for node in [ROOT].into_iter().chain(ROOT.get_children()) {
        let mut kinds = state[node]
            .candidates
            .iter()
            .map(|candidate| candidate.split.test.get_kind());
        assert!(kinds.any(|kind| kind == TestKind::Points), "node {node}");
    }
}

#[test]
fn an_edit_reaches_every_cut_of_the_checklist_in_one_undoable_step() {
    let env = create_planted_env();
    let mut controller = grow_checklist(&env);
    let original_state = controller.get_state().clone();
    let mut items = get_items(&original_state);
    items[1].points = 1;
    let split = Split {
        test: SplitTest::from_checklist("score", items.clone(), 2),
        by: Author::Expert("a reviewer".into()),
        reason: String::new(),
    };
    apply_edit(&mut controller, TreeEdit::Split(ROOT, split));
    let state = controller.get_state();
    assert_eq!(get_items(state), items);
    assert!(count_leaves(state) <= 4, "the totals are now 0 to 3");
    assert!(
        state
            .iter_nodes()
            .all(|(_, node)| node.estimate.rows > Some(0))
    );
    run_to_completion(&mut controller, Command::Undo);
    assert_eq!(controller.get_state(), &original_state);
}

#[test]
fn a_veto_replaces_the_item_and_keeps_the_others() {
    for is_whole_feature in [false, true] {
        let env = create_planted_env();
        let mut controller = grow_checklist(&env);
        let original_items = get_items(controller.get_state());
        let target = match is_whole_feature {
            true => VetoTarget::Feature("age".into()),
            false => VetoTarget::Test(original_items[0].condition.test.clone()),
        };
        apply_veto(&mut controller, target);
        let items = get_items(controller.get_state());
        assert_eq!((items.len(), &items[..2]), (3, &original_items[1..]));
        assert_ne!(items[2].condition.test.feature, "age");
    }
}

#[test]
fn a_vetoed_checklist_leaves_the_whole_tree() {
    let env = create_planted_env();
    let mut controller = grow_checklist(&env);
    let items = get_items(controller.get_state());
    let test = controller.get_state()[ROOT].get_test().unwrap().clone();
    apply_veto(&mut controller, VetoTarget::Test(test));
    assert!(
        controller
            .get_state()
            .list_checklists()
            .iter()
            .all(|checklist| checklist.items != items)
    );
}

#[test]
fn the_replacements_of_a_vetoed_checklist_stay_within_the_size() {
    let env = create_planted_env();
    env.run_expecting_success(&format!(
        "{GROW_ARGS} --task task.toml --tests points,threshold,category --conditions 3"
    ));
    let mut controller =
        create_controller(OpenedSession::from_session_file(&env.get_path("s.espalier")).unwrap());
    let test = controller.get_state()[ROOT].get_test().unwrap().clone();
    assert!(test.get_checklist().is_some());
    apply_veto(&mut controller, VetoTarget::Test(test));
    assert!((1..=3).contains(&controller.get_state().count_conditions()));
}

#[test]
fn a_direction_excludes_a_contradicting_item_and_keeps_the_bands_apart() {
    let env = create_planted_env();
    let mut controller = grow_checklist(&env);
    for (feature, direction) in [
        ("pressure", BeliefOverride::Falls(0)),
        ("age", BeliefOverride::Falls(0)),
    ] {
        apply_edit(
            &mut controller,
            TreeEdit::OverrideBelief(feature.into(), Some(direction)),
        );
    }
    for command in [None, Some(Command::Regrow(ROOT))] {
        command
            .into_iter()
            .for_each(|command| run_to_completion(&mut controller, command));
        let state = controller.get_state();
        let items = get_items(state);
        let is_age_rising = |item: &ChecklistItem| {
            item.condition.test.feature == "age" && item.condition.side == Side::Yes
        };
        assert!(!items.iter().any(is_age_rising), "{items:?}");
        assert!(
            items
                .iter()
                .any(|item| item.condition.test.feature == "pressure")
        );
        let leaves = state.iter_subtree(ROOT).filter(|(_, node)| node.is_leaf());
        let probs: Vec<f64> = leaves.map(|(id, _)| state.compute_probs(id)[0]).collect();
        assert!(
            probs.is_sorted() && probs[probs.len() - 1] - probs[0] > 0.5,
            "{probs:?}"
        );
    }
}

#[test]
fn the_editor_previews_each_change_and_applies_it() {
    let env = create_planted_env();
    drop(grow_checklist(&env));
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen
        .wait_for_text("working")
        .wait_for_text("+2 confusion: yes");
    screen
        .send_keys("e")
        .wait_for_text("Edit node 1")
        .send_keys(ENTER)
        .wait_for_text("points toward ill");
    insta::assert_snapshot!("checklist", screen.wait_for_stable_screen());
    screen.send_keys("3").wait_for_text("+3  age > 65");
    screen
        .send_keys("e50")
        .wait_for_text("+3  age > 50")
        .send_keys(ENTER);
    screen
        .send_keys(&[DOWN, DOWN, "da"].concat())
        .wait_for_text("Add an item");
    screen
        .send_keys(ENTER)
        .wait_for_text("points toward ill")
        .wait_for_text("pressure ≤ 90");
    screen
        .send_keys(ENTER)
        .wait_for_text("split node 1 on score");
    assert!(
        env.run_expecting_success("show s.espalier")
            .contains("+3 age > 50")
    );
}

#[test]
fn try_a_case_asks_each_item_once() {
    let env = create_planted_env();
    drop(grow_checklist(&env));
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen
        .wait_for_text("working")
        .send_keys("t")
        .wait_for_text("age > 65");
    // Above 65, confusion not known, pressure at most 90.
    screen.send_keys(&[DOWN, ENTER, DOWN, DOWN, ENTER, ENTER].concat());
    screen
        .wait_for_text("score = 2 (2)")
        .wait_for_text("Decision:");
}
