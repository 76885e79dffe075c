//! Tests of rule distillation on synthetic patients whose class depends on age and smoking.

use std::sync::{Arc, Mutex};

use fastrand::Rng;

use crate::{
    data::{Column, Dataset, Table},
    learn::*,
    llm::{
        self, Backend, BackendProfile, GenerateRequest, LlmClient, LlmSettings, Prompt,
        ScoreRequest, TokenUsage,
    },
    metrics::Metrics,
    task::{Class, ClassId, tests::make_clinic_task},
    tree::{Author, GrowthOptions, RuleSet, RuleVeto, TreeEvent, TreeState},
    util::job_handle::JobHandle,
};

/// `label` maps (age, is a current smoker) to a class. Age is missing in every tenth row.
fn make_fixture(class_count: usize, label: impl Fn(f64, bool) -> ClassId) -> (Learner, TreeState) {
    let mut rng = Rng::with_seed(1);
    let ages: Vec<f64> = (0..400)
        .map(|index| {
            if index % 10 == 0 {
                f64::NAN
            } else {
                rng.u8(20..80).into()
            }
        })
        .collect();
    let smokers: Vec<u32> = (0..400).map(|_| rng.u32(0..3)).collect();
    let labels = ages
        .iter()
        .zip(&smokers)
        .map(|(age, smoker)| Some(label(*age, *smoker == 2)))
        .collect();
    let notes = (0..400).map(|index| format!("visit {index}")).collect();
    let table = Table {
        row_count: 400,
        columns: vec![
            Column::Number(ages),
            Column::Category(smokers),
            Column::Text(notes),
        ],
    };
    let data = Dataset {
        table,
        labels,
        working_rows: (0..400).collect(),
        ..Dataset::default()
    };
    let mut task = make_clinic_task();
    task.classes.resize(
        class_count,
        Class {
            label: "frail".into(),
            phrase: "is frail".into(),
            rate: None,
        },
    );
    (
        Learner::new(Some(Arc::new(data))),
        TreeState::new(task, GrowthOptions::default(), vec![]),
    )
}

fn run_distill(
    (learner, state): &(Learner, TreeState),
    draft: RuleSet,
    rule_count: RuleCount,
) -> RuleSet {
    distill_rules(
        learner,
        state,
        RuleSet {
            predicts: true,
            ..draft
        },
        rule_count,
        &JobHandle::default(),
    )
    .unwrap()
}

fn make_interaction_fixture() -> (Learner, TreeState) {
    make_fixture(2, |age, smokes| usize::from(!(age > 50.0 && smokes)))
}

#[test]
fn single_rule_captures_interaction() {
    let fixture = make_interaction_fixture();
    let rule_set = run_distill(&fixture, RuleSet::default(), RuleCount::AtMost(1));
    let conditions = rule_set.rules[0].format_conditions(fixture.1.get_task());
    assert_eq!(
        (rule_set.rules.len(), conditions.as_str()),
        (1, "age is above 50 and smoker is current")
    );
    assert!(rule_set.rules[0].effect[0] > 0.8 && rule_set.curve.ensemble > 0.98);
}

#[test]
fn learns_three_classes_with_missing_values() {
    let mut fixture = make_fixture(
        3,
        |age, smokes| if age <= 60.0 { usize::from(!smokes) } else { 2 },
    );
    let rule_set = run_distill(&fixture, RuleSet::default(), RuleCount::Elbow);
    fixture
        .1
        .apply(TreeEvent::Rules(Some(Box::new(rule_set))))
        .unwrap();
    assert!(Metrics::from_recorded_counts(&fixture.1).unwrap().accuracy > 0.97);
}

#[test]
fn excludes_vetoed_rule_and_keeps_edited_rule() {
    let fixture = make_interaction_fixture();
    let mut draft = run_distill(&fixture, RuleSet::default(), RuleCount::AtMost(1));
    let vetoed = draft.rules[0].conditions.clone();
    draft.vetoes.push(RuleVeto {
        conditions: vetoed.clone(),
        reason: String::new(),
        by: "me".into(),
    });
    draft.rules[0].conditions.pop();
    draft.rules[0].by = Author::Expert("me".into());
    let edited = draft.rules[0].conditions.clone();
    let refitted = run_distill(&fixture, draft, RuleCount::RefitExisting);
    assert!(
        (0.2..0.45).contains(&refitted.rules[0].effect[0]),
        "a third of the old smoke"
    );
    let extended = run_distill(&fixture, refitted, RuleCount::AtMost(4));
    assert!(extended.rules.iter().any(|rule| rule.conditions == edited));
    assert!(extended.rules.iter().all(|rule| rule.conditions != vetoed));
}

#[test]
fn returns_error_for_single_class_or_cancellation() {
    let (learner, state) = make_fixture(2, |_, _| 0);
    let handle = JobHandle::default();
    let result = distill_rules(
        &learner,
        &state,
        RuleSet::default(),
        RuleCount::Elbow,
        &handle,
    );
    assert!(matches!(result, Err(LearnError::InsufficientLabels(400))));
    let (learner, state) = make_interaction_fixture();
    handle.cancel();
    assert!(matches!(
        distill_rules(
            &learner,
            &state,
            RuleSet::default(),
            RuleCount::Elbow,
            &handle
        ),
        Err(LearnError::Llm(_))
    ));
}

/// Predicts class 0 for even row indices, which no rule can express, and records the last prompt.
struct MockOracleBackend {
    supports_scores: bool,
    last_prompt: Mutex<String>,
}

impl MockOracleBackend {
    fn predict_class_zero(&self, prompt: &Prompt) -> f64 {
        self.last_prompt.lock().unwrap().clone_from(&prompt.user);
        if prompt.quotes[0].row.is_multiple_of(2) {
            0.9
        } else {
            0.1
        }
    }
}

impl Backend for MockOracleBackend {
    fn get_profile(&self) -> BackendProfile {
        BackendProfile::from_name("oracle")
    }

    fn score(
        &self,
        probes: &[ScoreRequest],
        _: &JobHandle,
        _: &mut TokenUsage,
    ) -> llm::Result<Vec<Vec<f64>>> {
        let class_zero_probs = probes
            .iter()
            .map(|probe| self.predict_class_zero(&probe.prompt));
        Ok(class_zero_probs
            .map(|p| vec![p.ln(), (1.0 - p).ln()])
            .collect())
    }

    fn generate(
        &self,
        request: &GenerateRequest,
        _: &JobHandle,
        _: &mut TokenUsage,
        _: &mut dyn FnMut(&str),
    ) -> llm::Result<String> {
        let p = self.predict_class_zero(&request.prompt);
        Ok(format!("{{\"probabilities\": [{p}, {}]}}", 1.0 - p))
    }

    fn supports_logprobs(&self) -> bool {
        self.supports_scores
    }
}

#[test]
fn prompt_contains_rules_and_text_and_blend_weight_is_fitted() {
    let row = std::cell::Cell::new(0);
    let fixture = make_fixture(2, |_, _| row.replace(row.get() + 1) % 2);
    let (rule_set, (learner, state)) = (
        run_distill(&fixture, RuleSet::default(), RuleCount::AtMost(2)),
        &fixture,
    );
    for supports_scores in [true, false] {
        let oracle = Arc::new(MockOracleBackend {
            supports_scores,
            last_prompt: Mutex::default(),
        });
        let client = LlmClient::with_backend(
            oracle.clone(),
            &LlmSettings {
                use_disk_cache: false,
                ..LlmSettings::default()
            },
        );
        let classifier = LlmClassifier {
            client: &client,
            handle: &JobHandle::default(),
            task: state.get_task(),
        };
        assert!(
            fit_llm_blend(learner, state, &rule_set, &classifier)
                .unwrap()
                .weight
                > 1.0
        );
        let prompt_context = PromptContext::from_rule_set(&rule_set, state.get_task());
        let log_probs = classifier
            .predict_log_probs(&prompt_context, &learner.get_dataset().unwrap().table, &[7])
            .unwrap();
        let last_prompt = oracle.last_prompt.lock().unwrap();
        assert!(
            last_prompt.contains(&prompt_context.lines[1])
                && last_prompt.contains("The note is visit 7.")
        );
        assert!((log_probs[0].as_ref().unwrap()[1].exp() - 0.9).abs() < 1e-9);
    }
}
