//! Branch labels, percentages and typed thresholds mean what they show.

use crate::support::*;

fn grow_outline(rows: impl Iterator<Item = String>, options: &str) -> String {
    let env = TestEnv::new();
    env.write_file(
        "table.csv",
        format!("x,outcome\n{}", rows.collect::<String>()),
    );
    env.run_expecting_success(&format!(
        "grow table.csv --target outcome --holdout 0 --model none -o tree.espalier {options}"
    ))
}

#[test]
fn label_omits_categories_excluded_by_an_ancestor() {
    let rows = (0..300).map(|index| {
        let (level, rate) = [("low", 1), ("medium", 4), ("high", 10)][index % 3];
        format!(
            "{level},{}\n",
            if index / 3 % 10 < rate { "yes" } else { "no" }
        )
    });
    let outline = grow_outline(rows, "--depth 2");
    assert!(outline.contains("x: low / medium"), "{outline}");
    assert!(outline.contains("─ x: medium "), "{outline}");
    assert!(!outline.contains("medium / high"), "{outline}");
}

#[test]
fn label_names_the_branch_that_receives_missing_values() {
    let rows = (0..200).map(|index| match index % 100 {
        value @ ..40 => format!("{value},no\n"),
        value @ ..60 => format!("{value},yes\n"),
        _ => ",yes\n".into(),
    });
    let outline = grow_outline(rows, "--depth 1");
    let missing: Vec<_> = outline
        .lines()
        .filter(|line| line.contains("or missing"))
        .collect();
    assert!(
        matches!(missing[..], [line] if line.contains("x > ")),
        "{outline}"
    );
}

#[test]
fn rare_class_is_not_shown_as_zero_percent() {
    let rows =
        (0..1000).map(|index| format!("{},{}\n", index % 2, if index < 4 { "yes" } else { "no" }));
    let outline = grow_outline(rows, "--depth 1");
    assert!(outline.contains(" 0.4% yes, 1000 rows"), "{outline}");
}

#[test]
fn threshold_editor_keeps_every_typed_character() {
    for (typed, message) in [
        ("30, 60", "into bands at age > 30, age > 60"),
        ("30,70", "is ambiguous"),
        ("3k0", "is not a number"),
    ] {
        let env = TestEnv::with_fixtures();
        let mut screen = PtyProcess::spawn(&env, "v1.espalier --model none");
        screen
            .wait_for_text("working,")
            .send_keys(&["f", "age", ENTER, "C"].concat());
        screen
            .wait_for_text("Threshold for")
            .send_keys(typed)
            .send_keys(ENTER)
            .wait_for_text(message);
    }
}
