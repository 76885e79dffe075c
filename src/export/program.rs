//! Code shared by the executable export formats: SQL, Python and PMML.

use super::{ExportError, TreeDocument};
use crate::{
    data::{MISSING_MARKERS, get_category_aliases, normalize_text, parse_number},
    questions::iter_similar_nodes,
    task::{Feature, FeatureKind, Task},
    tree::{Approval, Checklist, Predicate, Side, SplitTest, TreeState, to_fixed_point},
};

pub struct ScoringProgram<'a> {
    pub document: &'a TreeDocument,
    pub state: &'a TreeState,
    pub task: &'a Task,
    /// The columns to read, followed by the derived features that the split tests read.
    pub inputs: Vec<&'a Feature>,
    /// The checklists whose totals are computed once, before the tests.
    pub checklists: Vec<Checklist<'a>>,
}

/// A split test oriented so that it is false for missing values. A row that fails the check takes
/// the missing-value branch, so no format needs three-valued logic.
pub enum InputCheck<'a> {
    GreaterThan(f64),
    LessOrEqual(f64),
    InSet(Vec<&'a str>),
    /// Also passes for an unseen category.
    IsRecorded,
    /// `phrases` are ASCII-lowercased. The check passes if the presence of a phrase equals
    /// `expected`.
    Mentions {
        phrases: Vec<String>,
        expected: bool,
    },
}

impl<'a> ScoringProgram<'a> {
    pub fn new(
        document: &'a TreeDocument,
        state: &'a TreeState,
        format: &'static str,
    ) -> Result<ScoringProgram<'a>, ExportError> {
        let is_question = |test: &SplitTest| matches!(test.predicate, Predicate::Question { .. });
        if let Some((node, _)) = state
            .iter_nodes()
            .find(|(_, node)| node.get_test().is_some_and(is_question))
            && state.get_active_rule_set().is_none()
        {
            return Err(ExportError::QuestionUnsupported { node, format });
        }
        if let Some((node, ..)) = iter_similar_nodes(state).next()
            && state.get_active_rule_set().is_none()
        {
            return Err(ExportError::SimilarUnsupported { node, format });
        }
        let task = state.get_task();
        let mut inputs = task.list_input_columns(&state.collect_required_features());
        inputs.extend(list_tested_derived_features(state));
        Ok(ScoringProgram {
            document,
            state,
            task,
            inputs,
            checklists: match state.get_active_rule_set() {
                Some(_) => vec![],
                None => state.list_checklists(),
            },
        })
    }

    /// For a points test, the index of its checklist in `checklists` and the minimum total.
    pub fn lower_points_test(&self, test: &SplitTest) -> Option<(usize, u32)> {
        let (checklist, (_, at_least)) = Checklist::from_test(test).zip(test.get_checklist())?;
        let index = self
            .checklists
            .iter()
            .position(|other| *other == checklist)?;
        Some((index, at_least))
    }

    /// The inputs that are not derived. They are a prefix of `inputs`.
    pub fn iter_columns(&self) -> impl Iterator<Item = &'a Feature> {
        self.inputs
            .iter()
            .copied()
            .filter(|feature| feature.formula.is_none())
    }

    pub fn get_input_index(&self, name: &str) -> usize {
        let index = self.inputs.iter().position(|feature| feature.name == name);
        index.expect("the inputs include every feature that a test or a formula reads")
    }

    /// Returns the index of the feature of `test` in `inputs`, and the equivalent check.
    pub fn lower_test(&self, test: &'a SplitTest) -> (usize, InputCheck<'a>) {
        let input_index = self.get_input_index(&test.feature);
        let expected = test.missing == Side::No;
        let check = match &test.predicate {
            Predicate::Threshold { threshold } if expected => InputCheck::GreaterThan(*threshold),
            Predicate::Threshold { threshold } => InputCheck::LessOrEqual(*threshold),
            Predicate::Category { yes, no } => {
                let selected = if expected { yes } else { no };
                let all_categories = get_categories(self.inputs[input_index]).iter();
                InputCheck::InSet(
                    all_categories
                        .filter(|c| selected.contains(c))
                        .map(String::as_str)
                        .collect(),
                )
            }
            Predicate::Missing => InputCheck::IsRecorded,
            Predicate::Mentions { phrases } => InputCheck::Mentions {
                phrases: phrases.iter().map(|p| p.to_ascii_lowercase()).collect(),
                expected,
            },
            Predicate::Points { .. } => unreachable!("lower_points_test handles points tests"),
            Predicate::Question { .. } | Predicate::Similar(_) => {
                unreachable!("ScoringProgram::new rejects question and similar tests")
            }
        };
        (input_index, check)
    }
}

/// The derived features that the active split tests read.
pub fn list_tested_derived_features(state: &TreeState) -> Vec<&Feature> {
    let names = state.collect_required_features();
    let derived = state
        .get_task()
        .iter_derived_features()
        .map(|(feature, _)| feature);
    derived
        .filter(|feature| names.contains(&feature.name.as_str()))
        .collect()
}

pub fn get_categories(feature: &Feature) -> &[String] {
    match &feature.kind {
        FeatureKind::Category { categories, .. } => categories,
        _ => &[],
    }
}

/// Whether two categories are equal after normalisation, in which case matching must be exact.
pub fn is_case_sensitive(feature: &Feature) -> bool {
    let mut normalized: Vec<String> = get_categories(feature)
        .iter()
        .map(|c| normalize_text(c))
        .collect();
    normalized.sort_unstable();
    normalized.windows(2).any(|pair| pair[0] == pair[1])
}

/// The lowercase forms that `category` can have after a database casts its column, such as "1.0" or
/// "true".
pub fn list_category_spellings(feature: &Feature, category: &str) -> Vec<String> {
    let aliases = get_category_aliases(feature, category).into_iter();
    let mut spellings = vec![category.to_lowercase(), normalize_text(category)];
    spellings.extend(aliases.map(String::from));
    let integers = spellings.iter().filter(|word| word.parse::<i64>().is_ok());
    spellings.extend(integers.map(|word| format!("{word}.0")).collect::<Vec<_>>());
    spellings.sort_unstable();
    spellings.dedup();
    spellings
}

pub fn convert_to_fixed_point(probabilities: &[f64]) -> Vec<i64> {
    probabilities.iter().copied().map(to_fixed_point).collect()
}

/// The lowercase words that mean a missing value of `feature`. A category's spelling never does.
pub fn list_missing_markers(feature: &Feature) -> Vec<String> {
    let declared_markers = feature
        .missing
        .iter()
        .map(|marker| marker.to_ascii_lowercase());
    let markers = MISSING_MARKERS
        .map(String::from)
        .into_iter()
        .chain(declared_markers);
    let is_category = |marker: &String| {
        get_categories(feature)
            .iter()
            .any(|category| normalize_text(category) == normalize_text(marker))
    };
    markers.filter(|marker| !is_category(marker)).collect()
}

/// The numeric missing-value markers of `feature`.
pub fn get_missing_sentinels(feature: &Feature) -> Vec<f64> {
    feature
        .missing
        .iter()
        .filter_map(|marker| parse_number(marker))
        .collect()
}

/// The file header lines, sanitised for a line comment in any export language.
pub fn format_header_lines(document: &TreeDocument) -> Vec<String> {
    // Even in a comment, a colon can declare Python's source encoding, and Spark interprets
    // backslashes and "$".
    let sanitize = |text: &str| {
        text.replace(
            |c: char| !c.is_alphanumeric() && !".,'()?/-".contains(c),
            " ",
        )
    };
    let approvers = Approval::format_list(&document.approvals, |approval| {
        format!(
            "{} on {}",
            sanitize(&approval.by),
            approval.at.strftime("%F")
        )
    });
    let status = match document.draft {
        true => "DRAFT: not approved.".into(),
        false => format!("Approved by {approvers}."),
    };
    let mut lines = vec![
        format!("Decides {}.", sanitize(&document.task.goal)),
        status,
        format!("Content hash {}.", document.hash),
    ];
    if let Some(source) = document.base_rate_source {
        lines.push(format!("{}.", source.get_description()));
    }
    let unchecked = document
        .nodes
        .iter()
        .filter(|node| node.test.is_none() && node.unchecked);
    let unchecked: Vec<String> = unchecked.map(|node| node.id.to_string()).collect();
    if !unchecked.is_empty()
        && !document
            .rule_set
            .as_ref()
            .is_some_and(|rules| rules.predicts)
    {
        lines.push(format!(
            "Unchecked estimates, with no label behind them: leaves {}.",
            unchecked.join(", ")
        ));
    }
    lines
}
