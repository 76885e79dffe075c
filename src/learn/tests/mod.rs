//! Tests that grow whole trees on synthetic patients with a mock model.

mod checklists;
mod labels;
mod probes;
mod recognition;
mod resolution;
mod review;
mod survey_details;
mod text;

use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::*;
use crate::{
    data::{Column, Dataset, RowIndex, Table},
    llm::{
        self, Backend, BackendProfile, GenerateRequest, LlmClient, LlmSettings, ScoreRequest,
        TokenUsage,
    },
    task::{Feature, Task, tests::make_clinic_task},
    tree::{
        GrowthOptions, NodeId, NodeKind, Predicate, Side, SplitTest, TestKind, TreeEvent, TreeState,
    },
    util::job_handle::JobHandle,
};

const ROOT: NodeId = NodeId::ROOT;

/// A task with the features age, smoker, note and weight, in that order.
fn make_task() -> Task {
    let mut task = make_clinic_task();
    task.features.push(Feature {
        name: "weight".into(),
        ..task.features[0].clone()
    });
    task
}

/// `risk` maps (age, smoker, weight) to the probability of class 0. Only the first `label_count`
/// rows are labelled.
fn generate_patients(
    row_count: usize,
    label_count: usize,
    risk: impl Fn(f64, u32, f64) -> f64,
) -> Dataset {
    let mut rng = Rng::with_seed(7);
    let mut sample_numbers = || {
        (0..row_count)
            .map(|_| f64::from(rng.u8(20..=80)))
            .collect::<Vec<_>>()
    };
    let (age, weight) = (sample_numbers(), sample_numbers());
    let smoker: Vec<u32> = (0..row_count).map(|_| rng.u32(..3)).collect();
    let classes = (0..row_count)
        .map(|index| usize::from(rng.f64() >= risk(age[index], smoker[index], weight[index])));
    let classes: Vec<usize> = classes.collect();
    let notes = classes
        .iter()
        .map(|&class| ["a cough", "fine"][class].into());
    let columns = vec![
        Column::Number(age),
        Column::Category(smoker),
        Column::Text(notes.collect()),
        Column::Number(weight),
    ];
    Dataset {
        table: Table { row_count, columns },
        labels: (0..row_count)
            .map(|index| (index < label_count).then_some(classes[index]))
            .collect(),
        working_rows: (0..row_count as RowIndex).collect(),
        ..Dataset::default()
    }
}

/// Scores high age, high weight and current smoking as signs of illness, and records each prompt.
#[derive(Default)]
struct MockProbeBackend {
    prompts: Mutex<Vec<String>>,
    /// Each is a part of a prefill, and the text to generate after that prefill.
    replies: Vec<(&'static str, &'static str)>,
    irrelevant_features: Vec<&'static str>,
}

impl Backend for MockProbeBackend {
    fn get_profile(&self) -> BackendProfile {
        BackendProfile {
            capabilities: llm::Capabilities::CPU_INFERENCE,
            max_batch_size: 64,
            ..BackendProfile::from_name("believer")
        }
    }

    fn score(
        &self,
        probes: &[ScoreRequest],
        _: &JobHandle,
        _: &mut TokenUsage,
    ) -> llm::Result<Vec<Vec<f64>>> {
        let score = |ScoreRequest { prompt, answers }: &ScoreRequest| {
            self.prompts.lock().unwrap().push(prompt.user.clone());
            let prefill_contains = |text| f64::from(prompt.prefill.contains(text));
            let answer_scores = answers.iter().map(|answer| match answer.trim() {
                "high" | "higher" => {
                    3.0 * prefill_contains("is ill, the age")
                        + prefill_contains("is ill, the weight")
                }
                "irrelevant" | "unrelated" => {
                    let names = self.irrelevant_features.iter();
                    names.map(|name| 9.0 * prefill_contains(name)).sum()
                }
                "- qzxvw" | "- age 1" => -40.0,
                "- coded" | "- terse" => -20.0,
                "fever" => 2.0 * prefill_contains("is ill"),
                "is ill" => 4.0 * prefill_contains("fever is yes"),
                "low" => prefill_contains("is ill, the erratic"),
                name if name.starts_with("high erratic") => prefill_contains("is ill"),
                "current" => prefill_contains("is ill"),
                "Yes" if prompt.user.contains("avoid") => -1.0,
                "Yes" => 1.0,
                _ => 0.0,
            });
            answer_scores.collect()
        };
        Ok(probes.iter().map(score).collect())
    }

    fn generate(
        &self,
        request: &GenerateRequest,
        _: &JobHandle,
        _: &mut TokenUsage,
        _: &mut dyn FnMut(&str),
    ) -> llm::Result<String> {
        let prompt = &request.prompt;
        self.prompts.lock().unwrap().push(prompt.user.clone());
        let mut replies = self.replies.iter();
        let reply = replies.find(|(part, _)| prompt.prefill.contains(part));
        reply
            .map(|(_, text)| text.to_string())
            .ok_or(llm::LlmError::InvalidReply("it has no reply".into()))
    }
}

struct GrowthFixture {
    learner: Learner,
    state: TreeState,
    backend: Option<Arc<MockProbeBackend>>,
    encoder_path: Option<std::path::PathBuf>,
}

impl GrowthFixture {
    fn new(data: Option<Dataset>, with_model: bool) -> GrowthFixture {
        GrowthFixture {
            learner: Learner::new(data.map(Arc::new)),
            // Exclude text tests, because the notes leak the label.
            state: TreeState::new(
                make_task(),
                GrowthOptions {
                    tests: vec![TestKind::Threshold, TestKind::Category],
                    ..GrowthOptions::default()
                },
                vec![],
            ),
            backend: with_model.then(Arc::default),
            encoder_path: None,
        }
    }

    fn apply_event(&mut self, event: TreeEvent) {
        self.state.apply(event).unwrap();
    }

    fn create_client(&self) -> Option<Arc<LlmClient>> {
        let settings = LlmSettings {
            use_disk_cache: false,
            ..LlmSettings::default()
        };
        self.backend
            .clone()
            .map(|b| LlmClient::with_backend(b, &settings))
            .map(|client| match &self.encoder_path {
                Some(path) => {
                    client.with_encoder(llm::TextEncoder::new(path.to_str(), false).unwrap())
                }
                None => client,
            })
            .map(Arc::new)
    }

    fn try_grow(&mut self, depth: u32) -> Result<(), LearnError> {
        let client = self.create_client();
        let (sender, events) = std::sync::mpsc::channel();
        let job = JobContext {
            client,
            handle: JobHandle::default(),
            on_event: Box::new(move |event| sender.send(event).unwrap()),
        };
        self.apply_event(TreeEvent::Opened { node: ROOT, depth });
        let find_open_node = |state: &TreeState| {
            state
                .iter_nodes()
                .find(|(_, n)| n.is_open())
                .map(|(id, _)| id)
        };
        while let Some(node) = find_open_node(&self.state) {
            let decision = TreeBuilder::new(&self.learner, &self.state).decide_split(node, &job)?;
            events.try_iter().for_each(|event| self.apply_event(event));
            self.apply_event(match decision {
                SplitDecision::Split(candidate) => TreeEvent::Split {
                    node,
                    candidate,
                    depth,
                },
                SplitDecision::Leaf(reason) => TreeEvent::MarkedLeaf { node, reason },
            });
        }
        Ok(())
    }

    fn with_grown_tree(mut self, depth: u32) -> GrowthFixture {
        self.try_grow(depth).unwrap();
        self
    }

    fn get_root_test(&self) -> &SplitTest {
        self.state[ROOT].get_test().unwrap()
    }

    fn any_prompt_contains(&self, text: &str) -> bool {
        let prompts = self.backend.as_ref().unwrap().prompts.lock().unwrap();
        prompts.iter().any(|prompt| prompt.contains(text))
    }

    fn predict_risk(&self, age: f64, smoker: u32, weight: f64) -> f64 {
        let columns = vec![
            Column::Number(vec![age]),
            Column::Category(vec![smoker]),
            Column::Text(vec![String::new()]),
            Column::Number(vec![weight]),
        ];
        let table = Table {
            row_count: 1,
            columns,
        };
        self.state.compute_probs(
            self.state
                .route_to_leaves(self.state.make_routing_context(&table), &[0])[0],
        )[0]
    }
}

#[test]
fn growth_fails_without_model_or_labels() {
    let mut fixture = GrowthFixture::new(Some(generate_patients(50, 0, |_, _, _| 0.5)), false);
    assert!(matches!(
        fixture.try_grow(2),
        Err(LearnError::NoModelOrLabels)
    ));
    assert_eq!(fixture.state[ROOT].kind, NodeKind::Open { depth: 2 });
}

#[test]
fn reestimation_preserves_grown_estimates() {
    let fixture = GrowthFixture::new(
        Some(generate_patients(300, 6, |age, _, _| age / 100.0)),
        true,
    )
    .with_grown_tree(3);
    let estimates = reestimate_subtree(&fixture.learner, &fixture.state, ROOT);
    assert_eq!(estimates.len(), fixture.state.iter_nodes().count());
    for (id, actual) in estimates {
        let expected = &fixture.state[id].estimate;
        assert_eq!(
            (actual.rows, &actual.counts),
            (expected.rows, &expected.counts)
        );
        assert!((actual.probs[0] - expected.probs[0]).abs() < 1e-10);
    }
}

#[test]
fn text_test_probabilities_come_from_labels() {
    let fixture = GrowthFixture::new(Some(generate_patients(200, 60, |_, _, _| 0.5)), false);
    let test = SplitTest {
        feature: "note".into(),
        predicate: Predicate::Mentions {
            phrases: vec!["cough".into()],
        },
        missing: Side::No,
    };
    let [no, yes] = evaluate_test(&fixture.learner, &fixture.state, ROOT, &test).branches;
    assert!(no.probs[0] < 0.1 && yes.probs[0] > 0.9);
}
