//! Parses several thresholds, and previews the bands between them.

use ratatui::text::{Line, Span};

use super::preview::{SplitPreview, format_estimate_spans, format_heading};
use crate::{
    controller::TreeEdit,
    data::{parse_date, parse_time},
    learn,
    task::NumberUnit,
    tree::{
        NodeId, Predicate, Side, SplitTest, StopReason, TreeEvent, TreeState, select_display_class,
    },
    tui::{Effect, ViewContext, widgets::parse_number},
};

const MAX_THRESHOLD_COUNT: usize = 7;

/// Returns the distinct thresholds in ascending order. A comma separates two only if a space
/// follows it, because "2,5" is a decimal number.
pub fn parse_thresholds(text: &str, unit: NumberUnit) -> Result<Vec<f64>, String> {
    let parse_threshold = |item: &str| match unit {
        NumberUnit::Time => parse_time(item).ok_or("type a time as 17:30".into()),
        NumberUnit::Date => parse_date(item.trim()).ok_or("type a date as 2024-12-31".into()),
        NumberUnit::Whole if item.contains(',') => Err(format!(
            "\"{item}\" is ambiguous for a whole-number feature; put a space after the comma between two thresholds"
        )),
        _ => parse_number(item),
    };
    let items = text.split(';').flat_map(|part| part.split(", "));
    let mut thresholds = items.map(parse_threshold).collect::<Result<Vec<_>, _>>()?;
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup();
    match thresholds.len() <= MAX_THRESHOLD_COUNT {
        true => Ok(thresholds),
        false => Err(format!("type at most {MAX_THRESHOLD_COUNT} thresholds")),
    }
}

pub struct BandsPreview {
    node: NodeId,
    tests: Vec<SplitTest>,
    /// The tree with `node` replaced by the chain of `tests`.
    state: TreeState,
}

impl BandsPreview {
    pub fn new(
        preview: &SplitPreview,
        thresholds: &[f64],
        cx: ViewContext,
    ) -> anyhow::Result<BandsPreview> {
        let learner = cx.get_controller().get_learner()?;
        let build_test = |&threshold| SplitTest {
            predicate: Predicate::Threshold { threshold },
            ..preview.get_test().clone()
        };
        let tests: Vec<SplitTest> = thresholds.iter().map(build_test).collect();
        let mut node = preview.node;
        let mut state = cx.get_state().with_events(&[TreeEvent::MarkedLeaf {
            node,
            reason: StopReason::Pruned,
        }])?;
        for test in &tests {
            let candidate = Box::new(learn::evaluate_test(learner, &state, node, test));
            state.apply(TreeEvent::Split {
                node,
                candidate,
                depth: 0,
            })?;
            node = node.get_child(Side::Yes);
        }
        Ok(BandsPreview {
            node: preview.node,
            tests,
            state,
        })
    }

    /// A heading, and one line for each band.
    pub fn format_lines(&self, cx: ViewContext, width: usize) -> Vec<Line<'static>> {
        let class = select_display_class(&cx.get_state().compute_probs(self.node));
        let bands = self
            .state
            .iter_subtree(self.node)
            .filter(|(_, node)| node.is_leaf());
        let lines = bands.map(|(id, band)| {
            let label = cx
                .theme
                .fit_label(&self.state.build_node_label(id), width.saturating_sub(26));
            let mut spans = vec![Span::raw(label + " ")];
            spans.extend(format_estimate_spans(cx.theme, &band.estimate, class));
            Line::from(spans)
        });
        std::iter::once(format_heading(cx, class, width))
            .chain(lines)
            .collect()
    }

    pub fn apply_bands(&self) -> Vec<Effect> {
        vec![
            Effect::apply_edit(TreeEdit::SplitIntoBands(self.node, self.tests.clone())),
            Effect::CloseView,
            Effect::SelectNode(self.node),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_separates_thresholds_only_before_a_space() {
        let parse_decimals = |text| parse_thresholds(text, NumberUnit::Decimal);
        assert_eq!(parse_decimals("70, 30, 70"), Ok(vec![30.0, 70.0]));
        assert_eq!(parse_decimals("2,5; 7,5"), Ok(vec![2.5, 7.5]));
        assert!(parse_decimals("30, ").is_err() && parse_decimals("1 200").is_err());
        assert!(parse_thresholds("30,70", NumberUnit::Whole).is_err());
        let dates = parse_thresholds("1970-01-11, 1970-01-02", NumberUnit::Date);
        assert_eq!(dates, Ok(vec![1.0, 10.0]));
    }
}
