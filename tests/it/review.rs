//! Findings before approval, comments, and the names on edits.

use espalier::{
    controller::{Command, Controller, OpenedSession, ReviewCommand, TreeEdit},
    metrics::FindingKind,
    tree::{DecisionPolicy, NodeId, Side, TreeEvent, VetoTarget},
};
use serde_json::json;

use crate::support::*;

fn to_node(id: u32) -> NodeId {
    id.try_into().unwrap()
}

fn run_review(controller: &mut Controller, command: ReviewCommand) {
    run_to_completion(controller, Command::Review(command));
}

fn find_finding(controller: &Controller, kind: FindingKind) -> Option<String> {
    let mut findings = controller.list_findings().into_iter();
    Some(findings.find(|finding| finding.kind == kind)?.text)
}

/// Adds the column `extra` to `clinic.csv`. `get_cell` receives the row's index and whether it is ill.
fn add_column(env: &TestEnv, get_cell: impl Fn(usize, bool) -> String) {
    let csv = env.read_file("clinic.csv");
    let lines = csv.lines().enumerate().map(|(index, line)| match index {
        0 => format!("{line},extra\n"),
        _ => format!("{line},{}\n", get_cell(index, line.ends_with(",ill"))),
    });
    env.write_file("clinic.csv", lines.collect::<String>());
}

#[test]
fn feature_that_copies_the_target_is_listed_until_it_is_vetoed() {
    let cell_formats: [fn(usize, bool) -> String; 3] = [
        |index, is_ill| ["home", "ward"][usize::from(is_ill != (index % 60 == 0))].into(),
        |index, is_ill| (index % 7 + 10 * usize::from(is_ill)).to_string(),
        |index, is_ill| [String::new(), (index % 7).to_string()][usize::from(is_ill)].clone(),
    ];
    for get_cell in cell_formats {
        let env = TestEnv::new();
        add_column(&env, get_cell);
        let mut controller = env.create_grown_controller();
        let text = find_finding(&controller, FindingKind::Leakage).unwrap();
        assert!(text.starts_with("extra all but copies outcome"), "{text}");
        for command in [
            "review s.espalier",
            "export s.espalier --draft --format html",
        ] {
            assert!(
                env.run_expecting_success(command).contains(&text),
                "{command}"
            );
        }
        let veto = TreeEdit::Veto {
            node: NodeId::ROOT,
            target: VetoTarget::Feature("extra".into()),
            reason: "recorded after the outcome".into(),
        };
        run_to_completion(&mut controller, Command::Edit(veto));
        assert_eq!(find_finding(&controller, FindingKind::Leakage), None);
    }
}

#[test]
fn findings_name_sparse_leaves_and_the_prediction_for_an_empty_case() {
    let env = TestEnv::new();
    env.write_file("clinic.csv", generate_clinic_csv(300, 40));
    let controller = env.create_grown_controller();
    let sparse_text = find_finding(&controller, FindingKind::FewLabels).unwrap();
    for (id, node) in controller.get_state().iter_nodes() {
        let is_sparse = node.is_leaf() && (1..20).contains(&node.estimate.count_labels());
        assert_eq!(sparse_text.contains(&format!(" {id} (")), is_sparse, "{id}");
    }
    drop(controller);
    env.write_file("empty.csv", "id,age,glucose,smoker,sex\na,,,,\n");
    let output = env.run_expecting_success("predict s.espalier empty.csv");
    let cells: Vec<&str> = output.lines().last().unwrap().split(',').collect();
    let expected = format!("reaches leaf {} and is decided {}", cells[3], cells[0]);
    let stderr = env.run_cli("approve s.espalier --by Author").stderr;
    assert!(String::from_utf8(stderr).unwrap().contains(&expected));
}

#[test]
fn sensitivity_that_needs_every_leaf_is_refused_with_the_attainable_one() {
    let env = TestEnv::new();
    env.write_file(
        "clinic.csv",
        // Half of the rows hold three quarters of the ill.
        (0..400).fold(String::from("id,ward,outcome\n"), |csv, index| {
            let is_ill = index / 2 % 20 < [12, 4][index % 2];
            let (ward, outcome) = (["a", "b"][index % 2], ["well", "ill"][usize::from(is_ill)]);
            csv + &format!("P{index:04},{ward},{outcome}\n")
        }),
    );
    env.run_expecting_success(
        "grow clinic.csv --target outcome --model none --holdout 0 -o s.espalier",
    );
    let session = OpenedSession::from_session_file(&env.get_path("s.espalier"));
    let mut controller = create_controller(session.unwrap());
    let mut set_policy =
        |policy| controller.run_command(Command::Edit(TreeEdit::SetDecisionPolicy(policy)));
    let require_sensitivity = |target| DecisionPolicy::Sensitivity { class: 0, target };
    let message = set_policy(require_sensitivity(0.8))
        .unwrap_err()
        .to_string();
    assert!(message.contains("would decide ill for every"), "{message}");
    let attainable: f64 = message.split("Ask for ").nth(1).unwrap()[..2]
        .parse()
        .unwrap();
    assert!((70.0..=75.0).contains(&attainable), "{message}");
    assert!(
        !set_policy(require_sensitivity(attainable / 100.0))
            .unwrap()
            .contains("Every leaf")
    );
    let status = set_policy(DecisionPolicy::Costs(vec![50.0, 1.0])).unwrap();
    assert!(status.contains("Every leaf decides ill"), "{status}");
    assert!(find_finding(&controller, FindingKind::ConstantDecision).is_some());
}

#[test]
fn comments_keep_the_approval_and_reach_exports_and_imports() {
    let env = TestEnv::with_grown_session();
    env.run_expecting_success("approve s.espalier --by Author");
    let before = env.run_and_parse_json("export s.espalier");
    env.run_expecting_success("comment s.espalier --node 2 --by Reviewer why-this-cut");
    let review = env.run_expecting_success("review s.espalier");
    assert!(review.contains("1 comment still open") && review.contains("#1 on node 2"));
    env.run_expecting_success("comment s.espalier --resolve 1 --by Author see-the-protocol");
    for (arguments, expected) in [
        ("--resolve 1", "already resolved"),
        ("--reply 2 text", "no comment #2"),
        ("--node 99 text", "no node 99"),
        ("--node 2", "TEXT"),
    ] {
        let message = env.run_expecting_failure(&format!("comment s.espalier {arguments}"));
        assert!(message.contains(expected), "{message}");
    }
    env.run_expecting_success("export s.espalier -o t.json");
    let after = env.run_and_parse_json("export t.json");
    for key in ["hash", "approvals", "metrics", "evidence"] {
        assert!(!after[key].is_null() && after[key] == before[key], "{key}");
    }
    let thread = &after["comments"][0];
    assert_eq!(thread["comments"][0]["by"], "Reviewer");
    assert_eq!(thread["comments"][1]["text"], "see-the-protocol");
    assert_eq!(thread["resolution"]["by"], "Author");

    let path = env.get_path("imported.espalier");
    OpenedSession::from_exported_tree(&env.get_path("t.json"), "tester", Some(&path), false)
        .unwrap();
    let imported = env.run_and_parse_json("export imported.espalier");
    for key in ["comments", "evidence"] {
        assert_eq!(imported[key], after[key], "{key}");
    }
    env.run_expecting_success("comment imported.espalier --reply 1 not-convinced");
    let review = env.run_and_parse_json("review imported.espalier --json");
    assert_eq!(review["comments"][0]["resolution"], json!(null));
    assert_eq!(review["comments"][0]["comments"][2]["by"], "tester");
}

#[test]
fn comment_follows_its_node_and_outlives_it() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    for id in [2, 3, 7] {
        run_review(
            &mut controller,
            ReviewCommand::Comment(to_node(id), "why?".into()),
        );
    }
    let list_nodes_after = |event| {
        let state = controller.get_state().with_events(&[event]).unwrap();
        Vec::from_iter(state.get_threads().iter().map(|thread| thread.node))
    };
    let (node, side) = (NodeId::ROOT, Side::Yes);
    assert_eq!(
        list_nodes_after(TreeEvent::Lifted { node, side }),
        [1, 1, 3].map(to_node)
    );
    let split = controller.get_state()[node].get_split().unwrap().clone();
    assert_eq!(
        list_nodes_after(TreeEvent::Inserted { node, split, side }),
        [6, 7, 15].map(to_node)
    );
    assert_eq!(
        list_nodes_after(TreeEvent::Opened {
            node: to_node(3),
            depth: 0
        }),
        [2, 3, 3].map(to_node)
    );
}

#[test]
fn report_names_the_author_of_each_edit_whoever_signed_before_it() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    run_review(&mut controller, ReviewCommand::SetAuthor("Author".into()));
    let approver = "Reviewer".into();
    run_to_completion(
        &mut controller,
        Command::Approve {
            node: None,
            approver,
        },
    );
    let leaf = *controller
        .get_state()
        .compute_decisions()
        .keys()
        .next()
        .unwrap();
    run_to_completion(
        &mut controller,
        Command::Edit(TreeEdit::OverrideDecision(leaf, Some(0))),
    );
    run_review(&mut controller, ReviewCommand::SetAuthor("Analyst".into()));
    let edit = TreeEdit::OverrideProbabilities(leaf, Some(vec![0.25, 0.75]));
    run_to_completion(&mut controller, Command::Edit(edit));
    env.run_expecting_success("export s.espalier --draft -o t.json");
    let report = env.run_expecting_success("export t.json --draft --format html");
    assert!(report.contains("ill (set by Author)") && report.contains("25% (set by Analyst)"));
}

#[test]
fn screen_takes_a_comment_a_reply_and_a_second_signature() {
    let env = TestEnv::with_grown_session();
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen.wait_for_text("240 working");
    for (keys, expected_text) in [
        ("A", "every value missing"),
        ("Author\r", "APPROVED"),
        ("#nReviewer\r", "you are Reviewer"),
        ("cWhy this cut?\r", "#1  open"),
        ("nAuthor\rrIt is the usual one.\rx", "Resolved by Author"),
        ("\rA", "approved by Author"),
        ("Reviewer\r", "Approved by Reviewer"),
        ("#", "you are Author"),
    ] {
        screen.send_keys(keys).wait_for_text(expected_text);
    }
    let review = env.run_expecting_success("review s.espalier");
    assert!(
        review.contains("It is approved by Author and Reviewer."),
        "{review}"
    );
}

#[test]
fn second_signature_during_the_held_out_evaluation_adds_no_look() {
    let env = TestEnv::new();
    let mut controller = env.create_grown_controller();
    for name in ["Author", "Reviewer"] {
        let approver = name.into();
        controller
            .run_command(Command::Approve {
                node: None,
                approver,
            })
            .unwrap();
    }
    wait_for_jobs(&mut controller).unwrap();
    assert_eq!(controller.get_session().get_journal().count_looks(), 1);
}
