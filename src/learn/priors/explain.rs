//! Asks the model why a split's direction holds, where the model itself believed in that direction.

use serde_json::json;

use super::{
    context::format_feature_name,
    sentence::{argues_opposite, parse_sentence},
};
use crate::{
    learn::job_context::JobContext,
    llm::{self, GenerateRequest, LlmError, Prompt},
    task::ClassId,
    tree::{
        Association, Belief, BeliefOverride, Explanation, FavouredValues, FeatureEffect, NodeId,
        Predicate, Side, TreeState, argmax,
    },
};

/// A longer sentence is cut, and so rejected.
const MAX_TOKENS: u32 = 48;

/// The root belief of `model` about `feature`, unless the model or the expert dismissed it.
fn find_belief<'a>(state: &'a TreeState, feature: &str, model: &str) -> Option<&'a Belief> {
    let is_dismissed = matches!(
        state.get_belief_overrides().get(feature),
        Some(BeliefOverride::Scaled(factor)) if *factor <= 0.0
    );
    let mut beliefs = state[NodeId::ROOT].beliefs.iter();
    beliefs.find(|belief| {
        belief.feature == feature && belief.model == model && !belief.irrelevant && !is_dismissed
    })
}

/// The believed shifts of `class` on `side` of the split at `node`, each with the values that it
/// describes.
fn list_believed_shifts(
    state: &TreeState,
    node: NodeId,
    belief: &Belief,
    class: ClassId,
    side: Side,
) -> Vec<(FavouredValues, f64)> {
    let is_yes = side == Side::Yes;
    let (direction, sign) = match side {
        Side::Yes => (FavouredValues::Higher, 1.0),
        Side::No => (FavouredValues::Lower, -1.0),
    };
    match (
        &belief.effect,
        state[node].get_test().map(|test| &test.predicate),
    ) {
        (FeatureEffect::Slope { shifts, .. }, Some(Predicate::Threshold { .. })) => {
            vec![(direction, sign * shifts[class])]
        }
        (FeatureEffect::Curve(knots), Some(Predicate::Threshold { threshold })) => knots
            .iter()
            .filter(|(value, _)| (value > threshold) == is_yes)
            .map(|(_, shifts)| (direction.clone(), shifts[class]))
            .collect(),
        (FeatureEffect::Categories(entries), Some(Predicate::Category { .. })) => {
            let reachable = state.list_reachable_categories(node.get_child(side), &belief.feature);
            entries
                .iter()
                .filter(|(name, _)| reachable.contains(name))
                .map(|(name, shifts)| (FavouredValues::Category(name.clone()), shifts[class]))
                .collect()
        }
        _ => vec![],
    }
}

/// The direction of the split at `node`, if `model` believed in it. A model justifies any direction
/// when asked, so no other is put to it.
pub fn find_believed_association(
    state: &TreeState,
    node: NodeId,
    model: &str,
) -> Option<Association> {
    let belief = find_belief(state, &state[node].get_test()?.feature, model)?;
    let [no, yes] = node.get_children().map(|child| state.compute_probs(child));
    let class = match no.len() {
        2 => 0,
        _ => argmax(no.iter().zip(&yes).map(|(no, yes)| (yes - no).abs())),
    };
    let side = state.find_favoured_side(node, class)?;
    let [favoured, other] =
        [side, side.opposite()].map(|side| list_believed_shifts(state, node, belief, class, side));
    let compute_mean = |shifts: &[(FavouredValues, f64)]| {
        shifts.iter().map(|(_, shift)| shift).sum::<f64>() / shifts.len() as f64
    };
    // The mean of an empty side is NaN, which fails the comparison.
    let is_believed = compute_mean(&favoured) > compute_mean(&other);
    let (values, _) = favoured.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    is_believed.then(|| Association {
        feature: belief.feature.clone(),
        values,
        class,
    })
}

/// `None` if `job` has no model, or it gives no usable sentence. The prompts depend on neither the
/// node nor the threshold, so their replies are cached across both.
pub fn explain_association(
    state: &TreeState,
    association: Association,
    job: &JobContext,
) -> llm::Result<Option<Explanation>> {
    let task = state.get_task();
    let (Some(client), Some(feature)) = (&job.client, task.get_feature(&association.feature))
    else {
        return Ok(None);
    };
    let Some(belief) = find_belief(state, &feature.name, client.get_name()) else {
        return Ok(None);
    };
    let category = match &association.values {
        FavouredValues::Category(category) => category.as_str(),
        _ => "",
    };
    // The description is left out, because a number in it may be a threshold.
    let context = format!("{} {} {category}", task.goal, feature.name);
    let stated_reason = format!("{}.", belief.reason.trim_end_matches('.'));
    let generate_sentence = || -> llm::Result<_> {
        let variables = json!({
            "goal": task.goal,
            "case": task.case,
            "phrase": task.classes[association.class].phrase,
            "feature": {"words": format_feature_name(feature), "description": feature.format_description()},
            "values": association.values,
            "category": category,
        });
        let request = GenerateRequest {
            stop_sequences: vec!["\n".into()],
            ..GenerateRequest::new(Prompt::render("explain", variables)?, MAX_TOKENS)
        };
        // An unusable reply is not resampled, so that it is cached and costs one call in all.
        let reply = match client.generate(&request, &job.handle, &mut |_| {}) {
            Err(LlmError::InvalidReply(_)) => String::new(),
            reply => reply?,
        };
        let is_consistent =
            |text: &String| !argues_opposite(text, &feature.name, &association.values);
        Ok(parse_sentence(&reply, &context).filter(is_consistent))
    };
    let text = match parse_sentence(&stated_reason, &context) {
        Some(sentence) => Some(sentence),
        None => generate_sentence()?,
    };
    Ok(text.map(|text| Explanation {
        association,
        text,
        model: belief.model.clone(),
    }))
}
