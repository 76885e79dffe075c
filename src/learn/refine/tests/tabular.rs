//! Tests of threshold refinement.

use super::*;

#[test]
fn threshold_refinement_makes_no_calls_and_respects_locks_and_vetoes() {
    let mut fixture =
        RefineFixture::new(200, true, make_options(&[TestKind::Threshold]), |_, _| "");
    fixture.refine_root(Some(make_age_test(32.0)));
    let suboptimal_state = fixture.state.clone();
    fixture.apply_events([TreeEvent::Locked {
        node: ROOT.get_child(Side::No),
        locked: true,
    }]);
    fixture.refine_root(None);
    assert_eq!(fixture.format_root_test(), "age > 32");

    fixture.state = suboptimal_state.clone();
    fixture.apply_events([TreeEvent::Vetoed(Veto {
        node: ROOT,
        target: VetoTarget::Test(make_age_test(40.0)),
        reason: String::new(),
        by: "me".into(),
    })]);
    fixture.refine_root(None);
    assert_eq!(fixture.format_root_test(), "age > 32");

    fixture.state = suboptimal_state;
    fixture.refine_root(None);
    assert!(
        fixture.get_child_counts()[0][0] + fixture.get_child_counts()[1][1] <= 32,
        "{}",
        fixture.format_root_test()
    );
    assert!(
        fixture
            .progress
            .get_attempts()
            .iter()
            .any(|attempt| attempt.critique.contains("they have lower age"))
    );
    assert!(fixture.backend.get_prompts("").is_empty());
}

#[test]
fn revision_prompt_contains_critique_and_rules_but_no_row_data() {
    let options = GrowthOptions {
        steps: Some(2),
        ..make_options(&[TestKind::Threshold])
    };
    let mut fixture = RefineFixture::new(200, false, options, |_, _| "");
    fixture.refine_root(Some(make_age_test(32.0)));
    fixture.apply_events([TreeEvent::Rules(Some(Box::new(make_age_rule_set())))]);
    fixture.refine_root(None);
    let is_from_model = |attempt: &SplitAttempt| attempt.split.by == Author::Model("first".into());
    let proposed = fixture
        .progress
        .get_attempts()
        .into_iter()
        .filter(is_from_model);
    let proposed: Vec<_> = proposed.map(|a| (a.split.test, a.critique)).collect();
    assert_eq!(
        proposed,
        [35.0, 42.0].map(|age| (make_age_test(age), "Too low.".to_string()))
    );
    for prompt in fixture.backend.get_prompts("") {
        assert!(
            prompt.contains("rows are wrongly routed") && prompt.contains("If age is above 50")
        );
        assert!(!prompt.contains("code 0"));
    }
}
