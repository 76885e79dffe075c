//! Compares the embedded model's survey with a baseline that sends one prompt for each feature
//! value.
//!
//! `cargo bench --bench survey -- DATA_DIRECTORY TABLE...` times both with the model loaded and the
//! cache disabled. Each set of beliefs then grows a tree without labels, which is scored on the
//! whole table.

use std::{
    env,
    path::Path,
    sync::{Arc, mpsc},
    time::Instant,
};

use anyhow::{Context, Result};
use espalier::{
    data::{Dataset, Holdout, RawTable},
    learn::{JobContext, Learner, SplitDecision, TreeBuilder},
    llm::{LlmClient, LlmSettings, Prompt, ScoreRequest},
    metrics::ScoredRows,
    task::{Feature, FeatureKind, Task, TaskFile},
    tree::{Belief, ElicitationMode, FeatureEffect, GrowthOptions, NodeId, TreeEvent, TreeState},
    util::{
        job_handle::{JobHandle, JobNotification},
        text::truncate_with_ellipsis,
    },
};

/// Builds the probe for one value and one class. The varying part comes last, so that prompts share
/// a prefix.
type ProbeBuilder = fn(task: &Task, feature: &str, value: &str, phrase: &str) -> ScoreRequest;

fn build_probe(user: String, prefill: String, answers: [&str; 2]) -> ScoreRequest {
    let system = "You are an expert.".into();
    ScoreRequest::new(
        Prompt {
            system,
            user,
            prefill,
            ..Prompt::default()
        },
        answers,
    )
}

const PROBE_BUILDERS: [ProbeBuilder; 2] = [
    |task, feature, value, phrase| {
        let user = format!(
            "Answer Yes or No. The {feature} is {value}. Is a {} with this finding likely to be one that {phrase}?",
            task.case
        );
        build_probe(user, String::new(), ["Yes", "No"])
    },
    |task, feature, value, phrase| {
        let user = format!("What helps to predict {}?", task.goal);
        let prefill = format!(
            "If the {feature} is {value}, the chance that the {} {phrase} is",
            task.case
        );
        build_probe(user, prefill, [" higher", " lower"])
    },
];

/// A score for each (value, class) pair of `feature`, in value-major order.
fn score_feature_values(
    task: &Task,
    feature: &Feature,
    values: &[String],
    probe_builder: ProbeBuilder,
    job: &JobContext,
) -> Result<Vec<f64>> {
    let client = job.client.as_ref().context("the default is a model")?;
    let mut name = feature.name.replace('_', " ");
    if !feature.description.is_empty() {
        name += &format!(" ({})", truncate_with_ellipsis(&feature.description, 90));
    }
    let mut scores = vec![];
    for value in values {
        for class in &task.classes {
            let pair = client.score(
                &[probe_builder(task, &name, value, &class.phrase)],
                &job.handle,
            )?;
            scores.push(pair[0][0] - pair[0][1]);
        }
    }
    // Subtract the value and class means, which are the model's bias.
    let class_count = task.classes.len();
    let mean = |samples: Vec<f64>| samples.iter().sum::<f64>() / samples.len() as f64;
    let unbiased = (0..scores.len()).map(|index| {
        let value_mean = mean(scores[index - index % class_count..][..class_count].into());
        let class_mean = mean(
            scores
                .iter()
                .copied()
                .skip(index % class_count)
                .step_by(class_count)
                .collect(),
        );
        scores[index] - value_mean - class_mean + mean(scores.clone())
    });
    Ok(unbiased.collect())
}

fn probe_each_value(state: &TreeState, job: &JobContext) -> Result<Vec<Belief>> {
    let task = state.get_task();
    let features = state
        .iter_splittable_features(NodeId::ROOT)
        .map(|index| &task.features[index]);
    let features: Vec<(&Feature, Vec<String>)> = features
        .map(|feature| match &feature.kind {
            FeatureKind::Category { categories, .. } => (feature, categories.clone()),
            _ => (feature, vec!["low".into(), "high".into()]),
        })
        .collect();
    let mut scores_by_builder = vec![];
    for probe_builder in PROBE_BUILDERS {
        let feature_scores = features.iter().map(|(feature, values)| {
            score_feature_values(task, feature, values, probe_builder, job)
        });
        let feature_scores = feature_scores.collect::<Result<Vec<_>>>()?;
        let scale = feature_scores
            .iter()
            .flatten()
            .map(|score| score * score)
            .sum::<f64>()
            .sqrt();
        scores_by_builder.push((feature_scores, scale));
    }
    let belief = |(index, (feature, values)): (usize, &(&Feature, Vec<String>))| {
        let summed = |score_index: usize| {
            scores_by_builder
                .iter()
                .map(|(feature_scores, scale)| feature_scores[index][score_index] / scale)
                .sum()
        };
        let summed: Vec<f64> = (0..values.len() * task.classes.len()).map(summed).collect();
        let mut shifts = summed.chunks(task.classes.len()).map(Vec::from);
        let effect = match feature.kind {
            FeatureKind::Category { .. } => {
                FeatureEffect::Categories(values.iter().cloned().zip(shifts).collect())
            }
            _ => {
                let high = shifts.next_back().unwrap_or_default();
                FeatureEffect::Slope {
                    shifts: high.iter().map(|shift| 2.0 * shift).collect(),
                    cut: None,
                }
            }
        };
        Belief {
            feature: feature.name.clone(),
            effect,
            model: String::new(),
            mode: ElicitationMode::Probe,
            reason: String::new(),
            irrelevant: false,
            reference: Default::default(),
        }
    };
    Ok(features.iter().enumerate().map(belief).collect())
}

/// Returns the beliefs, the probe count and the elapsed seconds. `survey` may report beliefs as
/// events or return them.
fn time_survey(
    survey: impl Fn(&JobContext) -> Result<Vec<Belief>>,
) -> Result<(Vec<Belief>, usize, f64)> {
    let client = LlmClient::from_settings(&LlmSettings {
        use_disk_cache: false,
        ..LlmSettings::default()
    })?;
    let ((probe_sender, probe_receiver), (event_sender, events)) =
        (mpsc::channel(), mpsc::channel());
    let job = JobContext {
        client: client.map(Arc::new),
        handle: JobHandle::new(move |notice| {
            _ = probe_sender.send(matches!(notice, JobNotification::Record(_)))
        }),
        on_event: Box::new(move |event| drop(event_sender.send(event))),
    };
    job.client
        .as_ref()
        .context("the default is a model")?
        .check_connection(&JobHandle::default())?;
    let start = Instant::now();
    let mut all_beliefs = survey(&job)?;
    let seconds = start.elapsed().as_secs_f64();
    for event in events.try_iter() {
        if let TreeEvent::Believed { beliefs, .. } = event {
            all_beliefs.extend(beliefs);
        }
    }
    Ok((
        all_beliefs,
        probe_receiver
            .try_iter()
            .filter(|&is_probe| is_probe)
            .count(),
        seconds,
    ))
}

fn grow_and_compute_auc(
    learner: &Learner,
    mut state: TreeState,
    beliefs: Vec<Belief>,
    labelled_data: &Dataset,
) -> Result<f64> {
    let (root, depth) = (NodeId::ROOT, state.get_options().depth);
    state.apply(TreeEvent::Believed {
        node: root,
        beliefs,
    })?;
    state.apply(TreeEvent::Opened { node: root, depth })?;
    let job = JobContext {
        client: None,
        handle: JobHandle::default(),
        on_event: Box::new(drop),
    };
    let find_open_node = |state: &TreeState| {
        state
            .iter_nodes()
            .find(|(_, node)| node.is_open())
            .map(|(id, _)| id)
    };
    while let Some(node) = find_open_node(&state) {
        state.apply(
            match TreeBuilder::new(learner, &state).decide_split(node, &job)? {
                SplitDecision::Split(candidate) => TreeEvent::Split {
                    node,
                    candidate,
                    depth,
                },
                SplitDecision::Leaf(reason) => TreeEvent::MarkedLeaf { node, reason },
            },
        )?;
    }
    let labelled = (0..)
        .zip(&labelled_data.labels)
        .filter_map(|(row, label)| Some((row, (*label)?)));
    let labelled: Vec<_> = labelled.collect();
    let metrics = ScoredRows::from_state(&state, &labelled, labelled_data).compute_metrics()?;
    Ok(metrics.auc.context("there is one class only")?.value)
}

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let Some((data_directory, tables)) = args.split_first() else {
        eprintln!("name a data directory, and the tables in it");
        return Ok(());
    };
    for name in tables {
        let path = |extension| {
            Path::new(data_directory)
                .join(name)
                .with_extension(extension)
        };
        let raw_table = RawTable::from_path(&path("csv"), None)?;
        let task_file = TaskFile::parse(&std::fs::read_to_string(path("toml"))?)?;
        let task = raw_table.infer_task(&task_file, Holdout::NONE)?;
        let labelled_data = Dataset::build(&[raw_table], &task, Holdout::NONE)?;
        let labels = vec![None; labelled_data.labels.len()];
        let learner = Learner::new(Some(Arc::new(Dataset {
            labels,
            ..labelled_data.clone()
        })));
        let state = TreeState::new(task, GrowthOptions::default(), vec![]);
        let survey_result = time_survey(|job| {
            Ok(TreeBuilder::new(&learner, &state)
                .decide_split(NodeId::ROOT, job)
                .map(|_| vec![])?)
        })?;
        let baseline_result = time_survey(|job| probe_each_value(&state, job))?;
        for (method, (beliefs, probe_count, seconds)) in [
            ("survey", survey_result),
            ("one at a time", baseline_result),
        ] {
            let auc = grow_and_compute_auc(&learner, state.clone(), beliefs, &labelled_data)?;
            println!("{name:12} {method:14} {probe_count:4} probes {seconds:6.1} s   AUC {auc:.3}");
        }
    }
    Ok(())
}
