//! Fits a question with no table: the class descriptions stand in for texts.

use super::{
    cases::shuffle_rows, question_search::QuestionSearch, successive_halving::build_direct_question,
};
use crate::{
    learn::{hyperparameters::ASSUMED_QUESTION_SENSITIVITY, stats::probs::logit},
    llm,
    tree::{Side, SplitTest, TreeEvent},
    util::math::logistic,
};

impl QuestionSearch<'_> {
    /// The direct question whose answer for its own class's description most exceeds those for the
    /// other classes, with its cut-off midway. The events give its belief and route the synthetic rows.
    pub fn select_described_question(&self) -> llm::Result<Option<(SplitTest, Vec<TreeEvent>)>> {
        let (branch, state) = (self.context.branch, self.get_state());
        let (task, path) = (state.get_task(), state.get_path_conditions(branch.node));
        let find_answer = |class| {
            let question = build_direct_question(task, class);
            let mut conditions = path.iter();
            conditions
                .find(|condition| condition.test.get_question() == Some(&question))
                .map(|condition| condition.side)
        };
        let mut classes: Vec<usize> = (0..task.classes.len()).collect();
        let is_decided = classes
            .iter()
            .any(|&class| find_answer(class) == Some(Side::Yes));
        classes.retain(|&class| find_answer(class).is_none());
        if is_decided || classes.len() < 2 {
            return Ok(None);
        }
        let descriptions: Vec<String> = task
            .classes
            .iter()
            .map(|class| format!("The {} {}.", task.case, class.phrase))
            .collect();
        let rows: Vec<_> = classes.iter().map(|&class| class as u32).collect();
        let mut options = vec![];
        for &class in &classes {
            let question = build_direct_question(task, class);
            if !self.is_question_allowed(&question) {
                continue;
            }
            let answers =
                self.evaluator
                    .collect_answers(self.feature, &descriptions, &question, &rows)?;
            let get_logit = |class: usize| Some(logit((*answers.get(&(class as u32))?)?));
            let other_logits = classes
                .iter()
                .filter(|&&other| other != class)
                .filter_map(|&other| get_logit(other));
            if let Some((own, other)) = get_logit(class).zip(other_logits.reduce(f64::max))
                && own > other
            {
                options.push((
                    own - other,
                    class,
                    self.build_test(&question, logistic(own.midpoint(other)), Side::No),
                ));
            }
        }
        let Some((_, target_class, test)) = options.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return Ok(None);
        };
        let false_positive_rate = (1.0 - ASSUMED_QUESTION_SENSITIVITY) / (classes.len() - 1) as f64;
        let (no, yes): (Vec<f64>, Vec<f64>) = branch
            .data
            .stats
            .estimate
            .probs
            .iter()
            .enumerate()
            .map(|(class, p)| {
                let yes_rate = if class == target_class {
                    ASSUMED_QUESTION_SENSITIVITY
                } else {
                    false_positive_rate
                };
                (p * (1.0 - yes_rate), p * yes_rate)
            })
            .unzip();
        let mut yes_rows = shuffle_rows(branch.data.rows.iter().copied(), target_class as u64);
        let no_rows =
            yes_rows.split_off((yes.iter().sum::<f64>() * yes_rows.len() as f64) as usize);
        let routing = TreeEvent::AnswersEstimated {
            feature: self.feature.into(),
            question: build_direct_question(task, target_class),
            rows: [no_rows, yes_rows],
        };
        let belief = self.build_belief_event([(&test, &[no, yes])]);
        Ok(Some((test, vec![routing, belief])))
    }
}
