//! The content of reports and of readable SQL, and what no export may hold.

use espalier::{
    controller::{Command, ReviewCommand, TreeEdit},
    export::{ExportFormat, ExportOptions},
    task::FeatureRole,
    tree::{NodeId, VetoTarget},
};
use serde_json::json;

use crate::support::*;

#[test]
fn cohort_matches_the_table_and_outlives_the_data_file() {
    let env = TestEnv::new();
    let rows = (1..=40).map(|index| {
        let dose = if index > 36 {
            String::new()
        } else {
            index.to_string()
        };
        let (ward, outcome) = (
            ["a", "b"][index % 2],
            ["well", "ill"][usize::from(index > 30)],
        );
        format!("{dose},{ward},{outcome}\n")
    });
    env.write_file(
        "doses.csv",
        format!("dose,ward,outcome\n{}", String::from_iter(rows)),
    );
    env.run_expecting_success(
        "grow doses.csv --target outcome --model none --holdout 0 -o s.espalier",
    );
    env.run_expecting_success("approve s.espalier --by Author");
    std::fs::remove_file(env.get_path("doses.csv")).unwrap();
    let cohort = &env.run_and_parse_json("export s.espalier")["evidence"]["cohort"];
    assert_eq!(cohort["label_counts"], json!([10, 30]));
    assert_eq!(
        cohort["working"]["features"],
        json!([
            {"name": "dose", "missing": 4, "quartiles": [9.75, 18.5, 27.25]},
            {"name": "ward", "missing": 0, "categories": [["a", 20], ["b", 20]]},
        ])
    );
    let report = env.run_expecting_success("export s.espalier --format html");
    let version = concat!("Espalier ", env!("CARGO_PKG_VERSION"));
    for expected in [
        "18.5 (9.75 to 27.25)",
        "4 (10%)",
        "4 (40%)",
        version,
        "None was used.",
    ] {
        assert!(report.contains(expected), "{expected}");
    }
}

#[test]
fn draft_report_describes_no_held_out_row_and_changes_no_file() {
    let env = TestEnv::with_grown_session();
    let original = env.read_file("s.espalier");
    let draft = env.run_expecting_success("export s.espalier --draft --format html");
    assert!(draft.contains("Working, n\u{a0}=\u{a0}240") && !draft.contains("Held out, n"));
    assert_eq!(env.read_file("s.espalier"), original);
    env.run_expecting_success("approve s.espalier --by Author");
    env.run_expecting_success("export s.espalier -o r.html");
    assert!(
        env.read_file("r.html")
            .contains("Held out, n\u{a0}=\u{a0}60")
    );
    env.run_expecting_success("export s.espalier -o r.one-page.html");
    assert!(
        env.read_file("r.one-page.html")
            .contains("<body class=\"one-page\"")
    );
}

#[test]
fn no_export_names_a_category_of_an_excluded_column() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let root = NodeId::ROOT;
    let order = ["never", "former", "current"].map(String::from).to_vec();
    for command in [
        Command::Edit(TreeEdit::SetCategoryOrder("smoker".into(), Some(order))),
        Command::Edit(TreeEdit::ForceFeature(root, "smoker".into())),
        Command::Review(ReviewCommand::Comment(root, "Is it recorded?".into())),
    ] {
        run_to_completion(&mut controller, command);
    }
    let target = VetoTarget::Test(controller.get_state()[root].get_test().unwrap().clone());
    let reason = "self-reported".into();
    for edit in [
        TreeEdit::Veto {
            node: root,
            target,
            reason,
        },
        TreeEdit::SetFeatureRole("smoker".into(), FeatureRole::Ignored),
    ] {
        run_to_completion(&mut controller, Command::Edit(edit));
    }
    drop(controller);
    let belief = json!({"feature": "smoker", "effect": {"categories": [["former", [1.0, -1.0]]]}, "model": "m", "way": "ask"});
    let frame = json!({"frame": {
        "stamp": {"by": "tester", "at": "2020-01-01T00:00:00Z"},
        "events": [{"believed": {"node": 1, "beliefs": [belief]}}],
    }});
    env.write_file(
        "s.espalier",
        format!("{}{frame}\n", env.read_file("s.espalier")),
    );
    for format in [
        "json", "html", "one-page", "sql", "python", "pmml", "mermaid",
    ] {
        let text =
            env.run_expecting_success(&format!("export s.espalier --draft --format {format}"));
        for category in ["never", "former", "current"] {
            assert!(!text.contains(category), "{format} has {category}");
        }
        assert_eq!(
            text.contains("self-reported"),
            ["json", "html"].contains(&format)
        );
    }
}

#[test]
fn export_dialog_names_the_table_and_keeps_the_id() {
    let env = TestEnv::with_grown_session();
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen.wait_for_text("240 working");
    for (keys, expected_text) in [
        ("Er.sql\r", "SQL: table"),
        ("clinic.visits\r", "SQL: columns to keep"),
        (ENTER, "exported a draft to r.sql"),
        ("Er.html\r", "exported a draft to r.html"),
    ] {
        screen.send_keys(keys).wait_for_text(expected_text);
    }
    let query = env.read_file("r.sql");
    let command = "export s.espalier --draft --format sql --table clinic.visits --keep id";
    assert_eq!(query, env.run_expecting_success(command));
    assert!(
        query.contains("WHEN \"glucose\" ") && !query.contains("x0"),
        "{query}"
    );
    assert!(
        env.read_file("r.html")
            .contains("Cohort and missing values")
    );
}

#[test]
fn report_scores_each_protected_group_as_eval_does() {
    let env = TestEnv::new();
    env.write_file(
        "task.toml",
        "target = \"outcome\"\n[features.sex]\nprotected = true\n",
    );
    env.run_expecting_success(
        "grow clinic.csv --task task.toml --model none --depth 2 -o s.espalier",
    );
    let scores = env.run_and_parse_json("eval s.espalier --cv 5 --by sex --json");
    let report = env.run_expecting_success("export s.espalier --draft --format html");
    let (_, table) = report.split_once("Cross-validated scores by sex").unwrap();
    for group in ["female", "male"] {
        let auc = scores["groups"][group]["auc"].as_f64().unwrap();
        let (_, cells) = table.split_once(&format!(">{group}<")).unwrap();
        let (row, _) = cells.split_once("</tr>").unwrap();
        assert!(row.contains(&format!("{auc:.3} (")), "{row}");
    }
}

#[test]
fn closing_the_session_finishes_a_pending_report() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    let export = Command::Export {
        path: env.get_path("r.html"),
        format: ExportFormat::Html,
        options: ExportOptions {
            allow_draft: true,
            ..ExportOptions::default()
        },
        force: false,
    };
    controller.run_command(export).unwrap();
    drop(controller);
    assert!(
        env.read_file("r.html")
            .contains("Cross-validated, on 240 rows")
    );
}
