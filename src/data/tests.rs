//! Each supported variant of a file must load like the clean CSV, and each invalid file must give
//! an error that names the cause.

use proptest::prelude::*;

use super::*;
use crate::task::{FeatureKind, FeatureRole, NumberUnit, Task, TaskFile};

const CLEAN_CSV: &str = "\
seen,income,city,outcome
2024-01-03,12500.5,Zürich,ill
2024-02-17,1800,None,well
2024-03-25,,Zürich,well
2024-04-05,-300,,
";

fn load_with_options(
    bytes: &[u8],
    task_toml: &str,
    holdout: Holdout,
) -> Result<(Task, Dataset), DataError> {
    let raw_table = RawTable::from_bytes("t.csv", bytes)?;
    let file = TaskFile::parse(&format!("target = 'outcome'\n{task_toml}")).unwrap();
    let task = raw_table.infer_task(&file, holdout.clone())?;
    let data = Dataset::build(&[raw_table], &task, holdout)?;
    Ok((task, data))
}

fn load_text(text: &str) -> Result<(Task, Dataset), DataError> {
    load_with_options(text.as_bytes(), "", Holdout::NONE)
}

/// Results are compared as debug strings, because NaN != NaN.
fn format_loaded((task, data): (Task, Dataset)) -> String {
    let kinds: Vec<_> = task.features.iter().map(|f| (&f.name, &f.kind)).collect();
    format!("{kinds:?} {:?} {data:?}", task.classes)
}

#[test]
fn infers_column_types() {
    let (task, data) = load_text(CLEAN_CSV).unwrap();
    let income = FeatureKind::Number {
        range: (-300.0, 12500.5),
        unit: NumberUnit::Decimal,
    };
    assert!(matches!(
        task.features[0].kind,
        FeatureKind::Number {
            unit: NumberUnit::Date,
            ..
        }
    ));
    assert_eq!(task.features[1].kind, income);
    assert_eq!(
        data.table.columns[2],
        Column::Category(vec![1, 0, 1, Column::MISSING])
    );
    assert_eq!(task.classes[0].label, "ill");
    assert_eq!(data.labels, [Some(0), Some(1), Some(1), None]);
}

#[test]
fn format_variants_load_identically() {
    let european = "\
Clinic export;;;;\r\n;;;;\r\nseen ;income;city;outcome;\r\n03.01.2024;12.500,50 €; Zürich;ill;\r\n\
17.02.2024;1.800 €;None;well;\r\n;;;;\r\n25.03.2024;NA;zürich;Well;\r\n05.04.2024;-300 €;?;;\r\n\
Total;14.000,50 €;;;\r\n";
    let json = r#"{"seen":"2024-01-03","income":12500.5,"city":"Zürich","outcome":"ill"}
{"seen":"2024-02-17","city":"None","income":1800,"outcome":"well"}
{"seen":"2024-03-25","income":null,"city":"Zürich","outcome":"well"}
{"seen":"2024-04-05","income":-300}"#;
    let tabs = format!("\u{feff}{}", CLEAN_CSV.replace(',', "\t"));
    let files = [
        encoding_rs::WINDOWS_1252.encode(european).0.into_owned(),
        json.into(),
        tabs.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        CLEAN_CSV.replace('\n', "\r").into(),
        CLEAN_CSV
            .replace("outcome\n", "outcome\ndate,EUR,,\n")
            .into(),
        CLEAN_CSV
            .replace("2024-03", "Second site\nseen,income,city,outcome\n2024-03")
            .into(),
    ];
    for bytes in files {
        let loaded = load_with_options(&bytes, "[classes]\nill = ''\nwell = ''", Holdout::NONE);
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(
            format_loaded(loaded.expect(&text)),
            format_loaded(load_text(CLEAN_CSV).unwrap()),
            "{text}"
        );
    }
}

#[test]
fn errors_name_the_cause_for_ambiguous_or_malformed_files() {
    let too_many_columns = format!(
        "{}outcome\n",
        (0..2_001).map(|n| format!("c{n},")).collect::<String>()
    );
    let too_many_classes: String = (0..60).map(|n| format!("{},c{n}\n", n % 7)).collect();
    for (text, expected) in [
        ("", "the file is empty"),
        ("a,outcome\n", "no rows"),
        ("1,2,ill\n3,4,well\n5,6,ill\n", "row 1 looks like data"),
        ("a,outcom\n1,ill\n", "did you mean \"outcom\"?"),
        ("a,outcome\n1,ill\n2,ill\n", "only one class"),
        (
            "a,outcome\n01/02/2024,ill\n03/04/2024,well\n",
            "row 2, column \"a\": \"01/02/2024\" could",
        ),
        (
            "a,outcome\n13/02/2024,ill\n03/14/2024,well\n",
            "row 3, column \"a\"",
        ),
        ("a;outcome\n1.200;ill\n3.400;well\n", "could be 1.2 or 1200"),
        (
            "a,outcome\r\n1,ill\r\n\r\nabout 2,well\r\n3,ill\r\n",
            "row 4, column \"a\": \"about 2\" is not",
        ),
        (
            "a,b,outcome\n1,2,ill\n1,5,2,well\n3,4,ill\n",
            "row 3 has 4 cells",
        ),
        (
            "a,outcome\nx,ill\n\"y,well\nz,ill\n",
            "row 3 opens a quotation mark",
        ),
        (&too_many_columns, "over 2000 columns"),
        (
            &format!("a,outcome\n{too_many_classes}"),
            "too many classes",
        ),
        (
            &format!(
                "a,outcome\nb,ill\n{},well\n",
                "x".repeat(MAX_CELL_BYTES + 1)
            ),
            "row 3 holds over 1 MB",
        ),
    ] {
        let message = load_text(text).map(drop).expect_err(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

fn read_layout(text: &str) -> (Vec<String>, usize) {
    let raw_table = RawTable::from_bytes("t.csv", text.as_bytes()).unwrap();
    (raw_table.get_headers().to_vec(), raw_table.get_row_count())
}

#[test]
fn survey_headers_give_one_name_for_each_column() {
    let body = "40,7,Bus,\n50,8,,Train\n60,9,Bus,Train\n";
    for (header, expected) in [
        ("a,b,a,c", "a|b|a 2|c"),
        (
            "a,b,c,d\nAge?,Dose?,By bus?,By train?\n\"{\"\"Id\"\":1}\",\"{\"\"Id\"\":2}\",\"{\"\"Id\"\":3}\",\"{\"\"Id\"\":4}\"",
            "a|b|c|d",
        ),
        (
            "a,b,c,d\ncontinuous,continuous,discrete,discrete\n,,,class",
            "a|b|c|d",
        ),
        ("a,b,How?,\nResponse,Response,Bus,Train", "a|b|Bus|Train"),
        (
            "Before,,After,\nage,dose,age,dose",
            "Before age|Before dose|After age|After dose",
        ),
    ] {
        let (names, row_count) = read_layout(&format!("{header}\n{body}"));
        assert_eq!(
            (names.join("|").as_str(), row_count),
            (expected, 3),
            "{header}"
        );
    }
}

#[test]
fn a_source_of_revision_0_keeps_its_row_indices() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "site,age,outcome\nn,1,a\ns,2,b\nSource: the register,,\n",
    )
    .unwrap();
    let mut source = RawTable::from_path(file.path(), None).unwrap().get_source();
    assert_eq!(source.rows, 2);
    source.revision = None;
    assert_eq!(
        RawTable::from_path(file.path(), &source)
            .unwrap()
            .get_row_count(),
        3
    );
}

#[test]
fn task_file_resolves_ambiguous_columns() {
    let text = b"day,ward,sugar,outcome\n01/02/1970,3,0,ill\n02/01/1970,1,5.5,well\n";
    let task_toml =
        "[features]\nday.written = 'day-first'\nward.type = 'category'\nsugar.missing = [0]";
    let (task, data) = load_with_options(text, task_toml, Holdout::NONE).unwrap();
    assert_eq!(data.table.columns[0], Column::Number(vec![31.0, 1.0]));
    assert_eq!(data.table.columns[1], Column::Category(vec![1, 0]));
    assert_eq!(
        task.features[2].kind,
        FeatureKind::Number {
            range: (5.5, 5.5),
            unit: NumberUnit::Decimal
        }
    );
}

fn make_visits_csv(outcome: impl Fn(u32) -> String) -> String {
    let format_row = |n| {
        format!(
            "{n},P-{n},{},came in on day {n} with a cough,{}\n",
            20 + n * 7 % 50,
            outcome(n)
        )
    };
    format!(
        ",ref,age,note,outcome\n{}",
        (0..50).map(format_row).collect::<String>()
    )
}

#[test]
fn detects_identifier_and_text_columns() {
    let (task, _) = load_text(&make_visits_csv(|n| ["no", "yes"][n as usize % 2].into())).unwrap();
    let roles: Vec<_> = task.features.iter().map(|f| f.role).collect();
    assert_eq!(
        roles,
        [
            FeatureRole::Identifier,
            FeatureRole::Identifier,
            FeatureRole::Used,
            FeatureRole::Used
        ]
    );
    assert_eq!(
        (&task.features[3].kind, task.classes[0].label.as_str()),
        (&FeatureKind::Text, "yes")
    );
}

#[test]
fn held_out_labels_do_not_affect_task_or_working_rows() {
    let holdout = Holdout {
        fraction: 0.2,
        seed: 3,
        partition: None,
    };
    let label = |n: u32| ["a", "b", "b"][n as usize % 3].to_string();
    let (task, data) =
        load_with_options(make_visits_csv(label).as_bytes(), "", holdout.clone()).unwrap();
    let is_held_out = |n| data.held_out.iter().any(|(row, _)| *row == n);
    let altered = make_visits_csv(|n| {
        if is_held_out(n) {
            format!("new {n}")
        } else {
            label(n)
        }
    });
    let (same_task, same_data) = load_with_options(altered.as_bytes(), "", holdout).unwrap();
    assert_eq!(data.held_out.len(), 10);
    assert_eq!(
        (task, &data.labels, &data.working_rows),
        (same_task, &same_data.labels, &same_data.working_rows)
    );
}

#[test]
fn stream_preserves_order_and_counts_missing_values() {
    let task = load_text(CLEAN_CSV)
        .unwrap()
        .0
        .with_used_features(&["income", "city"]);
    let format_row = |n: usize| {
        format!(
            "{},\"line one\nline \"\"{n}\"\"\",{n}\n",
            ["Zürich", "Oslo", ""][n % 3]
        )
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        format!(
            "City,memo,income\n{}",
            (0..90_000).map(format_row).collect::<String>()
        ),
    )
    .unwrap();
    let (mut incomes, mut chunk_count) = (vec![], 0);
    let mut stream = TableStream::open(file.path(), None, &task, &[]).unwrap();
    stream.allows_unfamiliar = true;
    let notes = stream.for_each_chunk(
        |chunk| chunk.table,
        |table| {
            if let Column::Number(values) = &table.columns[1] {
                incomes.extend(values.iter().map(|value| *value as usize));
            }
            chunk_count += 1;
            Ok::<_, DataError>(())
        },
    );
    assert!(chunk_count > 1 && incomes.into_iter().eq(0..90_000));
    assert_eq!(
        notes.unwrap(),
        [
            "Column \"income\": most values lie outside the range that the tree was made for; check its unit.",
            "Column \"city\": 30000 missing values.",
            "Column \"city\": 30000 unseen categories."
        ]
    );
}

proptest! {
    #[test]
    fn reader_never_panics_on_arbitrary_text(text in "(outcome|a|1|0,5|é|[,;\t\"\n\r ]|\n|,|1/2/2024){0,40}") {
        if let Ok((task, data)) = load_text(&text) {
            prop_assert_eq!(data.table.columns.len(), task.features.len());
            prop_assert_eq!(data.labels.len(), data.table.row_count);
        }
    }
}
