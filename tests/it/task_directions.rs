//! Directions that a task file declares.

use crate::support::*;

const GROW_ARGS: &str = "grow clinic.csv --task t.toml --model none --holdout 0 -o s.espalier";

fn create_env_with_features(features: &str) -> TestEnv {
    let env = TestEnv::new();
    let classes = "target = 'outcome'\n[classes]\nill = 'is ill'\nwell = 'is well'";
    env.write_file("t.toml", format!("{classes}\n{features}"));
    env
}

/// The change in the probability of "ill" from age 25 to age 75, at each of several glucose levels.
fn compute_age_effects(features: &str) -> Vec<f64> {
    let env = create_env_with_features(features);
    env.run_expecting_success(&format!("{GROW_ARGS} --conditions 12"));
    let mut cases = String::from("age,glucose,smoker,sex\n");
    for glucose in (80..200).step_by(10) {
        cases += &format!("25,{glucose},former,male\n75,{glucose},former,male\n");
    }
    env.write_file("cases.csv", cases);
    let output = env.run_expecting_success("predict s.espalier cases.csv");
    let mut rows = output.lines().map(|line| line.split(','));
    let column = rows
        .next()
        .unwrap()
        .position(|name| name == "p_ill")
        .unwrap();
    let probs: Vec<f64> = rows
        .map(|mut row| row.nth(column).unwrap().parse().unwrap())
        .collect();
    probs.chunks(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn direction_binds_the_first_class_even_against_the_labels() {
    let rising = compute_age_effects("[features.age]\ndirection = 'rises'");
    assert!(
        rising.iter().all(|effect| *effect >= 0.0) && rising.iter().any(|effect| *effect > 0.0)
    );
    let falling = compute_age_effects("[features.age]\ndirection = 'falls'");
    assert!(falling.iter().all(|effect| *effect <= 0.0), "{falling:?}");
}

#[test]
fn direction_that_cannot_apply_is_an_error_and_writes_nothing() {
    for (features, expected) in [
        ("[features.smoker]\ndirection = 'rises'", "ordered = true"),
        (
            "[features.smoker]\ntext = true\ndirection = 'falls'",
            "it is text",
        ),
        (
            "[features.age]\ndirection = 'raises'",
            "did you mean \"rises\"?",
        ),
    ] {
        let env = create_env_with_features(features);
        let message = env.run_expecting_failure(GROW_ARGS);
        assert!(message.contains(expected), "{message}");
        assert!(!env.get_path("s.espalier").exists());
    }
}
