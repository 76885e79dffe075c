//! The size screen: cross-validated AUC by number of conditions, above the tree that it resizes.

use std::{collections::BTreeSet, sync::Arc};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{
    Constraint::{Fill, Length},
    Layout, Rect,
};

use crate::{
    controller::{Command, TreeEdit},
    learn::{self, SizeCurve},
    tree::{NodeId, TreeSize, TreeState},
    tui::{
        Action, Canvas, Effect, EffectsResult, KeyHint, View, ViewContext,
        panes::{self, TreeViewModel},
        text::get_spinner_frame,
        widgets::AucChart,
    },
};

pub struct SizeView;

/// The size that an arrow key moves from. While the tree grows, that is the requested size.
fn get_current_size(state: &TreeState) -> u32 {
    match state.get_options().size {
        TreeSize::Conditions(count) if state.is_growing() => count,
        _ => state.count_conditions(),
    }
}

fn find_cached_curve(state: &TreeState, cx: ViewContext) -> Option<Arc<Option<SizeCurve>>> {
    learn::get_cached_size_curve(cx.get_controller().get_learner().ok()?, state)
}

/// The AUC for each size from 1, for plain trees and for trees with checklists. A curve that is not
/// computed yet is empty.
fn list_cached_aucs(cx: ViewContext) -> [Vec<f64>; 2] {
    let list_aucs = |state: TreeState| {
        let cached_curve = find_cached_curve(&state, cx)?;
        let scores = &(*cached_curve).as_ref()?.scores[1..];
        Some(scores.iter().map(|score| score.auc).collect())
    };
    let states = learn::list_curve_states(cx.get_state());
    states
        .map(|states| states.map(|state| list_aucs(state).unwrap_or_default()))
        .unwrap_or_default()
}

fn request_curves(cx: ViewContext) -> Option<Effect> {
    let has_data = cx.get_controller().get_dataset().is_ok();
    has_data.then_some(Effect::RunCommand(Command::ComputeSizeCurves))
}

fn resize_tree(condition_count: Option<u32>) -> Vec<Effect> {
    let size = condition_count.map(TreeSize::Conditions);
    Vec::from_iter(size.map(|size| Effect::apply_edit(TreeEdit::Resize(size))))
}

impl SizeView {
    pub fn open(cx: ViewContext) -> EffectsResult {
        Ok(request_curves(cx)
            .into_iter()
            .chain([Effect::push_view(SizeView)])
            .collect())
    }

    fn render_curve(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let inner = canvas.render_pane(area, "Cross-validated AUC by number of conditions", true);
        let size = get_current_size(cx.get_state());
        let cached_curve = find_cached_curve(cx.get_state(), cx);
        let Some(Some(curve)) = cached_curve.as_deref() else {
            let text = match cached_curve.is_none() && cx.get_controller().is_busy() {
                true => format!("{} cross-validating", get_spinner_frame(cx.tick_count)),
                false => "There is no curve; it requires the guided method, and at least 4 labels of each of two classes. The arrow keys still resize the tree.".into(),
            };
            canvas.render_paragraph(inner, &text, cx.theme.muted);
            return canvas.render_caption(area, &TreeSize::Conditions(size).to_string());
        };
        let [plain_aucs, checklist_aucs] = list_cached_aucs(cx);
        let (aucs, other_aucs, other_name) = match cx.get_state().grows_checklists() {
            true => (checklist_aucs, plain_aucs, "plain"),
            false => (plain_aucs, checklist_aucs, "checklist"),
        };
        let suggested_size = curve.select_size() as usize;
        let label = match suggested_size {
            0 => "No size beats chance.",
            _ => "▲ suggested",
        };
        let chart = AucChart {
            aucs: &aucs,
            selected_count: size as usize,
            marked_count: (suggested_size, label),
            reference: None,
            overlay: (!other_aucs.is_empty()).then_some((&other_aucs[..], other_name)),
        };
        chart.render(canvas, inner, cx.theme);
        let format_auc = |aucs: &[f64], prefix: &str| {
            let auc = aucs.get((size as usize).checked_sub(1)?)?;
            Some(format!("{prefix}: {auc:.3}"))
        };
        let parts = [
            Some(TreeSize::Conditions(size).to_string()),
            format_auc(&aucs, ""),
            format_auc(&other_aucs, &format!("   {other_name}")),
        ];
        canvas.render_caption(area, &parts.into_iter().flatten().collect::<String>());
    }
}

impl View for SizeView {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        let size = get_current_size(cx.get_state());
        // An undo can change the labels, and so the curve.
        let dispatch_and_refresh = |action| {
            [Effect::DispatchAction(action)]
                .into_iter()
                .chain(request_curves(cx))
                .collect()
        };
        match key.code {
            KeyCode::Left | KeyCode::Char('h') => resize_tree(size.checked_sub(1)),
            KeyCode::Right | KeyCode::Char('l') => resize_tree(size.checked_add(1)),
            KeyCode::Enter => resize_tree(
                find_cached_curve(cx.get_state(), cx)
                    .and_then(|curve| Some((*curve).as_ref()?.select_size())),
            ),
            KeyCode::Char('u') => dispatch_and_refresh(Action::Undo),
            KeyCode::Char('U') => dispatch_and_refresh(Action::Redo),
            KeyCode::Char('?') => vec![Effect::DispatchAction(Action::Help)],
            KeyCode::Char('q') => vec![Effect::DispatchAction(Action::Quit)],
            _ => vec![],
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let curve_height = Length((area.height / 3 + 2).min(14));
        let [curve_area, tree_area] = area.layout(&Layout::vertical([curve_height, Fill(1)]));
        self.render_curve(canvas, curve_area, cx);
        let mut view_model = TreeViewModel::from_context(cx);
        view_model.selected = NodeId::ROOT;
        panes::render_outline(canvas, tree_area, &view_model, &BTreeSet::new(), false);
        canvas.click_regions.clear();
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("← →", "prune or regrow"),
            ("enter", "suggested size"),
            ("u", "undo"),
            ("esc", "tree"),
        ]
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn allows_overlay(&self) -> bool {
        true
    }
}
