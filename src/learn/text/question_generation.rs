//! Has the model write a question for each group of wrongly routed texts, and screens the drafts
//! with the encoder.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    cases::{
        WeightedCase, build_contingency, compute_chi_squared, find_target_class, fit_cutoff,
        score_split, take_reweighted,
    },
    error_groups::ErrorGroup,
    keywords::{KeywordIndex, KeywordList},
    question_search::{QuestionCandidate, QuestionSearch},
    question_syntax::{
        MAX_LOGICAL_OPERATORS, check_plain_question, parse_question, remove_catch_all,
        truncate_list,
    },
};
use crate::{
    learn::{
        hyperparameters::{
            DRAFT_TOKENS, DRAFTS_PER_STEP, MAX_SAMPLE_ROWS, MIN_DRAFT_SCORE_RATIO,
            MIN_QUESTION_CHI_SQUARED,
        },
        priors::context::{build_template_variables, merge_variables},
        stats::probs::to_probs,
    },
    llm::{
        self, GenerateRequest, Prompt, RowQuote, compute_similarity,
        schema::{build_object_schema, extract_json},
    },
    questions::quote_cell,
    task::ClassId,
    tree::{ElicitationMode, Side},
    util::{job_handle::JobNotification, math::logistic, text::format_count},
};

/// The number of a group's texts, and of other classes' texts, shown to a capable model.
const EXAMPLE_COUNT: usize = 8;
const MAX_EXAMPLE_CHARS: usize = 400;

/// A new question, with the critique of the best one so far.
#[derive(Deserialize)]
pub struct QuestionRevision {
    #[serde(default)]
    pub critique: String,
    pub question: String,
}

/// What the earlier steps of a search have tried.
#[derive(Default)]
pub struct DraftHistory {
    pub questions: Vec<String>,
    keyword_sets: BTreeSet<BTreeSet<String>>,
    draft_count: usize,
}

impl QuestionSearch<'_> {
    /// Parses `text` as a question that is allowed at this node and is not in `tried`.
    pub fn parse_new_question(&self, text: &str, tried: &[String]) -> Result<String, String> {
        let question = parse_question(text)?;
        let is_duplicate = tried
            .iter()
            .any(|previous| previous.eq_ignore_ascii_case(&question));
        match is_duplicate || !self.is_question_allowed(&question) {
            true => Err("its question has been tried or ruled out".into()),
            false => Ok(question),
        }
    }

    fn parse_plain_question(&self, text: &str, history: &DraftHistory) -> Result<String, String> {
        let question = self.parse_new_question(text, &history.questions)?;
        let classes = self.get_state().get_task().classes.iter();
        let labels: Vec<&str> = classes.map(|class| class.label.as_str()).collect();
        check_plain_question(&question, &labels).map(|()| question)
    }

    /// Drafts a question for the groups of errors of `best` that have the best keywords, and returns
    /// the draft that is most worth answering.
    pub fn revise_question(
        &self,
        best: Option<&QuestionCandidate>,
        history: &mut DraftHistory,
    ) -> llm::Result<Option<QuestionRevision>> {
        let cases = take_reweighted(&self.cases, MAX_SAMPLE_ROWS);
        let keyword_index = KeywordIndex::new(&cases, self.texts);
        // Without an encoder no draft can be screened, so only one is written.
        let last_draft = history.draft_count + self.encoder.map_or(1, |_| DRAFTS_PER_STEP);
        let mut drafts = vec![];
        let groups = self.group_errors(best, &cases)?.into_iter();
        let mut groups: Vec<_> = groups
            .map(|group| (keyword_index.select_keywords(&group), group))
            .collect();
        groups.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
        for (KeywordList { keywords, .. }, group) in groups {
            // A small model sees only the keywords, so it would repeat its question.
            let is_repeat = self.evaluator.mode == ElicitationMode::Probe
                && !keywords.is_empty()
                && !history
                    .keyword_sets
                    .insert(keywords.iter().cloned().collect());
            if is_repeat {
                continue;
            }
            let result = self.draft_question(best, &group, &keywords, history);
            self.ledger.borrow_mut().spent_tokens += DRAFT_TOKENS;
            history.draft_count += 1;
            match result {
                Ok(draft) => {
                    history.questions.push(draft.question.clone());
                    let score = self.screen_draft(&draft.question, group.class, &cases, best)?;
                    drafts.extend(score.map(|score| (score, draft)));
                }
                Err(error) if error.is_call_specific() => {
                    let message = format!(
                        "node {}: no new question: {error}",
                        self.context.branch.node
                    );
                    self.context
                        .handle
                        .notify(JobNotification::Waiting(message));
                }
                Err(error) => return Err(error),
            }
            if history.draft_count == last_draft {
                break;
            }
        }
        let best_draft = drafts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best_draft.map(|(_, draft)| draft))
    }

    /// The groups of `cases` that `best` routes wrongly, largest first. Without `best`, every case counts.
    fn group_errors(
        &self,
        best: Option<&QuestionCandidate>,
        cases: &[WeightedCase],
    ) -> llm::Result<Vec<ErrorGroup>> {
        let mut is_misrouted = vec![best.is_none(); cases.len()];
        if let Some(best) = best {
            let target_class = find_target_class(&best.contingency);
            let imputed_rows = self
                .impute_unanswered_rows(&best.test)?
                .map(|imputed| imputed.rows)
                .unwrap_or_default();
            for (index, case) in cases.iter().enumerate() {
                let wrong_side = Side::from_bool(case.class != target_class);
                is_misrouted[index] = best.sides.get(index) == Some(&wrong_side)
                    || imputed_rows[wrong_side as usize]
                        .binary_search(&case.row)
                        .is_ok();
            }
        }
        let mut groups = vec![];
        for class in 0..self.get_state().get_task().classes.len() {
            let members = (0..cases.len())
                .filter(|&index| is_misrouted[index] && cases[index].class == class);
            let group = ErrorGroup {
                class,
                members: members.collect(),
            };
            groups.extend(match self.encoder {
                Some(_) => group.split_by_meaning(|index| &self.embeddings[&cases[index].row]),
                None => vec![group],
            });
        }
        groups.retain(|group| !group.members.is_empty());
        groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
        Ok(groups)
    }

    /// The score of the best split of `cases` by their similarity to `question`, which costs no
    /// model call. `None` if that does not favour `class` beyond chance, or is far below the score of
    /// `best`.
    fn screen_draft(
        &self,
        question: &str,
        class: ClassId,
        cases: &[WeightedCase],
        best: Option<&QuestionCandidate>,
    ) -> llm::Result<Option<f64>> {
        let Some(encoder) = self.encoder else {
            return Ok(Some(0.0));
        };
        let embedding = &encoder.embed_texts(&[question], self.context.handle)?[0];
        let answers: Vec<Option<f64>> = cases
            .iter()
            .map(|case| {
                Some(logistic(
                    compute_similarity(embedding, &self.embeddings[&case.row]).into(),
                ))
            })
            .collect();
        let cutoff = Some(fit_cutoff(cases, &answers, self.get_criterion()));
        let sides: Vec<Side> = answers
            .iter()
            .map(|answer| Side::from_bool(*answer > cutoff))
            .collect();
        let contingency = build_contingency(cases, &sides);
        let score = score_split(&contingency, self.get_criterion());
        let [no_rate, yes_rate] = contingency.clone().map(|side| to_probs(side)[class]);
        let is_promising = yes_rate > no_rate
            && compute_chi_squared(&contingency, cases.len()) > MIN_QUESTION_CHI_SQUARED
            && best.is_none_or(|best| score > MIN_DRAFT_SCORE_RATIO * best.score);
        // A capable model can write a good question on what the encoder does not represent.
        Ok((is_promising || self.evaluator.mode == ElicitationMode::Ask).then_some(score))
    }

    fn draft_question(
        &self,
        best: Option<&QuestionCandidate>,
        group: &ErrorGroup,
        keywords: &[String],
        history: &DraftHistory,
    ) -> llm::Result<QuestionRevision> {
        let (state, node) = (self.get_state(), self.context.branch.node);
        let class = &state.get_task().classes[group.class];
        let variables = json!({
            "aim": class.phrase,
            "keywords": keywords,
            "best": best.map(|best| &best.question),
            "tried": history.questions,
            "operators": MAX_LOGICAL_OPERATORS,
            "step": history.draft_count,
        });
        let variables = merge_variables(&build_template_variables(state, Some(node)), variables);
        if self.evaluator.mode == ElicitationMode::Ask {
            return self.draft_from_texts(&variables, group, history);
        }
        let prompt = Prompt {
            has_row_data: !keywords.is_empty(),
            ..Prompt::render("question-draft", variables)?
        };
        let prefill = prompt.prefill.clone();
        let request = GenerateRequest {
            stop_sequences: vec!["?".into(), "\n".into()],
            ..GenerateRequest::new(prompt, 30)
        };
        let parse = |completion: &str| {
            self.parse_plain_question(
                &truncate_list(&remove_catch_all(&format!("{prefill}{completion}"))),
                history,
            )
        };
        let question = self.evaluator.client.generate_parsed(
            &request,
            self.evaluator.handle,
            &mut |_| {},
            parse,
        )?;
        let mut critique = format!(
            "Written for {} of \"{}\"",
            format_count(group.members.len(), "row"),
            class.label
        );
        if let Some(best) = best {
            critique += &format!(" that \"{}\" routes wrongly", best.question);
        }
        if !keywords.is_empty() {
            critique += &format!(", from the keywords {}", keywords.join(", "));
        }
        Ok(QuestionRevision {
            critique: critique + ".",
            question,
        })
    }

    /// Shows whole texts, from which a small model would write an unusable question.
    fn draft_from_texts(
        &self,
        variables: &Value,
        group: &ErrorGroup,
        history: &DraftHistory,
    ) -> llm::Result<QuestionRevision> {
        let other_cases = self.cases.iter().filter(|case| case.class != group.class);
        let group_cases = group.members.iter().map(|&index| &self.cases[index]);
        // Two bytes per token is a conservative estimate, and each list gets a quarter of the context.
        let max_chars = (self.evaluator.client.get_context_tokens() / (2 * EXAMPLE_COUNT))
            .min(MAX_EXAMPLE_CHARS);
        let quote_case =
            |case: &WeightedCase| quote_cell(case.row, self.feature, self.texts, max_chars);
        let quotes: [Vec<RowQuote>; 2] = [
            group_cases.take(EXAMPLE_COUNT).map(quote_case).collect(),
            other_cases.take(EXAMPLE_COUNT).map(quote_case).collect(),
        ];
        let [group_texts, other_texts] = quotes
            .each_ref()
            .map(|quotes| Vec::from_iter(quotes.iter().map(|quote| &quote.text)));
        let variables = merge_variables(
            variables,
            json!({ "group": group_texts, "others": other_texts }),
        );
        let prompt = Prompt::render("question-revise", variables)?
            .with_quotes(quotes.concat())
            .with_row_data();
        let schema = build_object_schema(
            ["critique", "question"].map(|field| (field, json!({ "type": "string" }))),
        );
        let request = GenerateRequest {
            schema: Some(schema),
            ..GenerateRequest::new(prompt, 300)
        };
        self.evaluator.client.generate_parsed(
            &request,
            self.evaluator.handle,
            &mut |_| {},
            |reply| {
                let revision: QuestionRevision = extract_json(reply)?;
                Ok(QuestionRevision {
                    question: self.parse_plain_question(&revision.question, history)?,
                    ..revision
                })
            },
        )
    }
}
