//! Fixtures for refinement tests: synthetic notes and a mock model that answers `BURN_QUESTION`
//! correctly.

mod questions;
mod sampling;
mod tabular;
mod test_kind_selection;

use std::sync::{Arc, Mutex};

use crate::{
    data::{Column, Dataset, RowIndex, Table},
    learn::*,
    llm::{
        self, Backend, BackendProfile, GenerateRequest, LlmClient, LlmSettings, ScoreRequest,
        TokenUsage,
    },
    questions::*,
    task::tests::make_clinic_task,
    tree::{
        Author, GrowthMethod, GrowthOptions, NodeId, Predicate, Side, Split, SplitTest, StopReason,
        TestKind, TreeEvent, TreeState, Veto, VetoTarget, rules::tests::make_age_rule_set,
    },
    util::{job_handle::JobHandle, sync::lock_ignoring_poison},
};

const ROOT: NodeId = NodeId::ROOT;
const BURN_QUESTION: &str = "Does the text mention a burn?";

/// Generates `BURN_QUESTION` as its second question and uninformative ones otherwise. Records every
/// prompt.
struct MockQuestionBackend {
    name: &'static str,
    is_embedded: bool,
    prompts: Mutex<Vec<(String, String)>>,
}

/// A note is a burn case if its code is odd, which no phrase can detect.
fn is_burn(text: &str) -> bool {
    text.split_once("code ")
        .is_some_and(|(_, code)| code[..4].parse::<u32>().unwrap() % 2 == 1)
}

impl MockQuestionBackend {
    fn record_prompt(&self, prompt: &llm::Prompt) -> usize {
        let mut prompts = lock_ignoring_poison(&self.prompts);
        prompts.push((
            prompt.template.clone(),
            format!("{} {} {}", prompt.system, prompt.user, prompt.prefill),
        ));
        prompts
            .iter()
            .filter(|(template, _)| *template == prompt.template)
            .count()
    }

    fn get_prompts(&self, template_prefix: &str) -> Vec<String> {
        lock_ignoring_poison(&self.prompts)
            .iter()
            .filter(|(name, _)| name.starts_with(template_prefix))
            .map(|(_, text)| text.clone())
            .collect()
    }
}

impl Backend for MockQuestionBackend {
    fn get_profile(&self) -> BackendProfile {
        BackendProfile {
            capabilities: if self.is_embedded {
                llm::Capabilities::CPU_INFERENCE
            } else {
                llm::Capabilities::CHAT_API
            },
            max_batch_size: 8,
            ..BackendProfile::from_name(self.name)
        }
    }

    /// Every score favours "yes", so the answers are usable only with a fitted cut-off.
    fn score(
        &self,
        probes: &[ScoreRequest],
        _: &JobHandle,
        _: &mut TokenUsage,
    ) -> llm::Result<Vec<Vec<f64>>> {
        let score = |ScoreRequest { prompt, .. }: &ScoreRequest| {
            self.record_prompt(prompt);
            let is_burn_question = prompt.prefill.contains("a burn?");
            vec![
                2.0 + f64::from(is_burn_question && is_burn(&prompt.user)),
                0.0,
            ]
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
        let (prompt, call_number) = (&request.prompt, self.record_prompt(&request.prompt));
        let question = if call_number == 2 {
            BURN_QUESTION.into()
        } else {
            format!("Is this note number {call_number}?")
        };
        Ok(match prompt.template.as_str() {
            "answer-ask" => {
                let answer =
                    |text: &str| match prompt.user.ends_with(BURN_QUESTION) && is_burn(text) {
                        _ if text.contains("smudge") => "cannot say",
                        true => "yes",
                        false => "no",
                    };
                let numbered_answers = (1..)
                    .zip(&prompt.quotes)
                    .map(|(number, quote): (u32, _)| (number.to_string(), answer(&quote.text)));
                numbered_answers.collect::<serde_json::Value>().to_string()
            }
            "cut-revise" => {
                // The second threshold is outside the age range.
                let threshold = [35, 900, 42][call_number.min(3) - 1];
                serde_json::json!({ "critique": "Too low.", "feature": "age", "threshold": threshold }).to_string()
            }
            "question-draft" if prompt.user.contains("Keywords: burn") => " a burn".into(),
            "question-draft" if prompt.user.contains("Keywords: rested") => {
                " a burn or a scald".into()
            }
            "question-draft" if call_number == 2 => " a burn".into(),
            "question-draft" => format!(" number {call_number}"),
            "question-revise" => {
                serde_json::json!({ "critique": "It misses burns.", "question": question })
                    .to_string()
            }
            _ => question,
        })
    }
}

struct RefineFixture {
    learner: Learner,
    state: TreeState,
    backend: Arc<MockQuestionBackend>,
    progress: SearchProgress,
    encoder_directory: Option<tempfile::TempDir>,
}

fn make_backend(name: &'static str, is_embedded: bool) -> Arc<MockQuestionBackend> {
    Arc::new(MockQuestionBackend {
        name,
        is_embedded,
        prompts: Mutex::default(),
    })
}

impl RefineFixture {
    /// Odd rows are ill and are burn cases. `note_suffix` maps (row, is ill) to text appended to
    /// the note.
    fn new(
        row_count: u32,
        is_embedded: bool,
        options: GrowthOptions,
        note_suffix: fn(RowIndex, bool) -> &'static str,
    ) -> RefineFixture {
        let note = |row: RowIndex| format!("code {row:04} {}", note_suffix(row, row % 2 == 1));
        let table_rows = row_count as usize;
        // Age is also moderately predictive.
        let age = |row: RowIndex| f64::from(30 + row % 2 * 10 + row / 2 % 14);
        let columns = vec![
            Column::Number((0..row_count).map(age).collect()),
            Column::Category(vec![0; table_rows]),
            Column::Text((0..row_count).map(note).collect()),
        ];
        let data = Dataset {
            table: Table {
                row_count: table_rows,
                columns,
            },
            labels: (0..table_rows).map(|row| Some(1 - row % 2)).collect(),
            working_rows: (0..row_count).collect(),
            ..Dataset::default()
        };
        RefineFixture {
            learner: Learner::new(Some(Arc::new(data))),
            state: TreeState::new(make_clinic_task(), options, vec![]),
            backend: make_backend("first", is_embedded),
            progress: SearchProgress::default(),
            encoder_directory: None,
        }
    }

    fn modify_dataset(&mut self, modify: impl FnOnce(&mut Dataset)) {
        let mut data = (**self.learner.get_dataset().unwrap()).clone();
        modify(&mut data);
        self.learner = Learner::new(Some(Arc::new(data)));
    }

    fn make_job(&self, on_event: impl Fn(TreeEvent) + Send + Sync + 'static) -> JobContext {
        let mut client = LlmClient::with_backend(
            self.backend.clone(),
            &LlmSettings {
                use_disk_cache: false,
                ..LlmSettings::default()
            },
        );
        if let Some(directory) = &self.encoder_directory {
            client = client
                .with_encoder(llm::TextEncoder::new(directory.path().to_str(), false).unwrap());
        }
        JobContext {
            client: Some(Arc::new(client)),
            handle: JobHandle::default(),
            on_event: Box::new(on_event),
        }
    }

    fn apply_events(&mut self, events: impl IntoIterator<Item = TreeEvent>) {
        events
            .into_iter()
            .for_each(|event| self.state.apply(event).unwrap());
    }

    fn grow_root(&mut self) {
        let (sender, receiver) = std::sync::mpsc::channel();
        let decision = TreeBuilder::new(&self.learner, &self.state).decide_split(
            ROOT,
            &self.make_job(move |event| sender.send(event).unwrap()),
        );
        self.apply_events(receiver.try_iter());
        self.apply_events([match decision.unwrap() {
            SplitDecision::Split(candidate) => TreeEvent::Split {
                node: ROOT,
                candidate,
                depth: 0,
            },
            SplitDecision::Leaf(reason) => TreeEvent::MarkedLeaf { node: ROOT, reason },
        }]);
    }

    /// Grows the root, and takes the questions of the second pass.
    fn grow_with_question_pass(&mut self) {
        self.grow_root();
        let transaction =
            propose_questions(&self.learner, &self.state, ROOT, &self.make_job(|_| {}));
        self.apply_events(
            transaction
                .unwrap()
                .into_iter()
                .flat_map(|transaction| transaction.into_events()),
        );
    }

    fn refine_root(&mut self, chosen: Option<SplitTest>) {
        let chosen = chosen.map(|test| Split {
            test,
            by: Author::Expert("me".into()),
            reason: String::new(),
        });
        let events = refine_subtree(
            &self.learner,
            &self.state,
            ROOT,
            chosen,
            &self.make_job(|_| {}),
            &self.progress,
        );
        self.apply_events(events.unwrap());
    }

    fn format_root_test(&self) -> String {
        self.state[ROOT].get_test().map_or("a leaf".into(), |test| {
            format_test_summary(test, self.state.get_task())
        })
    }

    fn get_child_counts(&self) -> [Vec<u32>; 2] {
        ROOT.get_children()
            .map(|child| self.state[child].estimate.counts.clone())
    }
}

fn make_options(tests: &[TestKind]) -> GrowthOptions {
    GrowthOptions {
        tests: tests.into(),
        ..GrowthOptions::default()
    }
}

fn make_age_test(threshold: f64) -> SplitTest {
    SplitTest {
        feature: "age".into(),
        predicate: Predicate::Threshold { threshold },
        missing: Side::No,
    }
}
