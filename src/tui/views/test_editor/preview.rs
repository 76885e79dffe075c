//! The live preview of a test that is being edited: each branch's size and probability.

use ratatui::text::{Line, Span};

use crate::{
    controller::TreeEdit,
    learn,
    tree::{Author, Candidate, NodeEstimate, NodeId, Side, Split, SplitTest, select_display_class},
    tui::{Effect, Theme, ViewContext, label_layout::LabelLayout, panes::format_node_size},
};

const MAX_LABEL_LINES: usize = 3;

pub fn build_manual_split(test: SplitTest, cx: ViewContext) -> Split {
    Split {
        test,
        by: Author::Expert(cx.user_name.into()),
        reason: "Set by hand.".into(),
    }
}

/// The non-empty phrases between `|` characters.
pub fn parse_phrases(text: &str) -> Vec<String> {
    let phrases = text.split('|').map(str::trim);
    phrases
        .filter(|phrase| !phrase.is_empty())
        .map(String::from)
        .collect()
}

pub fn apply_manual_split(node: NodeId, test: SplitTest, cx: ViewContext) -> Vec<Effect> {
    vec![
        Effect::apply_edit(TreeEdit::Split(node, build_manual_split(test, cx))),
        Effect::CloseView,
        Effect::SelectNode(node),
    ]
}

/// A bar and a percentage for the probability of `class`, followed by the node size.
pub fn format_estimate_spans(
    theme: &Theme,
    estimate: &NodeEstimate,
    class: usize,
) -> [Span<'static>; 3] {
    let [filled, empty] = theme.build_bar(estimate.probs[class], 12, theme.get_class_style(class));
    let (probability_text, size) = (
        estimate.format_probability(estimate.probs[class]),
        format_node_size(estimate),
    );
    [
        filled,
        empty,
        Span::raw(format!("{probability_text:>6}{size:>7}")),
    ]
}

/// The heading above lines that end with [`format_estimate_spans`].
pub fn format_heading(cx: ViewContext, class: usize, width: usize) -> Line<'static> {
    let class_label = &cx.get_state().get_task().classes[class].label;
    let indent = " ".repeat(width.saturating_sub(26));
    let heading = format!(
        "{indent} {}    size",
        cx.theme.fit_to_width(class_label, 17)
    );
    Line::styled(heading, cx.theme.muted)
}

/// The test being edited at `node`, scored as a candidate.
pub struct SplitPreview {
    pub node: NodeId,
    pub candidate: Candidate,
}

impl SplitPreview {
    pub fn get_test(&self) -> &SplitTest {
        &self.candidate.split.test
    }

    pub fn update_test(&mut self, cx: ViewContext, update: impl FnOnce(&mut SplitTest)) {
        let mut test = self.get_test().clone();
        update(&mut test);
        if let Ok(learner) = cx.get_controller().get_learner() {
            self.candidate = learn::evaluate_test(learner, cx.get_state(), self.node, &test);
        }
    }

    pub fn toggle_missing_side(&mut self, cx: ViewContext) {
        self.update_test(cx, |test| test.missing = test.missing.opposite());
    }

    pub fn apply_split(&self, cx: ViewContext) -> Vec<Effect> {
        apply_manual_split(self.node, self.get_test().clone(), cx)
    }

    pub fn format_summary(&self, cx: ViewContext, width: usize) -> Vec<Line<'static>> {
        let (theme, state, test) = (cx.theme, cx.get_state(), self.get_test());
        let class = select_display_class(&state.compute_probs(self.node));
        let layout = LabelLayout {
            width,
            last_line_width: width.saturating_sub(26),
            max_lines: MAX_LABEL_LINES,
        };
        let format_branch = |side: Side| {
            let label = state.build_branch_label(self.node, test, side);
            let estimate = &self.candidate.branches[side as usize];
            let columns = [Span::raw(" ")]
                .into_iter()
                .chain(format_estimate_spans(theme, estimate, class));
            theme.build_label_lines(&label, layout, theme.base, columns)
        };
        let mut footer = format!("Gain {:.3}.", self.candidate.gain);
        if test.can_be_unknown() {
            let label = state.build_branch_label(self.node, test, test.missing);
            footer += " If unknown: ";
            footer += &theme.fit_label(&label, width.saturating_sub(footer.len()));
        }
        let mut lines = vec![format_heading(cx, class, width)];
        lines.extend(Side::BOTH.into_iter().flat_map(format_branch));
        lines.push(Line::styled(footer, theme.muted));
        lines
    }
}
