//! The stored keys and hashes are public. The fixtures that pin them are never regenerated.

use espalier::session::{JournalEntry, SessionHeader};
use serde_json::{Value, json};

use crate::support::*;

/// Each session with the tree that the same release exported from it.
const FORMAT_1_FIXTURES: [(&str, &str); 3] = [
    ("v1-approved.espalier", "v1.json"),
    ("v1-rules.espalier", "v1-rules.json"),
    ("v1-phrases.espalier", "v1-phrases.json"),
];

fn read_json(env: &TestEnv, name: &str) -> Value {
    serde_json::from_str(&env.read_file(name)).unwrap()
}

/// Asserts that `actual` has every key and value of `expected`; it may have more keys.
fn assert_contains(actual: &Value, expected: &Value, path: &str) {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            for (key, value) in expected {
                let path = format!("{path}/{key}");
                let field = actual
                    .get(key)
                    .unwrap_or_else(|| panic!("{path} is missing"));
                assert_contains(field, value, &path);
            }
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (index, pair) in actual.iter().zip(expected).enumerate() {
                assert_contains(pair.0, pair.1, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

/// Sorts the keys and writes whole floats as integers, as `jq -S` and JavaScript do.
fn reformat_json(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(reformat_json),
        Value::Object(fields) => {
            fields.sort_keys();
            fields.values_mut().for_each(reformat_json);
        }
        _ => {
            if let Some(number) = value.as_f64().filter(|number| number.fract() == 0.0) {
                *value = json!(number as i64);
            }
        }
    }
}

#[test]
fn format_1_migrates_with_its_approvals_and_held_out_score() {
    let env = TestEnv::with_fixtures();
    for (session, tree) in FORMAT_1_FIXTURES {
        let mut expected = read_json(&env, tree);
        // The migration renews these two.
        let fields = expected.as_object_mut().unwrap();
        fields.retain(|key, _| key != "espalier_tree" && key != "hash");
        let expected = expected
            .to_string()
            .replace("label row 282: ill", "label a row");
        let expected: Value = serde_json::from_str(&expected).unwrap();
        assert!(expected["draft"] == false && expected["metrics"]["held_out"].is_object());

        let exports = [session, tree].map(|name| env.run_and_parse_json(&format!("export {name}")));
        for actual in &exports {
            assert_contains(actual, &expected, tree);
            assert_eq!(actual["espalier_tree"], 2);
        }
        assert_eq!(exports[0]["hash"], exports[1]["hash"], "{tree}");
    }
    assert!(
        env.run_expecting_success("show v1-rules.espalier")
            .contains("by First Reviewer and Second Reviewer")
    );
    assert!(
        env.run_expecting_success("show v1-phrases.espalier")
            .contains("(approved by First Reviewer)")
    );
}

#[test]
fn format_1_session_becomes_format_2_when_edited_and_not_when_read() {
    let env = TestEnv::with_fixtures();
    for (session, _) in FORMAT_1_FIXTURES {
        let (original, before) = (
            env.read_file(session),
            env.run_and_parse_json(&format!("export {session}")),
        );
        assert_eq!(env.read_file(session), original);
        env.run_expecting_success(&format!("approve {session} --by Third"));
        let edited = env.read_file(session);
        assert!(
            edited.starts_with(r#"{"espalier_session":2,"#),
            "the first release refuses it"
        );
        for (new, old) in edited.lines().zip(original.lines()).skip(1) {
            let [new, old] = [new, old].map(|line| serde_json::from_str(line).unwrap());
            assert_contains(&new, &old, session);
        }
        let after = env.run_and_parse_json(&format!("export {session}"));
        assert_eq!(after["approvals"][0], before["approvals"][0]);
        for key in ["hash", "metrics"] {
            assert_eq!(after[key], before[key], "{session} {key}");
        }
    }
}

#[test]
fn format_2_keeps_its_approvals_and_hashes() {
    let env = TestEnv::with_fixtures();
    for stem in ["v2-tree", "v2-rules"] {
        let mut expected = read_json(&env, &format!("{stem}.json"));
        // It covers keys that are added later too.
        expected.as_object_mut().unwrap().remove("checksum");
        assert!(expected["draft"] == false && expected["metrics"]["held_out"].is_object());
        for extension in ["espalier", "json"] {
            assert_contains(
                &env.run_and_parse_json(&format!("export {stem}.{extension}")),
                &expected,
                stem,
            );
        }
    }
}

#[test]
fn key_order_and_number_format_do_not_affect_an_approval() {
    let env = TestEnv::with_fixtures();
    for name in [
        "v1.json",
        "v1-rules.json",
        "v1-phrases.json",
        "v2-tree.json",
        "v2-rules.json",
    ] {
        let mut tree = read_json(&env, name);
        reformat_json(&mut tree);
        env.write_file("t.json", tree.to_string());
        assert_eq!(
            env.run_expecting_success("export t.json"),
            env.run_expecting_success(&format!("export {name}"))
        );
    }
}

#[test]
fn format_1_hash_does_not_vouch_for_keys_of_format_2() {
    let env = TestEnv::with_fixtures();
    let mut tree = read_json(&env, "v1.json");
    let forged = json!([{"by": "Impostor", "at": "2020-01-01T00:00:00Z"}]);
    tree["nodes"][0]["earlier_approvals"] = forged.clone();
    tree["approvals"] = forged;
    env.write_file("t.json", tree.to_string());
    assert_eq!(
        env.run_expecting_success("export t.json"),
        env.run_expecting_success("export v1.json")
    );
}

/// Renaming a Rust field or variant needs `#[serde(rename)]`. Add a line for each new stored key.
#[test]
fn every_stored_key_is_read_and_written_under_its_name() {
    for line in include_str!("../fixtures/stored-keys.jsonl").lines() {
        let expected: Value = serde_json::from_str(line).unwrap();
        let actual = match expected.get("espalier_session") {
            Some(_) => serde_json::from_str::<SessionHeader>(line).map(|header| json!(header)),
            None => serde_json::from_str::<JournalEntry>(line).map(|entry| json!(entry)),
        };
        assert_contains(&actual.expect(line), &expected, "");
    }
}
