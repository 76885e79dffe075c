//! TreePrompt: distils a boosted ensemble into a few rules.

pub mod baselines;
pub mod distill;
pub mod llm_classifier;
#[cfg(test)]
mod tests;
