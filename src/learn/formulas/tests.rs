//! Suggestions on synthetic tables whose true rule is known.

use std::sync::Arc;

use super::search::suggest_formulas;
use crate::{
    data::{Dataset, Holdout, RawTable},
    learn::Learner,
    task::{NumberUnit, TaskFile},
    tree::{GrowthOptions, TreeState},
};

/// The suggestions for 400 rows of debt, income, age and two dates, with 10% of labels flipped.
fn suggest_for_rule(
    seed: u64,
    task_toml: &str,
    is_positive: impl Fn([f64; 5]) -> bool,
) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text = "debt,income (net),age,opened,closed,outcome\n".to_owned();
    for _ in 0..400 {
        let [debt, income, age, opened, duration] =
            [0..9000, 2000..20_000, 18..90, 19_000..20_000, 0..60]
                .map(|range| f64::from(rng.u32(range)));
        let label = is_positive([debt, income, age, opened, duration]) != (rng.f64() < 0.1);
        let [opened, closed] =
            [opened, opened + duration].map(|day| NumberUnit::Date.format_value(day));
        text += &format!("{debt},{income},{age},{opened},{closed},{label}\n");
    }
    let raw_table = RawTable::from_bytes("t.csv", text.as_bytes()).unwrap();
    let file = TaskFile::parse(&format!("target = 'outcome'\n{task_toml}")).unwrap();
    let task = raw_table.infer_task(&file, Holdout::NONE).unwrap();
    let data = Dataset::build(&[raw_table], &task, Holdout::NONE).unwrap();
    let state = TreeState::new(task, GrowthOptions::default(), vec![]);
    let suggestions = suggest_formulas(&Learner::new(Some(Arc::new(data))), &state);
    suggestions
        .iter()
        .map(|suggestion| suggestion.formula.to_string())
        .collect()
}

#[test]
fn the_true_ratio_is_suggested_unless_it_is_defined_or_a_column_is_protected() {
    let rule = |[debt, income, ..]: [f64; 5]| debt / income > 0.4;
    assert_eq!(suggest_for_rule(0, "", rule), ["debt / \"income (net)\""]);
    for task_toml in [
        "features.debt.protected = true",
        "features.load.formula = 'debt / `income (net)`'",
    ] {
        assert_eq!(suggest_for_rule(0, task_toml, rule), [""; 0], "{task_toml}");
    }
}

#[test]
fn the_true_difference_of_dates_is_suggested() {
    assert_eq!(
        suggest_for_rule(1, "", |[.., duration]| duration > 30.0),
        ["closed - opened"]
    );
}

#[test]
fn nothing_is_suggested_for_noise_or_for_rules_on_single_columns() {
    let rules: [fn([f64; 5]) -> bool; 3] = [
        |_| false,
        |[debt, ..]| debt > 4000.0,
        |[debt, _, age, ..]| debt > 3000.0 && age < 60.0,
    ];
    for seed in 0..3 {
        for rule in rules {
            assert_eq!(suggest_for_rule(seed, "", rule), [""; 0], "seed {seed}");
        }
    }
}
