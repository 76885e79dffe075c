//! Worked values, and the position and text of each error.

use super::*;
use crate::task::TaskFile;

fn evaluate_formula(text: &str) -> f64 {
    let get_column = |name: &str| match name {
        "a" => vec![12.0],
        "blood pressure" => vec![3.0],
        "say \"ah\"" | "größe (cm)" => vec![2.0],
        "zero" => vec![0.0],
        _ => vec![f64::NAN],
    };
    Formula::parse(text).unwrap().evaluate_rows(1, get_column)[0]
}

#[test]
fn operators_have_the_usual_precedence_and_associativity() {
    for (text, expected) in [
        ("a - 4 - 3", 5.0),
        ("a / 2 / 3", 2.0),
        ("a + blood pressure * 2", 18.0),
        (" ( a + blood pressure ) * 2 ", 30.0),
        ("-a*-.5 - -1e1", 16.0),
        ("a/\"say \"\"ah\"\"\"/`größe (cm)`", 3.0),
    ] {
        assert_eq!(evaluate_formula(text), expected, "{text}");
    }
}

#[test]
fn division_by_zero_overflow_and_missing_operands_are_missing() {
    for text in [
        "a / zero",
        "zero / zero",
        "1 / (a / zero)",
        "a * 1e308",
        "0 * absent",
    ] {
        assert!(evaluate_formula(text).is_nan(), "{text}");
    }
}

#[test]
fn errors_mark_the_position() {
    let task = TaskFile::parse(
        "classes = { a = '', b = '' }\n[features]\ndebt.range = [0, 9]\nincome.range = [0, 9]\nnote.text = true\n\
         seen = { type = 'date', range = [0, 9] }\nage = { range = [0, 9], protected = true }\nratio.formula = 'debt / income'",
    );
    let features = task.unwrap().to_task().unwrap().features;
    let check = |text: &str| {
        Formula::parse(text)?.validate_columns(&features, crate::task::FeatureRole::Used)
    };
    assert_eq!(check("(seen - seen) / 365.25 + debt"), Ok(()));
    for (text, position, expected) in [
        ("", 1, "`▸`, expected a column name"),
        ("debt / ", 7, "`debt /▸`, expected a column name"),
        ("é ** 2", 4, "`é *▸* 2`, expected a column name"),
        (
            "(debt + 1",
            10,
            "`(debt + 1▸`, expected an operator or \")\"",
        ),
        ("log(debt)", 4, "`log▸(debt)`, expected +, -, * or /"),
        ("debt / \"inc", 12, "closing quotation mark"),
        ("debt * 1e999", 8, "a finite number"),
        (
            "debt / incom",
            8,
            "`debt / ▸incom`, there is no feature column \"incom\"; did you mean \"income\"?",
        ),
        ("debt / note", 8, "is not a number or a date"),
        ("debt - seen", 8, "difference of two dates"),
        ("seen", 1, "difference of two dates"),
        ("debt / age", 8, "is protected"),
        ("2 * ratio", 5, "is itself derived"),
        ("1 + 2", 1, "names no column"),
        (&"(".repeat(400), 14, "too deep"),
        (&"-".repeat(400), 14, "too deep"),
        (&"debt+".repeat(200), 501, "exceeds 500 characters"),
    ] {
        let error = check(text).unwrap_err();
        assert!(
            error.position == position && error.to_string().contains(expected),
            "{error}"
        );
    }
}

proptest::proptest! {
    #[test]
    fn a_quoted_name_parses_to_itself(name in "[a1 é_.\"`()/-]{0,8}") {
        let formula = Formula::parse(&quote_column_name(&name)).unwrap();
        proptest::prop_assert_eq!(formula.list_columns(), [name.as_str()]);
    }

    #[test]
    fn any_text_parses_or_gives_a_position_inside_it(text in "[a1e é.\"`()*/+-]{0,20}") {
        let position = Formula::parse(&text).err().map_or(1, |error| error.position);
        proptest::prop_assert!(position <= text.chars().count() + 1);
    }
}
