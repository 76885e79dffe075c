//! A bar chart of validation AUC by rule count, with the ensemble's AUC as a reference line.

use ratatui::layout::Rect;

use crate::{
    tree::RuleSet,
    tui::{Canvas, ViewContext, widgets::AucChart},
};

pub fn render_validation_curve(
    canvas: &mut Canvas,
    area: Rect,
    rule_set: &RuleSet,
    cx: ViewContext,
) {
    let (theme, curve, selected_count) = (
        cx.theme,
        &rule_set.curve,
        cx.get_controller().get_requested_rule_count(),
    );
    let inner = canvas.render_pane(area, "Validation AUC by number of rules", false);
    if curve.auc.is_empty() {
        canvas.render_paragraph(
            inner,
            "There is no curve; it takes rules, and about 8 labels of each class.",
            theme.muted,
        );
        return;
    }
    let selected_auc_text = curve
        .get_auc(selected_count)
        .map(|auc| format!("with {selected_count}: {auc:.3}   "));
    canvas.render_caption(
        area,
        &format!(
            "{}ensemble: {:.3}",
            selected_auc_text.unwrap_or_default(),
            curve.ensemble
        ),
    );
    let chart = AucChart {
        aucs: &curve.auc,
        selected_count,
        marked_count: (curve.elbow, "▲ elbow"),
        reference: Some((curve.ensemble, "ensemble")),
        overlay: None,
    };
    chart.render(canvas, inner, theme);
}
