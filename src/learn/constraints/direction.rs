//! The direction that the expert has fixed for a feature, and the order of values that it refers to.

use crate::{
    data::normalize_text,
    task::{ClassId, FeatureKind},
    tree::{BeliefOverride, ChecklistItem, Condition, Predicate, Side, SplitTest, TreeState},
};

const AFFIRMATIVE_WORDS: [&str; 7] = ["yes", "y", "true", "t", "1", "present", "positive"];
const NEGATIVE_WORDS: [&str; 8] = ["no", "n", "false", "f", "0", "absent", "negative", "none"];

/// How one class's probability must move along a number, or along the task's list of categories.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Direction {
    /// Of two classes, always the first.
    pub class: ClassId,
    pub is_increasing: bool,
}

impl Direction {
    pub fn get_sign(self) -> f64 {
        if self.is_increasing { 1.0 } else { -1.0 }
    }
}

/// Whether the values have an order: numbers, ordered categories, and any two categories.
pub fn supports_direction(kind: &FeatureKind) -> bool {
    match kind {
        FeatureKind::Number { .. } => true,
        FeatureKind::Category {
            categories,
            ordered,
        } => *ordered || categories.len() == 2,
        FeatureKind::Text => false,
    }
}

/// The low and the high value of a feature with two unordered categories. "Yes" is the high one,
/// whichever the task lists first.
pub fn get_binary_order(kind: &FeatureKind) -> Option<[&str; 2]> {
    let FeatureKind::Category {
        categories,
        ordered: false,
    } = kind
    else {
        return None;
    };
    let [first, second] = &categories[..] else {
        return None;
    };
    let is_reversed = AFFIRMATIVE_WORDS.contains(&normalize_text(first).as_str())
        || NEGATIVE_WORDS.contains(&normalize_text(second).as_str());
    Some(match is_reversed {
        true => [second, first],
        false => [first, second],
    })
}

/// The index of "yes" in `categories`, if they are "yes" and "no" or synonyms of those.
pub fn find_affirmative_index(categories: &[String]) -> Option<usize> {
    let find_word = |words: &[&str]| {
        (categories.iter()).position(|category| words.contains(&normalize_text(category).as_str()))
    };
    find_word(&AFFIRMATIVE_WORDS)
        .filter(|_| categories.len() == 2 && find_word(&NEGATIVE_WORDS).is_some())
}

/// Whether the task lists the high one of two categories first.
pub fn is_listed_in_reverse(kind: &FeatureKind) -> bool {
    get_binary_order(kind).is_some_and(|[low, _]| get_category_index(kind, low) == Some(1))
}

pub fn get_direction(state: &TreeState, feature_name: &str) -> Option<Direction> {
    let (class, is_increasing) = match *state.get_belief_overrides().get(feature_name)? {
        BeliefOverride::Rises(class) => (class, true),
        BeliefOverride::Falls(class) => (class, false),
        BeliefOverride::Scaled(_) => return None,
    };
    let kind = &state.get_task().get_feature(feature_name)?.kind;
    let is_mirrored = state.get_task().classes.len() == 2 && class == 1;
    supports_direction(kind).then_some(Direction {
        class: if is_mirrored { 0 } else { class },
        is_increasing: is_increasing ^ is_listed_in_reverse(kind) ^ is_mirrored,
    })
}

pub fn has_directions(state: &TreeState) -> bool {
    let mut names = state.get_belief_overrides().keys();
    names.any(|name| get_direction(state, name).is_some())
}

pub fn get_category_index(kind: &FeatureKind, name: &str) -> Option<usize> {
    match kind {
        FeatureKind::Category { categories, .. } => {
            categories.iter().position(|known| known == name)
        }
        _ => None,
    }
}

/// The class that the feature of `test` constrains, and the side where it must be at least as
/// likely. `None` without a direction, if the two sides' categories interleave, and if a
/// checklist's items disagree.
pub fn get_likelier_side(state: &TreeState, test: &SplitTest) -> Option<(ClassId, Side)> {
    if let Some((items, _)) = test.get_checklist() {
        let mut constraints: Vec<_> = items
            .iter()
            .flat_map(|item| list_item_constraints(state, item))
            .collect();
        constraints.dedup();
        return (constraints.len() == 1).then(|| constraints[0]);
    }
    let direction = get_direction(state, &test.feature)?;
    let is_yes_later = match (
        &test.predicate,
        &state.get_task().get_feature(&test.feature)?.kind,
    ) {
        (Predicate::Category { yes, no }, FeatureKind::Category { categories, .. }) => {
            let is_yes =
                |name| yes.contains(name) || (!no.contains(name) && test.missing == Side::Yes);
            let mut sides: Vec<bool> = categories.iter().map(is_yes).collect();
            sides.dedup();
            (sides.len() == 2).then(|| sides[1])?
        }
        (Predicate::Missing, _) => return None,
        _ => true,
    };
    let side = Side::from_bool(is_yes_later == direction.is_increasing);
    Some((direction.class, side))
}

/// The class and likelier side of a points test that one of its items requires. An item whose
/// categories interleave requires both sides, which makes them equal.
pub fn list_item_constraints(state: &TreeState, item: &ChecklistItem) -> Vec<(ClassId, Side)> {
    let Condition { test, side } = &item.condition;
    match (
        get_direction(state, &test.feature).filter(|_| test.predicate != Predicate::Missing),
        get_likelier_side(state, test),
    ) {
        (None, _) => vec![],
        (_, Some((class, likelier_side))) => vec![(class, Side::from_bool(likelier_side == *side))],
        (Some(direction), None) => Side::BOTH.map(|side| (direction.class, side)).into(),
    }
}

/// As in "ill only rises with dose", or "ill only rises with smoker (from no to yes)".
pub fn format_direction(state: &TreeState, feature_name: &str) -> Option<String> {
    let (class, verb) = match *state.get_belief_overrides().get(feature_name)? {
        BeliefOverride::Rises(class) => (class, "rises"),
        BeliefOverride::Falls(class) => (class, "falls"),
        BeliefOverride::Scaled(_) => return None,
    };
    let task = state.get_task();
    let order = get_binary_order(&task.get_feature(feature_name)?.kind);
    Some(format!(
        "{} only {verb} with {feature_name}{}",
        task.classes[class].label,
        order.map_or(String::new(), |[low, high]| format!(
            " (from {low} to {high})"
        ))
    ))
}
