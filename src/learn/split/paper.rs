//! The zero-shot paper's induction: a proposal and an estimate for every feature at every node.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::splitter::{NodeSearch, Splitter};
use crate::{
    learn::{
        branch::node_rows::Branch,
        criterion::{HarmonicGiniCriterion, SplitCriterion, SplitSides},
        error::LearnError,
        priors::{
            context::{FeatureDomain, build_template_variables, merge_variables, round_probs},
            elicitor::{PriorElicitor, collect_feature_domains},
            reply::{SideProbsReply, SplitReply},
        },
    },
    llm::{
        self, GenerateRequest, Prompt,
        schema::{build_object_schema, extract_json},
    },
    tree::{Author, Candidate, NodeEstimate, Probs, Side, Split, SplitTest, compute_gini},
    util::sync::lock_ignoring_poison,
};

/// Requests a threshold or grouping for each feature, and the probabilities of its sides.
pub struct PaperSplitter;

impl Splitter for PaperSplitter {
    fn propose_candidates(&self, search: &mut NodeSearch) -> Result<(), LearnError> {
        let NodeSearch {
            learner, job, node, ..
        } = *search;
        let state = &*search.state;
        let elicitor = PriorElicitor::from_job(job, state).ok_or(LearnError::ModelRequired)?;
        let teacher = learner.get_or_fit_teacher(state);
        let candidates = elicitor.request_candidates(
            &Branch::from_node(state, &teacher, node),
            &collect_feature_domains(learner, state, node),
            get_stated_probs(&state[node].estimate),
            &|partial_candidates| job.report_candidates(node, partial_candidates),
        )?;
        search.candidates.extend(candidates);
        Ok(())
    }
}

/// The probabilities that the model gave for a node. The root has none, and uses the base rates.
pub fn get_stated_probs(estimate: &NodeEstimate) -> &Probs {
    estimate.prior_probs.as_ref().unwrap_or(&estimate.probs)
}

impl PriorElicitor<'_> {
    /// One candidate for each of `domains` that gets a valid reply, by descending gain.
    fn request_candidates(
        &self,
        branch: &Branch,
        domains: &[FeatureDomain],
        probs: &[f64],
        on_partial: &(dyn Fn(&[Candidate]) + Sync),
    ) -> llm::Result<Vec<Candidate>> {
        let base_variables = merge_variables(
            &build_template_variables(self.state, Some(branch.node)),
            json!({ "probs": round_probs(probs) }),
        );
        let get_feature_index = |c: &Candidate| {
            self.state
                .get_task()
                .get_feature_index(&c.split.test.feature)
        };
        let results = Mutex::new((Vec::<Candidate>::new(), None));
        self.client.for_each_concurrent(domains, |domain| {
            let proposed = self.request_candidate(branch, domain, probs, &base_variables);
            let (candidates, last_error) = &mut *lock_ignoring_poison(&results);
            match proposed {
                Ok(candidate) => candidates.push(candidate),
                Err(error @ llm::LlmError::InvalidReply(_)) => *last_error = Some(error),
                Err(error) => return Err(error),
            }
            candidates.sort_by(|a, b| {
                b.gain
                    .total_cmp(&a.gain)
                    .then(get_feature_index(a).cmp(&get_feature_index(b)))
            });
            on_partial(candidates);
            Ok(())
        })?;
        match std::mem::take(&mut *lock_ignoring_poison(&results)) {
            (candidates, Some(last_error)) if candidates.is_empty() => Err(last_error),
            (candidates, _) => Ok(candidates),
        }
    }

    fn request_candidate(
        &self,
        branch: &Branch,
        domain: &FeatureDomain,
        probs: &[f64],
        base_variables: &Value,
    ) -> llm::Result<Candidate> {
        let task = self.state.get_task();
        let field = match domain.range {
            Some(_) => ("threshold", json!({ "type": "number" })),
            None => (
                "categories",
                json!({ "type": "array", "items": { "type": "string", "enum": domain.categories } }),
            ),
        };
        let variables = merge_variables(base_variables, json!({ "feature": domain }));
        let max_tokens = 24 + domain.categories.concat().len();
        let mut test = self.generate_json(
            "paper-propose",
            variables,
            build_object_schema([field]),
            max_tokens,
            |text| {
                let test = SplitTest {
                    feature: domain.name.clone(),
                    predicate: extract_json::<SplitReply>(text)?.to_predicate(domain)?,
                    missing: Side::No,
                };
                let is_allowed = self.state.is_test_allowed(branch.node, &test);
                is_allowed
                    .then_some(test)
                    .ok_or("that split is ruled out here".into())
            },
        )?;
        let [no, yes] = Side::BOTH.map(|side| test.format_label(side, task));
        let variables = merge_variables(base_variables, json!({ "no": no, "yes": yes }));
        let max_tokens = 24
            + task
                .classes
                .iter()
                .map(|c| c.label.len() + 20)
                .sum::<usize>();
        let side_probs = self.generate_json(
            "paper-estimate",
            variables,
            build_object_schema(SideProbsReply::build_schema(task)),
            max_tokens,
            |text| extract_json::<SideProbsReply>(text)?.parse_probs(task),
        )?;

        // The paper does not handle missing values. Send them to the larger side.
        let routing = self
            .state
            .make_routing_context(&branch.teacher.training_sample.data.table);
        let count_rows = |side| {
            let compiled_test = routing.compile_test(&test);
            branch
                .data
                .rows
                .iter()
                .filter(|&&row| compiled_test.evaluate_row(row) == Some(side))
                .count()
        };
        let missing = Side::from_bool(count_rows(Side::Yes) > count_rows(Side::No));
        test.missing = missing;
        let mut branches = branch.evaluate_test(&test).branches;
        for (estimate, probs) in branches.iter_mut().zip(&side_probs) {
            (estimate.prior_probs, estimate.probs) = (Some(probs.clone()), probs.clone());
        }
        let criterion: &dyn SplitCriterion = &HarmonicGiniCriterion {
            node_impurity: compute_gini(probs),
        };
        let gain = criterion.compute_gain(SplitSides {
            sizes: branches.each_ref().map(|side| side.share),
            probs: [&side_probs[0], &side_probs[1]],
        });
        Ok(Candidate {
            split: Split {
                test,
                by: Author::Model(self.client.get_name().into()),
                reason: "The model proposed this cut and estimated each side of it.".into(),
            },
            branches,
            gain,
        })
    }

    fn generate_json<T>(
        &self,
        template: &str,
        variables: Value,
        schema: Value,
        max_tokens: usize,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> llm::Result<T> {
        let request = GenerateRequest {
            schema: Some(schema),
            ..GenerateRequest::new(Prompt::render(template, variables)?, max_tokens as u32)
        };
        self.client
            .generate_parsed(&request, self.handle, &mut |_| {}, parse)
    }
}
