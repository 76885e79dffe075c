//! The cache of the rule path, which is the slow part of distilling rules.

use std::sync::{Arc, Mutex};

use super::rule_path::RulePathResult;
use crate::{
    data::RowIndex,
    learn::constraints::direction::Direction,
    task::{ClassId, Task},
};

/// The inputs that determine a `RulePathResult`; its cache key.
#[derive(PartialEq)]
pub struct RulePathInputs {
    pub task: Task,
    /// Each feature's index, and whether it may have a missing test.
    pub features: Vec<(usize, bool)>,
    pub directions: Vec<Option<Direction>>,
    pub labelled: Vec<(RowIndex, ClassId)>,
    pub seed: u64,
    pub max_rules: usize,
}

/// The last result, cached so that changing the rule count, vetoing a rule or editing one does not
/// repeat the boosting.
#[derive(Default)]
pub struct RulePathCache(pub Mutex<Option<(RulePathInputs, Arc<RulePathResult>)>>);
