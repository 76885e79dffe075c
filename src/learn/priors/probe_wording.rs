//! The wordings of a probe: which apply to a feature, their requests, and how their scores are read.

use serde_json::{Value, json};

use super::context::{FeatureDomain, merge_variables};
use crate::{
    learn::{
        constraints::direction::find_affirmative_index,
        hyperparameters::{
            MAX_OUTCOME_PROBE_CATEGORIES, NUMBER_WORDING_WEIGHTS, YES_NO_SCORE_SCALE,
        },
        stats::probs::ClassMatrix,
        teacher::prior::centre_over_classes,
    },
    llm::{self, Capabilities, Prompt, ScoreRequest},
    task::Task,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProbeWording {
    /// Given a class, "the X is usually" each value.
    Usual,
    /// Given a class, "the X tends to be" each value.
    Tendency,
    /// Given a class, the case "typically has" high or low X, or X or no X.
    Typical,
    /// Given a category, the case "most likely" each class.
    Outcome,
    /// Yes or No for each category and class, for a back end that scores one token.
    YesNo,
}

/// The index of "yes" among the values of a feature that is either present or absent. The values of
/// a number are high and then low.
fn find_present_index(domain: &FeatureDomain, task: &Task) -> Option<usize> {
    match domain.is_flag(task) {
        true => Some(0),
        false => find_affirmative_index(&domain.categories),
    }
}

/// The wordings of the survey for `domain`, with their relative weights. `Typical` scores the name
/// itself, so it is omitted if `has_opaque_name`.
pub fn select_survey_wordings(
    domain: &FeatureDomain,
    task: &Task,
    capabilities: Capabilities,
    has_opaque_name: bool,
) -> Vec<(ProbeWording, f64)> {
    use ProbeWording::*;
    let [usual, tendency, typical] = NUMBER_WORDING_WEIGHTS;
    let is_number = domain.range.is_some();
    let mut wordings = match capabilities.scores_multi_token_answers {
        false if !is_number => vec![(YesNo, 1.0)],
        true if find_present_index(domain, task).is_some() => vec![(Typical, 1.0), (Outcome, 1.0)],
        true if is_number && !domain.date => {
            vec![(Usual, usual), (Tendency, tendency), (Typical, typical)]
        }
        true if !is_number && domain.categories.len() <= MAX_OUTCOME_PROBE_CATEGORIES => {
            vec![(Usual, 1.0), (Tendency, 1.0), (Outcome, 1.0)]
        }
        _ => vec![(Usual, 1.0), (Tendency, 1.0)],
    };
    wordings.retain(|(wording, _)| !(has_opaque_name && *wording == Typical));
    wordings
}

/// The wording that is put again at a node with the expert's guidance.
pub fn select_node_wording(domain: &FeatureDomain, capabilities: Capabilities) -> ProbeWording {
    match domain.range.is_some() || capabilities.scores_multi_token_answers {
        true => ProbeWording::Tendency,
        false => ProbeWording::YesNo,
    }
}

impl ProbeWording {
    /// The length of the result of [`ProbeWording::build_probes`].
    pub fn count_probes(self, domain: &FeatureDomain, class_count: usize) -> usize {
        match self {
            ProbeWording::Outcome => domain.categories.len().max(2),
            ProbeWording::YesNo => domain.categories.len() * class_count,
            _ => class_count,
        }
    }

    pub fn build_probes(
        self,
        domain: &FeatureDomain,
        task: &Task,
        base_variables: &Value,
    ) -> llm::Result<Vec<ScoreRequest>> {
        let build_probe = |template, phrase: &str, category: &str, answers: &[String]| {
            let variables = json!({ "feature": domain, "phrase": phrase, "category": category });
            let prompt = Prompt::render(template, merge_variables(base_variables, variables))?;
            Ok(ScoreRequest::new(prompt, answers.to_vec()))
        };
        let phrases = || task.classes.iter().map(|class| class.phrase.as_str());
        let values = self.list_values(domain, task);
        let template = match self {
            ProbeWording::Usual => "probe-usual",
            ProbeWording::Tendency => "probe-tendency",
            ProbeWording::Typical => "probe-typical",
            ProbeWording::Outcome => {
                let answers: Vec<_> = phrases().map(|phrase| format!(" {phrase}")).collect();
                let probe_value =
                    |value: &String| build_probe("probe-outcome", "", value, &answers);
                return values.iter().map(probe_value).collect();
            }
            ProbeWording::YesNo => {
                let answers = ["Yes", "No"].map(String::from);
                let pairs = (values.iter()).flat_map(|value| phrases().map(move |p| (p, value)));
                return pairs
                    .map(|(phrase, value)| build_probe("probe-category", phrase, value, &answers))
                    .collect();
            }
        };
        let answers: Vec<_> = values.iter().map(|value| format!(" {value}")).collect();
        phrases()
            .map(|phrase| build_probe(template, phrase, "", &answers))
            .collect()
    }

    /// The text of each category, or of a number's high and low value.
    fn list_values(self, domain: &FeatureDomain, task: &Task) -> Vec<String> {
        let name = &domain.words;
        let present_index = find_present_index(domain, task);
        let order_pair = |mut present_first: [String; 2]| {
            present_first.rotate_left(present_index.unwrap_or(0));
            present_first
        };
        let pair = match (self, present_index) {
            (ProbeWording::Typical, Some(_)) => order_pair([name.clone(), format!("no {name}")]),
            (ProbeWording::Outcome, Some(_)) => order_pair(["yes", "no"].map(String::from)),
            _ if domain.range.is_none() => return domain.categories.clone(),
            _ if domain.date => ["later", "earlier"].map(String::from),
            (ProbeWording::Typical, None) => [format!("high {name}"), format!("low {name}")],
            (ProbeWording::Usual, _) => ["high", "low"].map(String::from),
            _ => ["higher", "lower"].map(String::from),
        };
        pair.into()
    }

    /// The score of each value (row) with each class, from the replies to this wording's probes.
    /// `None` if a server scored no answer of some probe.
    pub fn read_scores(self, replies: &[Vec<f64>], class_count: usize) -> Option<ClassMatrix> {
        if replies.iter().any(Vec::is_empty) {
            return None;
        }
        let value_count = match self {
            ProbeWording::Outcome => replies.len(),
            ProbeWording::YesNo => replies.len() / class_count,
            _ => replies[0].len(),
        };
        let mut scores = ClassMatrix::zeros(value_count, class_count);
        for (value, class_scores) in scores.iter_rows_mut().enumerate() {
            for (class, score) in class_scores.iter_mut().enumerate() {
                *score = match self {
                    ProbeWording::Outcome => replies[value][class],
                    ProbeWording::YesNo => {
                        let reply = &replies[value * class_count + class];
                        YES_NO_SCORE_SCALE * (reply[0] - reply[1])
                    }
                    _ => replies[class][value],
                };
            }
        }
        Some(remove_main_effects(scores))
    }
}

/// Subtracts the model's bias toward each value and each class, which leaves their association.
fn remove_main_effects(mut scores: ClassMatrix) -> ClassMatrix {
    let value_count = scores.iter_rows().count() as f64;
    let class_means: Vec<f64> = (0..scores.class_count)
        .map(|class| scores.iter_column(class).sum::<f64>() / value_count)
        .collect();
    for class_scores in scores.iter_rows_mut() {
        for (score, mean) in class_scores.iter_mut().zip(&class_means) {
            *score -= mean;
        }
    }
    centre_over_classes(scores)
}
