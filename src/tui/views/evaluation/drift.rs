//! Compares a file of new rows with the working rows.

use std::path::PathBuf;

use ratatui::text::Line;

use super::pages::build_table_lines;
use crate::{
    data::RawTable,
    learn::build_drift_reference,
    predict::Predictor,
    tui::{
        Effect, ViewContext,
        widgets::{FilePicker, Pager},
    },
    util::job_handle::JobHandle,
};

pub fn build_drift_picker() -> FilePicker {
    FilePicker::new("Compare a file of new rows", start_comparison)
}

fn start_comparison(path: PathBuf, cx: ViewContext) -> Vec<Effect> {
    let controller = cx.get_controller();
    let predictor = Predictor {
        state: cx.get_state().clone(),
        model: controller.share_downloaded_model(),
        handle: JobHandle::default(),
        guidance: None,
        answer_route: Default::default(),
    };
    let learner = controller.share_learner().ok();
    let recorded_reference = controller.get_session().find_drift_reference().cloned();
    vec![Effect::run_in_background("comparing", move || {
        let dataset = learner.as_ref().and_then(|learner| learner.get_dataset());
        let reference = dataset.map(|data| build_drift_reference(predictor.state.get_task(), data));
        let raw_table = RawTable::from_path(&path, None)?;
        let report =
            predictor.measure_drift(&raw_table, reference.or(recorded_reference).as_ref())?;
        let tables = report.list_tables(&predictor.state);
        let pager = Pager::new("Drift", 100, move |cx, width| {
            let blocks = tables
                .iter()
                .map(|table| build_table_lines(table, width, cx.theme));
            let mut lines = cx
                .theme
                .wrap_text(&report.notes.join(" "), width, cx.theme.warning);
            lines.extend(Vec::from_iter(blocks).join(&Line::default()));
            lines
        });
        Ok(vec![Effect::CloseView, Effect::push_view(pager)])
    })]
}
