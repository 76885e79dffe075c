//! Parsers for option values.

use clap::{
    builder::{PossibleValue, PossibleValuesParser, RangedI64ValueParser, TypedValueParser},
    value_parser,
};

use crate::{
    learn::PromptContextKind,
    tree::{Criterion, ElicitationMode, GrowthMethod, NodeId, TestKind},
};

/// A library enum that an option selects by name. It takes the place of `clap::ValueEnum`, so that
/// the library's types do not depend on clap.
pub trait Choice: Copy + Send + Sync + 'static {
    fn list_choices() -> Vec<(Self, PossibleValue)>;
}

pub fn build_choice_parser<T: Choice>() -> impl TypedValueParser<Value = T> {
    let names = T::list_choices().into_iter().map(|(_, name)| name);
    PossibleValuesParser::new(names).map(|text| {
        let choice = T::list_choices()
            .into_iter()
            .find(|(_, name)| name.get_name() == text);
        choice
            .expect("`PossibleValuesParser` accepts only the listed names")
            .0
    })
}

fn describe_choice(name: &'static str, help: &'static str) -> PossibleValue {
    PossibleValue::new(name).help(help)
}

impl Choice for GrowthMethod {
    fn list_choices() -> Vec<(Self, PossibleValue)> {
        vec![
            (
                Self::Guided,
                describe_choice("guided", "Espalier's own method"),
            ),
            (
                Self::Paper,
                describe_choice("paper", "The published method, as a baseline"),
            ),
        ]
    }
}

impl Choice for ElicitationMode {
    fn list_choices() -> Vec<(Self, PossibleValue)> {
        vec![
            (
                Self::Ask,
                describe_choice("ask", "One structured request a node, for capable models"),
            ),
            (
                Self::Probe,
                describe_choice("probe", "Read next-token scores, for small models"),
            ),
        ]
    }
}

impl Choice for Criterion {
    fn list_choices() -> Vec<(Self, PossibleValue)> {
        vec![
            (Self::Gini, "gini".into()),
            (Self::GainRatio, "gain-ratio".into()),
        ]
    }
}

impl Choice for TestKind {
    fn list_choices() -> Vec<(Self, PossibleValue)> {
        let kinds = TestKind::ALL.iter();
        kinds.map(|&kind| (kind, kind.get_name().into())).collect()
    }
}

impl Choice for PromptContextKind {
    fn list_choices() -> Vec<(Self, PossibleValue)> {
        vec![
            (Self::Rules, describe_choice("rules", "The rules")),
            (
                Self::None,
                describe_choice("none", "Nothing: the model alone"),
            ),
            (
                Self::Tree,
                describe_choice("tree", "The leaves of one tree of depth 3"),
            ),
            (
                Self::Examples,
                describe_choice("examples", "Labelled working rows"),
            ),
        ]
    }
}

pub fn parse_fraction(text: &str) -> Result<f64, String> {
    let fraction = text
        .parse()
        .ok()
        .filter(|fraction| (0.0..1.0).contains(fraction));
    fraction.ok_or("write a number from 0 up to, but not including, 1, such as 0.2".into())
}

pub fn build_steps_parser() -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(..=1000)
}

pub fn parse_node_id(text: &str) -> Result<NodeId, String> {
    text.parse::<u32>()
        .map_err(|_| "expected a node id, which `espalier show` lists".to_string())?
        .try_into()
}
