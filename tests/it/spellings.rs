//! A table as people save it gives the clean table's result, or an error that names both readings.

use std::fmt::Write as _;

use crate::support::{PtyProcess, TestEnv};

const GROW_OPTIONS: &str = "--target outcome --holdout 0 --model none --conditions 2 --force -o s";
const ROW_COUNT: usize = 60;

type CellFormatter = fn(usize) -> String;

/// A permutation of `0..ROW_COUNT`, so that no column counts the rows.
fn iter_levels() -> impl Iterator<Item = usize> {
    (0..ROW_COUNT).map(|row| (row * 37 + 11) % ROW_COUNT)
}

/// The outcome is "yes" from level 35, and only `x` shows the level.
fn build_table(format_cell: impl Fn(usize) -> String) -> String {
    iter_levels().fold("site,x,outcome\n".into(), |mut text, level| {
        let (site, outcome) = (
            ["north", "south"][level % 2],
            ["no", "yes"][usize::from(level >= 35)],
        );
        let cell = format_cell(level).replace('"', "\"\"");
        writeln!(text, "{site},\"{cell}\",{outcome}").unwrap();
        text
    })
}

fn build_clean_table() -> String {
    build_table(|level| level.to_string()).replace('"', "")
}

fn grow_on(table: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write_file("t.csv", table);
    env.run_expecting_success(&format!("grow t.csv {GROW_OPTIONS}"));
    env
}

fn assert_predicts_outcomes(env: &TestEnv, table: &str) {
    env.write_file("new.csv", table);
    let output = env.run_expecting_success("predict s new.csv");
    let decisions = output.lines().skip(1).map(|line| line.starts_with("yes"));
    assert!(
        decisions.eq(iter_levels().map(|level| level >= 35)),
        "{table}\n{output}"
    );
}

fn format_date(level: usize, format: &str) -> String {
    let date = jiff::civil::date(1935 + level as i16, 1 + (level % 12) as i8, 1);
    date.strftime(format).to_string()
}

#[test]
fn annotated_numbers_are_split_by_a_threshold() {
    let spellings: [CellFormatter; 8] = [
        |level| format!("{level} kg"),
        |level| format!("{level}.5mg/dL"),
        |level| format!("=\"{level}\""),
        |level| {
            if level > 50 {
                ">50".into()
            } else {
                level.to_string()
            }
        },
        |level| {
            if level < 9 {
                "<9".into()
            } else {
                level.to_string()
            }
        },
        |level| {
            if level > 50 {
                "Inf".into()
            } else {
                level.to_string()
            }
        },
        |level| {
            if level < 9 {
                "$ -".into()
            } else {
                format!("${level},000.00")
            }
        },
        |level| format!("{}:{:02}", 5 + level / 4, level % 4 * 15),
    ];
    for format_cell in spellings {
        let table = build_table(format_cell);
        let env = grow_on(&table);
        let tree = env.run_and_parse_json("show s --json");
        assert_eq!(tree["nodes"][0]["test"]["kind"], "threshold", "{table}");
        assert_predicts_outcomes(&env, &table);
    }
}

#[test]
fn date_spellings_equal_iso_dates_in_both_directions() {
    let iso_table = build_table(|level| format_date(level, "%F"));
    let iso_env = grow_on(&iso_table);
    for format in [
        "%d.%m.%y",
        "%d-%b-%y",
        "%b-%Y",
        "%B %Y",
        "%b %Y",
        "%d %b %y",
        "%Y-%m",
        "%d%b%Y:10:30:00",
        "%d %b %Y 10:30",
    ] {
        let table = build_table(|level| {
            // jiff formats two-digit years only from 1969.
            let year = format!("{:02}", 35 + level);
            format_date(level, &format.replace("%y", &year)).to_uppercase()
        });
        assert_predicts_outcomes(&iso_env, &table);
        assert_predicts_outcomes(&grow_on(&table), &iso_table);
    }
}

#[test]
fn padded_codes_and_genotypes_stay_categories() {
    let get_group = |level: usize| usize::from(level >= 35) + usize::from(level >= 15);
    for names in [
        ["007", "310", "012"],
        ["AA", "aa", "Aa"],
        ["EU", "AS", "NA"],
    ] {
        let table = build_table(|level| names[get_group(level)].into());
        let env = grow_on(&table);
        let tree = env.run_and_parse_json("show s --json");
        assert_eq!(tree["nodes"][0]["test"]["kind"], "category", "{names:?}");
        assert_predicts_outcomes(&env, &table.replace("\"0", "\"").replace("\"0", "\""));
    }
}

#[test]
fn missing_codes_equal_empty_cells() {
    let build = |marker: &str| {
        let table = build_table(|level| {
            if level % 9 == 0 {
                marker.into()
            } else {
                level.to_string()
            }
        });
        let env = grow_on(&format!(
            "{table}north,3,{}\n",
            if marker == ".a" { "." } else { "" }
        ));
        env.run_expecting_success("predict s t.csv")
    };
    let expected = build("");
    for marker in ["#NULL!", "\\N", ".a", "UNK"] {
        assert_eq!(build(marker), expected, "{marker}");
    }
}

#[test]
fn layouts_give_the_clean_tree_and_predictions() {
    let clean = build_clean_table();
    let (_, body) = clean.split_once('\n').unwrap();
    let r_rows = (1..)
        .zip(body.lines())
        .map(|(number, line)| format!("\"{number}\",{line}\n"));
    let r_table = format!("\"site\",\"x\",\"outcome\"\n{}", r_rows.collect::<String>());
    let tables = [
        format!("# exported, unfiltered, by register\n{clean}"),
        format!("Study,Trial,draft\nVersion,2,open\n\n{clean}"),
        format!("{clean},,\nSource: site register,,\nFigures are provisional,,\n"),
        format!("Baseline,,outcome\nsite,x,\n{body}"),
        clean
            .replace("north,", "north, \"")
            .replace("south,", "south, \"")
            .replace(",no\n", "\", no\n")
            .replace(",yes\n", "\", yes\n"),
        r_table.replace(',', " "),
        r_table,
    ];
    let clean_env = grow_on(&clean);
    let expected = clean_env.run_expecting_success("predict s t.csv");
    for table in tables {
        assert_eq!(
            grow_on(&table).run_expecting_success("predict s t.csv"),
            expected,
            "{table}"
        );
        assert_predicts_outcomes(&clean_env, &table);
    }
}

#[test]
fn header_row_is_used_again_when_the_session_reopens() {
    let env = TestEnv::new();
    env.write_file(
        "t.csv",
        format!(
            "Study,Trial,draft\nOwner,Office,open\n{}",
            build_clean_table()
        ),
    );
    env.run_expecting_success(&format!("grow t.csv --header-row 3 {GROW_OPTIONS}"));
    assert!(env.run_and_parse_json("eval s --cv 2 --json")["auc"].is_number());
    let output = env.run_expecting_success("predict s t.csv --header-row 3");
    assert_eq!(output.lines().count(), ROW_COUNT + 1);
    let message = env.run_expecting_failure("predict s t.csv --header-row 999");
    assert!(message.contains("row 999 is empty or absent"), "{message}");
}

fn build_ambiguous_tables() -> [(String, &'static str); 4] {
    let format_choices = |level: usize| format!("{},{}", 1 + level / 12, 6 + level % 3);
    [
        (
            build_table(|level| {
                if level < 9 {
                    "-".into()
                } else {
                    format!("{level},000.00")
                }
            }),
            "zero or a missing value",
        ),
        (
            build_table(|level| {
                if level % 7 == 4 {
                    format!("0.{level:02}")
                } else {
                    format!("{level}%")
                }
            }),
            "could be 11% or 0.11%",
        ),
        (
            build_table(format_choices),
            "a list of choices or the decimal 1.8",
        ),
        (
            build_clean_table()
                .replace(",no\n", ",EU\n")
                .replace(",yes\n", ",NA\n"),
            "a class or a missing label",
        ),
    ]
}

#[test]
fn ambiguous_columns_are_refused_with_both_readings() {
    let env = TestEnv::new();
    let extra_cells = build_clean_table()
        .replace("no\n", "no,1\n")
        .replace("yes\n", "yes,2\n");
    let others = [
        (
            extra_cells,
            "either the first or the last column has no name",
        ),
        (
            build_table(|level| format!("{level} {}", if level == 7 { "lb" } else { "kg" })),
            "\"7 lb\" is not in kg",
        ),
        (
            "% data\n@RELATION trial\n@attribute x numeric\n".into(),
            "ARFF",
        ),
    ];
    for (table, expected) in build_ambiguous_tables().into_iter().chain(others) {
        env.write_file("t.csv", table);
        let message = env.run_expecting_failure(&format!("grow t.csv {GROW_OPTIONS}"));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn one_key_in_the_setup_form_settles_an_ambiguous_column() {
    let summaries = [
        "number, 0 to 59000",
        "number, 0 to 59",
        "category: ",
        "\"NA\" means",
    ];
    for ((table, _), expected) in build_ambiguous_tables().into_iter().zip(summaries) {
        let env = TestEnv::new();
        env.write_file("t.csv", table);
        let mut screen = PtyProcess::spawn(&env, "t.csv --target outcome --model none");
        screen.wait_for_text("choose a reading").send_keys("1");
        screen.wait_for_text("The model reads these words");
        screen.wait_for_text(expected);
    }
}

#[test]
fn predict_refuses_a_column_that_is_unseen_or_on_another_scale() {
    let pairs: [[CellFormatter; 2]; 4] = [
        [
            |level| (50 + level).to_string(),
            |level| (110 + 2 * level).to_string(),
        ],
        [
            |level| (70 + 5 * level).to_string(),
            |level| (4 + level / 4).to_string(),
        ],
        [|level| format!("{level}%"), |level| format!("0.{level:02}")],
        [
            |level| ["low", "high"][usize::from(level >= 35)].into(),
            |_| "other".into(),
        ],
    ];
    for [format_training, format_new] in pairs {
        let env = grow_on(&build_table(format_training));
        env.write_file("new.csv", build_table(format_new));
        let message = env.run_expecting_failure("predict s new.csv");
        assert!(message.contains("most values in column \"x\""), "{message}");
        let output = env.run_expecting_success("predict s new.csv --allow-unfamiliar");
        assert_eq!(output.lines().count(), ROW_COUNT + 1);
    }
}

#[test]
fn a_dash_reads_standard_input_and_the_session_keeps_its_rows() {
    let env = grow_on(&build_clean_table());
    let expected = env.run_expecting_success("predict s t.csv");
    let run_with_input = |args: &str| {
        let input = std::fs::File::open(env.get_path("t.csv")).unwrap();
        let output = env.build_command(args).stdin(input).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run_with_input(&format!("grow - {GROW_OPTIONS}"));
    assert_eq!(run_with_input("predict s -"), expected);
    env.run_expecting_success("calibrate s");
}
