//! Tests of the choice between question, phrase and threshold splits.

use super::*;

#[test]
fn selects_question_only_if_clearly_better_than_phrases() {
    let text_options = || make_options(&[TestKind::Mentions, TestKind::Question]);
    let mut strong_phrase_fixture =
        RefineFixture::new(200, true, text_options(), |row, is_ill_row| {
            if is_ill_row && row > 3 { "blister" } else { "" }
        });
    strong_phrase_fixture.grow_with_question_pass();
    assert_eq!(
        (
            strong_phrase_fixture.format_root_test().as_str(),
            strong_phrase_fixture.backend.get_prompts("").len()
        ),
        ("note mentions \"blister\"", 0)
    );
    let mut weak_phrase_fixture =
        RefineFixture::new(200, true, text_options(), |row, is_ill_row| {
            if is_ill_row && row > 80 {
                "blister"
            } else {
                ""
            }
        });
    weak_phrase_fixture.grow_with_question_pass();
    assert_eq!(weak_phrase_fixture.format_root_test(), BURN_QUESTION);
}

#[test]
fn stops_evaluating_question_that_ties_with_phrases() {
    // The burn question and the phrase "blister" each misclassify a different 10% of the rows.
    fn is_ill(row: RowIndex) -> bool {
        (row % 2 == 1) != (row % 20 < 2)
    }
    let options = make_options(&[TestKind::Mentions, TestKind::Question]);
    let mut fixture = RefineFixture::new(6000, true, options, |row, _| {
        ["", "blister"][usize::from(is_ill(row) != (row % 20 >= 18))]
    });
    fixture.modify_dataset(|data| {
        data.labels = (0..6000).map(|row| Some((!is_ill(row)).into())).collect()
    });
    fixture.grow_with_question_pass();
    let answer_count = fixture.backend.get_prompts("answer").len();
    assert!(
        fixture.format_root_test().contains("blister"),
        "{}",
        fixture.format_root_test()
    );
    assert!((1..6000 / 3).contains(&answer_count), "{answer_count}");
}

#[test]
fn phrase_split_respects_min_leaf_rows() {
    // Only two rows are ill, and only they lack the phrase "blister".
    let grow_root_label = |row_count| {
        let mut fixture = RefineFixture::new(
            row_count,
            true,
            make_options(&[TestKind::Mentions]),
            |row, _| {
                if row == 1 || row == 3 { "" } else { "blister" }
            },
        );
        fixture.modify_dataset(|data| {
            data.labels = (0..row_count)
                .map(|row| Some(usize::from(row != 1 && row != 3)))
                .collect()
        });
        fixture.grow_root();
        fixture.format_root_test()
    };
    assert_eq!(
        [grow_root_label(36), grow_root_label(200)],
        ["note mentions \"blister\"", "a leaf"]
    );
}

#[test]
fn first_tree_needs_no_model_call() {
    let options = make_options(&[TestKind::Mentions, TestKind::Question]);
    let note_suffix = |row, is_ill_row| {
        if is_ill_row && row > 80 {
            "blister"
        } else {
            ""
        }
    };
    let mut fixture = RefineFixture::new(200, true, options, note_suffix);
    fixture.grow_root();
    assert!(fixture.format_root_test().contains("blister"));
    assert_eq!(fixture.backend.get_prompts("").len(), 0);
}

#[test]
fn skips_questions_on_short_texts_when_numeric_features_exist() {
    let mut fixture = RefineFixture::new(60, true, GrowthOptions::default(), |_, _| "");
    fixture.refine_root(None);
    assert!(
        fixture.format_root_test().starts_with("age") && fixture.backend.get_prompts("").is_empty()
    );
}

#[test]
fn question_pass_spends_nothing_where_little_impurity_is_left() {
    // The phrase split misroutes 6 of the 300 ill rows, which a perfect question could separate.
    let options = make_options(&[TestKind::Mentions, TestKind::Question]);
    let note_suffix = |row, is_ill_row| {
        if is_ill_row && row > 12 {
            "blister"
        } else {
            ""
        }
    };
    let mut fixture = RefineFixture::new(600, true, options, note_suffix);
    fixture.grow_root();
    let node = ROOT.get_child(Side::No);
    fixture.apply_events([TreeEvent::MarkedLeaf {
        node,
        reason: StopReason::NoTest,
    }]);
    let proposal = propose_questions(
        &fixture.learner,
        &fixture.state,
        ROOT,
        &fixture.make_job(|_| {}),
    );
    assert!(proposal.unwrap().is_none());
    assert_eq!(fixture.backend.get_prompts("").len(), 0);
}

#[test]
fn question_pass_is_skipped_if_every_text_is_too_long() {
    let options = make_options(&[TestKind::Mentions, TestKind::Question]);
    let mut fixture = RefineFixture::new(40, true, options, |_, _| "");
    fixture.modify_dataset(|data| {
        if let Column::Text(texts) = &mut data.table.columns[2] {
            texts
                .iter_mut()
                .for_each(|text| *text += &"word ".repeat(400));
        }
    });
    fixture.grow_with_question_pass();
    assert_eq!(fixture.backend.get_prompts("").len(), 0);
    fixture.refine_root(None);
    assert!(!fixture.backend.get_prompts("answer").is_empty());
}
