//! Derived features, from the task file and from the screen.

use espalier::{
    controller::{Command, Controller, OpenedSession, TreeEdit},
    task::FeatureRole,
    tree::{NodeId, VetoTarget},
};

use crate::support::*;

const ROOT: NodeId = NodeId::ROOT;
const GROW_ARGS: &str = "grow loans.csv --target outcome --model none --depth 1 -o loans.espalier";

/// A loan defaults exactly if its debt exceeds half of its income. No ratio is from 0.45 to 0.55.
fn create_loans_env() -> TestEnv {
    let (env, mut rng) = (TestEnv::new(), fastrand::Rng::with_seed(1));
    let rows = (0..300).map(|_| {
        let (income, percent) = (100 * rng.u32(10..200), rng.u32(10..45) + 45 * rng.u32(0..2));
        let outcome = if percent > 50 { "default" } else { "repaid" };
        format!("{},{income},{outcome}\n", income * percent / 100)
    });
    env.write_file(
        "loans.csv",
        format!("debt,income,outcome\n{}", String::from_iter(rows)),
    );
    env
}

fn open_loans(env: &TestEnv) -> Controller {
    env.run_expecting_success(GROW_ARGS);
    create_controller(OpenedSession::from_session_file(&env.get_path("loans.espalier")).unwrap())
}

fn make_derive_command(name: &str, formula: &str) -> Command {
    Command::Edit(TreeEdit::DeriveFeature {
        name: name.into(),
        formula: formula.into(),
    })
}

fn split_root_on_ratio(controller: &mut Controller) {
    run_to_completion(controller, make_derive_command("load", "debt / income"));
    run_to_completion(
        controller,
        Command::Edit(TreeEdit::ForceFeature(ROOT, "load".into())),
    );
}

#[test]
fn predict_computes_a_task_file_formula_from_ignored_columns() {
    let env = create_loans_env();
    env.write_file(
        "task.toml",
        "[features]\nload.formula = 'debt / income'\ndebt.ignore = true\nincome.ignore = true",
    );
    env.run_expecting_success(&format!("{GROW_ARGS} --task task.toml"));
    env.run_expecting_success("export loans.espalier --draft -o tree.json");
    env.write_file(
        "new.csv",
        "income,load,debt\n10,0,9\n1000,9,9\n0,9,9\n,9,9\n",
    );
    let output = env.run_expecting_success("predict tree.json new.csv");
    let rows: Vec<&str> = output.lines().skip(1).collect();
    assert!(
        rows[0].starts_with("default,") && rows[1].starts_with("repaid,"),
        "{output}"
    );
    assert_eq!(rows[2], rows[3]);
    let report = env.run_and_parse_json("eval tree.json loans.csv --json");
    assert_eq!(report["accuracy"], 1.0, "{report}");
    for format in ["html", "mermaid"] {
        let text =
            env.run_expecting_success(&format!("export tree.json --draft --format {format}"));
        assert!(text.contains("debt / income"), "{format}");
    }
    env.write_file("new.csv", "load,debt\n0.9,9\n");
    assert!(
        env.run_expecting_failure("predict tree.json new.csv")
            .contains("no column \"income\"")
    );
}

#[test]
fn an_invalid_task_file_formula_is_located() {
    let env = create_loans_env();
    for (entry, expected) in [
        (
            "load.formula = 'debt / / 2'",
            "line 2: the formula of \"load\" is invalid: at character 8 of `debt / ▸/ 2`",
        ),
        ("load.formula = 'debt / incme'", "did you mean \"income\"?"),
        (
            "load.formula = 'debt * outcome'",
            "no feature column \"outcome\"",
        ),
        ("debt.formula = 'income * 2'", "needs a new name"),
    ] {
        env.write_file("task.toml", format!("[features]\n{entry}"));
        let message = env.run_expecting_failure(&format!("{GROW_ARGS} --task task.toml"));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn deriving_a_feature_is_one_step_that_survives_reopening() {
    let env = create_loans_env();
    let mut controller = open_loans(&env);
    let original_state = controller.get_state().clone();
    assert!(
        controller
            .run_command(make_derive_command("none", "debt / (income - income)"))
            .is_err()
    );
    split_root_on_ratio(&mut controller);
    let state = controller.get_state().clone();
    assert!(
        ROOT.get_children()
            .iter()
            .all(|&leaf| state[leaf].estimate.counts.contains(&0))
    );
    (0..2).for_each(|_| run_to_completion(&mut controller, Command::Undo));
    assert_eq!(*controller.get_state(), original_state);
    (0..2).for_each(|_| run_to_completion(&mut controller, Command::Redo));
    let first_cell = controller.format_cell(0, Some("load")).unwrap();
    drop(controller);
    let controller = create_controller(
        OpenedSession::from_session_file(&env.get_path("loans.espalier")).unwrap(),
    );
    assert_eq!(*controller.get_state(), state);
    assert_eq!(controller.format_cell(0, Some("load")), Some(first_cell));
}

#[test]
fn vetoing_or_protecting_a_column_also_excludes_its_formulas() {
    let veto = TreeEdit::Veto {
        node: ROOT,
        target: VetoTarget::Feature("income".into()),
        reason: String::new(),
    };
    for edit in [
        veto,
        TreeEdit::SetFeatureRole("income".into(), FeatureRole::Protected),
    ] {
        let env = create_loans_env();
        let mut controller = open_loans(&env);
        split_root_on_ratio(&mut controller);
        run_to_completion(&mut controller, Command::Edit(edit));
        assert_eq!(controller.get_state().collect_required_features(), ["debt"]);
        assert!(!controller.get_state().is_feature_allowed(ROOT, "load"));
        assert!(
            controller
                .run_command(make_derive_command("copy", "income * 1"))
                .is_err()
        );
    }
}

#[test]
fn the_screen_suggests_the_ratio_and_keeps_the_input_after_an_error() {
    let env = create_loans_env();
    env.run_expecting_success(GROW_ARGS);
    let mut screen = PtyProcess::spawn(&env, "loans.espalier --model none");
    screen
        .wait_for_text("working,")
        .send_keys("=")
        .wait_for_text("less error");
    insta::assert_snapshot!("formula_suggestions", screen.wait_for_stable_screen());
    screen
        .send_keys(&[ENTER, "s", ENTER].concat())
        .wait_for_text("▸incomes");
    insta::assert_snapshot!("formula_error", screen.wait_for_stable_screen());
    screen
        .send_keys(&["\x7f", ENTER].concat())
        .wait_for_text("derive debt / income");
    screen
        .send_keys(&["f", "/ inc", ENTER].concat())
        .wait_for_text("Splits on debt / income > 0.5");
}

#[test]
fn the_setup_form_derives_a_feature() {
    let env = create_loans_env();
    let mut screen = PtyProcess::spawn(&env, "loans.csv --model none");
    screen
        .wait_for_text("Set up")
        .send_keys(&[END, UP, UP, ENTER, "load = debt / income", ENTER].concat());
    screen
        .wait_for_text("= debt / income · number")
        .send_keys("g");
    screen
        .wait_for_text("Splits on load > 0.5")
        .wait_for_text("load = debt / income");
}
