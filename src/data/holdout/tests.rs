//! A row's side of the holdout depends on its values and its group, and never on its index.

use std::collections::BTreeSet;

use super::*;
use crate::{
    data::{Dataset, ParseError, RawTable, RowIndex},
    task::{FeatureRole, Task, TaskFile},
};

const HEADER: &str = "a,b,c,outcome";

fn parse_raw_table(header: &str, lines: &[String]) -> RawTable {
    let text = format!("{header}\n{}\n", lines.join("\n"));
    RawTable::from_bytes("t.csv", text.as_bytes()).unwrap()
}

fn parse_task_file() -> TaskFile {
    TaskFile::parse("target = 'outcome'").unwrap()
}

fn load_raw_tables(raw_tables: &[RawTable], group: Option<&str>) -> (Task, Dataset) {
    let file = parse_task_file();
    let holdout = Holdout {
        partition: Some(Partition::select(&raw_tables[0], &file, group, 0.2, 0).unwrap()),
        ..Holdout::NONE
    };
    let task = raw_tables[0].infer_task(&file, holdout.clone()).unwrap();
    let data = Dataset::build(raw_tables, &task, holdout).unwrap();
    (task, data)
}

fn load_files(header: &str, files: &[&[String]]) -> Dataset {
    let raw_tables: Vec<RawTable> = files
        .iter()
        .map(|lines| parse_raw_table(header, lines))
        .collect();
    load_raw_tables(&raw_tables, None).1
}

/// Rows of three independent integers below `limits`, with a random label.
fn generate_lines(count: usize, limits: [u32; 3], seed: u64) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let generate_line = |_| {
        let [a, b, c] = limits.map(|limit| rng.u32(..limit));
        format!("{a},{b},{c},{}", ["yes", "no"][rng.usize(..2)])
    };
    (0..count).map(generate_line).collect()
}

fn sort_lines(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn list_held_out(data: &Dataset, lines: &[String]) -> Vec<String> {
    let rows = data.held_out.iter();
    sort_lines(rows.map(|(row, _)| lines[*row as usize].clone()).collect())
}

fn count_sides(data: &Dataset) -> (usize, usize) {
    (data.working_rows.len(), data.held_out.len())
}

fn assert_groups_are_whole(data: &Dataset, group_count: usize) {
    let working: BTreeSet<RowIndex> = data
        .working_rows
        .iter()
        .map(|&row| data.get_group(row))
        .collect();
    let held_out = data.held_out.iter().map(|(row, _)| data.get_group(*row));
    let held_out: BTreeSet<RowIndex> = held_out.collect();
    assert!(working.is_disjoint(&held_out));
    assert_eq!(working.len() + held_out.len(), group_count);
}

#[test]
fn sorting_a_table_keeps_its_held_out_rows() {
    for limits in [[1000; 3], [2, 3, 4]] {
        let lines = generate_lines(500, limits, 1);
        let sorted = sort_lines(lines.clone());
        let expected = list_held_out(&load_files(HEADER, &[&lines]), &lines);
        assert_eq!(expected.len(), 100);
        assert_eq!(
            list_held_out(&load_files(HEADER, &[&sorted]), &sorted),
            expected
        );
    }
}

#[test]
fn keys_ignore_column_order_separator_and_spelling() {
    let original = "dose,seen,city,outcome\n1200.5,2024-01-31,Oslo,yes\n0.30000000000000004,2024-02-13,,no\n7,2024-03-14,Bern,\n";
    let saved = "City;outcome;Seen;dose\nOSLO;no;31.01.2024;1.200,50\nNA;;13.02.2024;0,3\nbern;yes;14.03.2024;7,0\n";
    let [original, saved] =
        [original, saved].map(|text| RawTable::from_bytes("t.csv", text.as_bytes()).unwrap());
    let (identity, keys) = RowIdentity::detect(&original, &parse_task_file(), None).unwrap();
    assert_eq!(keys.case_keys.iter().collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(identity.compute_keys(&saved).case_keys, keys.case_keys);
}

#[test]
fn duplicates_are_on_one_side_with_or_without_unique_ids() {
    let distinct = generate_lines(60, [100; 3], 2);
    let lines: Vec<String> = distinct.iter().cycle().take(600).cloned().collect();
    let with_ids = (0..).zip(&lines).map(|(id, line)| format!("R{id},{line}"));
    let with_ids: Vec<String> = with_ids.collect();
    for data in [
        load_files(HEADER, &[&lines]),
        load_files("id,a,b,c,outcome", &[&with_ids]),
    ] {
        assert_eq!(count_sides(&data), (480, 120));
        assert_groups_are_whole(&data, 60);
    }
}

#[test]
fn duplicate_texts_are_on_one_side() {
    let format_line = |row: usize| format!("the note for case {},{}", row % 60, row % 2);
    let lines: Vec<String> = (0..300).map(format_line).collect();
    assert_groups_are_whole(&load_files("note,outcome", &[&lines]), 60);
}

#[test]
fn a_repeated_id_is_left_out_and_groups_its_rows() {
    let lines = (0..).zip(generate_lines(300, [100; 3], 3));
    let lines: Vec<String> = lines
        .map(|(row, line)| format!("{},{line}", 100 + row / 5))
        .collect();
    for (name, group) in [
        ("patient_id", None),
        ("subject", None),
        ("batch", Some("batch")),
    ] {
        let raw_table = parse_raw_table(&format!("{name},{HEADER}"), &lines);
        let (task, data) = load_raw_tables(&[raw_table], group);
        assert_eq!(task.features[0].role, FeatureRole::Identifier, "{name}");
        assert_eq!(count_sides(&data), (240, 60));
        assert_groups_are_whole(&data, 60);
    }
}

#[test]
fn a_category_code_named_like_an_id_stays_a_feature() {
    let raw_table = parse_raw_table(
        "ward_id,b,c,outcome",
        &generate_lines(300, [6, 1000, 1000], 4),
    );
    let (task, data) = load_raw_tables(&[raw_table], None);
    assert_eq!(task.features[0].role, FeatureRole::Used);
    assert_groups_are_whole(&data, 300);
}

#[test]
fn a_group_column_needs_two_values_and_is_not_the_target() {
    let raw_table = parse_raw_table(HEADER, &generate_lines(100, [1, 2, 1000], 5));
    let select = |group| Partition::select(&raw_table, &parse_task_file(), Some(group), 0.2, 0);
    assert!(matches!(
        select("a").unwrap_err().cause,
        ParseError::SingleGroup(_)
    ));
    assert!(matches!(
        select("outcome").unwrap_err().cause,
        ParseError::GroupIsTarget(_)
    ));
    let (_, data) = load_raw_tables(&[raw_table], Some("b"));
    assert!(!data.held_out.is_empty());
    assert_groups_are_whole(&data, 2);
}

#[test]
fn an_added_row_is_held_out_only_with_its_group() {
    let header = "patient_id,a,b,c,outcome";
    let generate_visits = |count, seed| -> Vec<String> {
        let lines = (0..).zip(generate_lines(count, [1000; 3], seed));
        lines
            .map(|(row, line)| format!("P{},{line}", row % 50))
            .collect()
    };
    let new_patient = ["P99,1,2,3,yes".to_string()];
    let data = load_files(
        header,
        &[
            &generate_visits(100, 6),
            &generate_visits(50, 7),
            &new_patient,
        ],
    );
    assert_eq!(count_sides(&data), (80 + 40 + 1, 20 + 10));
    assert_groups_are_whole(&data, 51);
    assert!(
        data.held_out
            .iter()
            .all(|(row, label)| label.is_some() && data.labels[*row as usize].is_none())
    );
}

#[test]
fn an_added_row_follows_the_known_row_with_its_unique_id() {
    let [first, second] = [9, 10].map(|seed| -> Vec<String> {
        let lines = (1..).zip(generate_lines(100, [1000; 3], seed));
        lines.map(|(id, line)| format!("{id},{line}")).collect()
    });
    let data = load_files("patient_id,a,b,c,outcome", &[&first, &second]);
    let rows: Vec<RowIndex> = data.held_out.iter().map(|(row, _)| row % 100).collect();
    assert_eq!((rows.len(), &rows[..20]), (40, &rows[20..]));
}

#[test]
fn a_coarse_table_merges_with_its_copies_but_not_with_new_rows() {
    for seed in 0..10 {
        let lines = generate_lines(505, [2, 3, 4], seed);
        let (first, extra) = lines.split_at(500);
        let alone = load_files(HEADER, &[first]);
        let independent = generate_lines(300, [2, 3, 4], 100 + seed);
        for (added, working_count) in [
            (&lines[..], 405),
            (&sort_lines(lines.clone()), 405),
            (extra, 405),
            (&first[..450], 400),
            (&independent[..100], 500),
        ] {
            let data = load_files(HEADER, &[first, added]);
            assert_eq!(
                data.working_rows.len(),
                working_count,
                "seed {seed}, {} rows",
                added.len()
            );
            assert_eq!(data.held_out, alone.held_out);
            assert_eq!(data.labels[..500], alone.labels);
        }
    }
}

#[test]
fn labels_filled_into_a_sorted_coarse_table_change_no_existing_label() {
    let labelled = generate_lines(400, [2, 3, 4], 8);
    let mut partial = labelled.clone();
    for line in &mut partial[100..] {
        line.truncate(line.rfind(',').unwrap() + 1);
    }
    let before = load_files(HEADER, &[&partial]);
    let after = load_files(HEADER, &[&partial, &sort_lines(labelled)]);
    assert_eq!(after.working_rows, before.working_rows);
    assert_eq!(after.labels[..100], before.labels[..100]);
    assert_eq!(after.labels.iter().flatten().count(), 320);
}

#[test]
fn a_row_set_is_stored_as_a_bitmap() {
    let rows: RowSet = [0, 3, 9].into_iter().collect();
    assert_eq!(serde_json::to_string(&rows).unwrap(), "\"902\"");
    assert!((0..20).filter(|&row| rows.contains(row)).eq([0, 3, 9]));
}
