//! What a reviewer checks besides the scores: the cohort, target leakage and weak leaves.

mod cohort;
mod evidence;
mod findings;
mod leakage;

pub use cohort::{Cohort, CohortGroup, FeatureSummary};
pub use evidence::Evidence;
pub use findings::{Finding, FindingKind, describe_constant_decision, list_findings};
pub use leakage::{LeakageSuspect, find_leakage_suspects};
