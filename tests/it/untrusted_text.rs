//! Control characters in names, alternative spellings of booleans, and long pastes.

use crate::support::*;

#[test]
fn no_output_holds_a_control_character_from_a_name() {
    let env = TestEnv::new();
    let controls = "\x1b[2J\0\x07\x7f\u{9b}x";
    let csv = ["glucose", "current", "ill", "P0299"]
        .iter()
        .fold(generate_clinic_csv(300, 300), |csv, name| {
            csv.replace(name, &format!("{name}{controls}"))
        });
    env.write_file("controls.csv", csv);
    let mut commands = [
        "grow controls.csv --target outcome --model none --depth 4 -o s.espalier",
        "show s.espalier",
        "show s.espalier --json",
        "eval s.espalier --by smoker",
        "eval s.espalier --by smoker --json",
        "predict s.espalier controls.csv --keep id",
        "export s.espalier --draft --format sql --dialect spark",
    ]
    .map(String::from)
    .to_vec();
    commands.extend(
        ["json", "sql", "python", "pmml", "html", "mermaid"]
            .map(|format| format!("export s.espalier --draft --format {format}")),
    );
    for command in commands {
        let output = env.run_expecting_success(&command);
        assert!(output.contains("2J"), "{command} shows no affected name");
        let control = output.chars().find(|c| c.is_control() && *c != '\n');
        assert_eq!(control, None, "{command}");
    }
}

#[test]
fn predict_reads_a_boolean_in_any_spelling() {
    let env = TestEnv::new();
    env.write_file(
        "new.csv",
        "id,flag\n1,TRUE\n2,f\n3,t\n4,0\n5,1\n6,no\n7,Y\n",
    );
    for [false_word, true_word] in [["False", "True"], ["n", "y"], ["0", "1"]] {
        let rows = format!("{true_word},ill\n{false_word},well\n").repeat(30);
        env.write_file("flags.csv", format!("flag,outcome\n{rows}"));
        env.run_expecting_success(
            "grow flags.csv --target outcome --model none --holdout 0 -o s.espalier --force",
        );
        let output = env.run_expecting_success("predict s.espalier new.csv");
        let decisions = output.lines().filter_map(|line| line.split(',').next());
        assert_eq!(
            decisions.skip(1).collect::<Vec<_>>(),
            ["ill", "well", "ill", "well", "ill", "well", "ill"]
        );
    }
}

#[cfg(unix)]
#[test]
fn an_unbracketed_paste_is_read_to_its_end() {
    let env = TestEnv::with_grown_session();
    let mut screen = PtyProcess::spawn(&env, "s.espalier --model none");
    screen.wait_for_text("240 working");
    // One write, with no later key that could wake the reader.
    let keys = format!("N{}\x15end of paste{ENTER}", "word ".repeat(600));
    screen.send_keys(&keys).wait_for_text("Note: end of paste");
}
