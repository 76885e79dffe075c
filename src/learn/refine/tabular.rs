//! The critique-and-revise loop for numeric and categorical features, whose tests need no model at
//! prediction time.

use serde_json::{Value, json};

use crate::{
    data::Column,
    learn::{
        hyperparameters::GUIDED_STEPS,
        learner::Learner,
        priors::{
            context::{FeatureDomain, build_template_variables, merge_variables},
            elicitor::{collect_feature_domains, select_elicitation_mode},
            reply::{SplitReply, find_by_name},
        },
        stats::probs::compute_mean_and_std,
        text::{
            cases::{WeightedCase, build_contingency, collect_labelled_cases, find_target_class},
            progress::{SearchContext, group_by_correctness, is_same_test},
        },
    },
    llm::{
        self, GenerateRequest, LlmClient, Prompt,
        schema::{build_object_schema, extract_json},
    },
    tree::{Author, Candidate, Checklist, ElicitationMode, Side, SplitTest},
};

/// The maximum number of features that a critique names for each side.
const MAX_CRITIQUE_FEATURES: usize = 2;
const MAX_PROMPT_FEATURES: usize = 30;
/// Smaller groups are not summarised, because the summary could disclose individual rows.
const MIN_GROUP_SIZE: usize = 5;

/// Candidate splits by descending gain: those from the split search and, in `Ask` mode, those
/// that the model proposes from a critique of the best so far.
pub fn search_tabular_splits(
    learner: &Learner,
    context: SearchContext,
    current: Option<&Candidate>,
    client: Option<&LlmClient>,
) -> llm::Result<Vec<Candidate>> {
    let (branch, state) = (context.branch, context.branch.state);
    let cases = collect_labelled_cases(branch, |_| true);
    let domains = collect_feature_domains(learner, state, branch.node);
    let critique_candidate = |best: Option<&Candidate>| {
        best.map_or(String::new(), |best| {
            build_critique(context, &best.split.test, &cases, &domains)
        })
    };
    let record_attempt = |candidates: &Candidate, critique: &str| {
        context.record_attempt(
            candidates.split.clone(),
            critique,
            &cases,
            &context.route_cases(&candidates.split.test, &cases),
        )
    };
    let step_count = state.get_options().steps.unwrap_or(GUIDED_STEPS) as usize;
    let mut candidates = match current.and_then(|current| Checklist::from_test(&current.split.test))
    {
        Some(checklist) => branch.find_checklist_revisions(checklist),
        None => branch.find_candidates(),
    };
    candidates.truncate(step_count.max(1));
    let initial_critique = critique_candidate(current);
    candidates
        .iter()
        .for_each(|candidate| record_attempt(candidate, &initial_critique));

    let client = client.filter(|client| {
        select_elicitation_mode(state, client) == ElicitationMode::Ask && !domains.is_empty()
    });
    for client in client
        .iter()
        .cycle()
        .take(step_count)
        .take_while(|_| !context.progress.is_stop_requested())
    {
        let tried: Vec<&Candidate> = current.into_iter().chain(&candidates).collect();
        let best = tried
            .iter()
            .copied()
            .max_by(|a, b| a.gain.total_cmp(&b.gain));
        let (test, critique) = match request_revised_split(
            context,
            client,
            &domains,
            &tried,
            &critique_candidate(best),
        ) {
            Err(error) if error.is_call_specific() => break,
            proposed => proposed?,
        };
        let candidate = branch
            .evaluate_test(&test)
            .with_author(Author::Model(client.get_name().into()));
        record_attempt(&candidate, &critique);
        candidates.push(candidate);
    }
    candidates.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(candidates)
}

/// Describes how the misrouted rows on each side of `test` differ from the correctly routed ones.
fn build_critique(
    context: SearchContext,
    test: &SplitTest,
    cases: &[WeightedCase],
    domains: &[FeatureDomain],
) -> String {
    let task = context.branch.state.get_task();
    let sides = context.route_cases(test, cases);
    let groups = group_by_correctness(
        cases,
        &sides,
        find_target_class(&build_contingency(cases, &sides)),
    );
    let describe_side = |side: Side| {
        let [correct, misrouted] = &groups[side as usize];
        let mut differences: Vec<(f64, String)> = domains
            .iter()
            .filter_map(|domain| {
                compute_group_difference(context, &domain.name, correct, misrouted)
            })
            .collect();
        differences.sort_by(|a, b| b.0.total_cmp(&a.0));
        let descriptions: Vec<String> = differences
            .into_iter()
            .take(MAX_CRITIQUE_FEATURES)
            .map(|(_, description)| description)
            .collect();
        let details = if descriptions.is_empty() {
            String::new()
        } else {
            format!(": they have {}", descriptions.join(", and "))
        };
        format!(
            "Where {}, {} of {} rows are wrongly routed{details}.",
            test.format_label(side, task),
            misrouted.len(),
            misrouted.len() + correct.len()
        )
    };
    [Side::Yes, Side::No].map(describe_side).join(" ")
}

/// The standardised mean difference between two groups on feature `name`, with a description.
fn compute_group_difference(
    context: SearchContext,
    name: &str,
    correct: &[&WeightedCase],
    misrouted: &[&WeightedCase],
) -> Option<(f64, String)> {
    let task = context.branch.state.get_task();
    let feature_index = task
        .get_feature_index(name)
        .filter(|_| correct.len().min(misrouted.len()) >= MIN_GROUP_SIZE)?;
    let column = &context.branch.teacher.training_sample.data.table.columns[feature_index];
    let standardised_difference = |value: &dyn Fn(&WeightedCase) -> f64| {
        let non_missing_values = |group: &[&WeightedCase]| {
            group
                .iter()
                .map(|case| value(case))
                .filter(|x| !x.is_nan())
                .collect::<Vec<_>>()
        };
        let (correct, misrouted) = (non_missing_values(correct), non_missing_values(misrouted));
        let std_dev = compute_mean_and_std(&[&correct[..], &misrouted].concat()).1;
        let effect_size =
            (compute_mean_and_std(&misrouted).0 - compute_mean_and_std(&correct).0) / std_dev;
        Some(effect_size).filter(|effect_size| {
            effect_size.abs() > 0.2 && correct.len().min(misrouted.len()) >= MIN_GROUP_SIZE
        })
    };
    match column {
        Column::Number(values) => {
            let effect_size = standardised_difference(&|case| values[case.get_row_index()])?;
            Some((
                effect_size.abs(),
                format!(
                    "{} {name}",
                    if effect_size > 0.0 { "higher" } else { "lower" }
                ),
            ))
        }
        Column::Category(codes) => {
            let mut sorted_cases: Vec<&&WeightedCase> = misrouted.iter().collect();
            sorted_cases.sort_by_key(|case| codes[case.get_row_index()]);
            let modal_case = sorted_cases
                .chunk_by(|a, b| codes[a.get_row_index()] == codes[b.get_row_index()])
                .max_by_key(|run| run.len())?[0];
            let effect_size = standardised_difference(&|case| {
                f64::from(codes[case.get_row_index()] == codes[modal_case.get_row_index()])
            })
            .filter(|effect_size| *effect_size > 0.0)?;
            Some((
                effect_size,
                format!(
                    "{name} more often {}",
                    column.format_cell(&task.features[feature_index], modal_case.row)?
                ),
            ))
        }
        Column::Text(_) => None,
    }
}

/// Requests the next split from the model, and returns it with the model's critique.
fn request_revised_split(
    context: SearchContext,
    client: &LlmClient,
    domains: &[FeatureDomain],
    tried: &[&Candidate],
    critique: &str,
) -> llm::Result<(SplitTest, String)> {
    let (state, node) = (context.branch.state, context.branch.node);
    let mut domains = domains.to_vec();
    domains.sort_by_key(|domain| !critique.contains(&domain.name));
    domains.truncate(MAX_PROMPT_FEATURES);
    let labels: Vec<String> = tried
        .iter()
        .map(|candidate| {
            candidate
                .split
                .test
                .format_label(Side::Yes, state.get_task())
        })
        .collect();
    let variables = json!({ "features": domains, "tried": labels, "contrast": critique });
    let schema = build_object_schema([
        ("critique", json!({ "type": "string" })),
        (
            "feature",
            json!({ "type": "string", "enum": domains.iter().map(|domain| &domain.name).collect::<Vec<_>>() }),
        ),
        ("threshold", json!({ "type": ["number", "null"] })),
        (
            "categories",
            json!({ "type": "array", "items": { "type": "string" } }),
        ),
    ]);
    let prompt = Prompt::render(
        "cut-revise",
        merge_variables(&build_template_variables(state, Some(node)), variables),
    )?;
    let request = GenerateRequest {
        schema: Some(schema),
        ..GenerateRequest::new(prompt, 400)
    };
    client.generate_parsed(&request, context.handle, &mut |_| {}, |reply| {
        let parsed_reply: serde_json::Map<String, Value> = extract_json(reply)?;
        let get_string = |field: &str| {
            parsed_reply
                .get(field)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let domain = find_by_name(&domains, |domain| &domain.name, get_string("feature"))
            .ok_or("it names no feature on offer")?;
        let test = SplitTest {
            feature: domain.name.clone(),
            predicate: extract_json::<SplitReply>(reply)?.to_predicate(domain)?,
            missing: Side::No,
        };
        match state.is_test_allowed(node, &test)
            && !tried
                .iter()
                .any(|previous| is_same_test(&previous.split.test, &test))
        {
            true => Ok((test, get_string("critique").into())),
            false => Err("its test has been tried or ruled out".into()),
        }
    })
}
