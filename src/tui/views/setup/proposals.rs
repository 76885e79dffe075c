//! The list of a model's proposals, from which the user selects what to add to the setup form.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
};

use super::{
    form::SetupForm,
    proposal_job::{JobOutcome, ProposalJob, ProposalMessage},
};
use crate::{
    task::TaskProposal,
    tui::{
        Canvas, ClickTarget, Effect, KeyHint, View, ViewContext, dialogs::describe_download,
        text::get_spinner_frame, view::move_cursor,
    },
    util::text::format_percent,
};

const NAME_WIDTH: usize = 24;
const NOTES_HEIGHT: u16 = 7;

struct ProposalRow {
    proposal: TaskProposal,
    is_selected: bool,
}

pub struct ProposalsView {
    form: SetupForm,
    job: ProposalJob,
    /// `None` while the job runs.
    outcome: Option<JobOutcome>,
    model_name: String,
    progress_text: Option<String>,
    rows: Vec<ProposalRow>,
    cursor: usize,
}

/// Opens the view and starts its job.
pub fn open_proposals_view(form: &SetupForm, allow_download: bool) -> Vec<Effect> {
    let (job, start_job) = ProposalJob::new(form.plan.clone(), allow_download);
    let view = ProposalsView {
        form: form.clone(),
        job,
        outcome: None,
        model_name: "the model".into(),
        progress_text: None,
        rows: vec![],
        cursor: 0,
    };
    vec![Effect::push_view(view), start_job]
}

/// The name and the value of `proposal`, for display.
fn format_proposal(proposal: &TaskProposal) -> (&str, String) {
    match proposal {
        TaskProposal::Case(case) => ("Each row is a", case.clone()),
        TaskProposal::Classes(classes) => {
            let classes = (classes.iter()).map(|(label, phrase)| format!("{label} ({phrase})"));
            ("Classes", classes.collect::<Vec<_>>().join(", "))
        }
        TaskProposal::Rates(rates) => {
            let rates =
                (rates.iter()).map(|(label, rate)| format!("{label} ~{}", format_percent(*rate)));
            ("How common", rates.collect::<Vec<_>>().join(", "))
        }
        TaskProposal::Feature(name, spec) => {
            let separator = match spec.ordered {
                Some(true) => " < ",
                _ => ", ",
            };
            let mut parts = vec![
                (spec.range).map_or_default(|(low, high)| format!("{low} to {high}")),
                spec.formula
                    .as_ref()
                    .map_or_default(|formula| format!("new feature = {formula}")),
                spec.categories.join(separator),
                spec.description.clone(),
            ];
            parts.retain(|part| !part.is_empty());
            (name, parts.join(" · "))
        }
    }
}

impl ProposalsView {
    fn apply_selected_proposals(&self) -> Vec<Effect> {
        let mut task_file = self.form.get_task_file().clone();
        for row in self.rows.iter().filter(|row| row.is_selected) {
            task_file.apply_proposal(row.proposal.clone());
        }
        if task_file == *self.form.get_task_file() {
            let reason = "nothing is ticked; space ticks a line, and a ticks all";
            return vec![Effect::ShowError(reason.into())];
        }
        if self.form.plan.raw_table.is_none()
            && task_file.classes.is_empty()
            && !task_file.rates.is_empty()
        {
            let reason = "\"How common\" refers to the proposed classes; tick those too";
            return vec![Effect::ShowError(reason.into())];
        }
        self.form.rebuild_with(1, |plan| {
            plan.task_file = task_file;
            Ok(())
        })
    }

    fn format_notes(&self, cx: ViewContext, width: usize) -> Vec<Line<'static>> {
        let theme = cx.theme;
        let (status, style) = match &self.outcome {
            None => {
                let progress = self.progress_text.as_deref().unwrap_or("asking the model");
                let spinner = get_spinner_frame(cx.tick_count);
                (format!("{spinner} {progress}"), theme.muted)
            }
            Some(JobOutcome::Failed(reason)) => (format!("! {reason}"), theme.bad),
            Some(JobOutcome::NeedsDownload(byte_count)) => (
                format!("Download the model? {}", describe_download(*byte_count)),
                theme.warning,
            ),
            Some(JobOutcome::Completed) if self.rows.is_empty() => {
                ("The model has nothing to add.".into(), theme.base)
            }
            Some(JobOutcome::Completed) => (
                "A model can be wrong, above all about units, ranges and rates. Tick what you agree with, then correct it on the form.".into(),
                theme.warning,
            ),
        };
        let mut lines = theme.wrap_text(&status, width, style);
        if let Some(row) = self.rows.get(self.cursor) {
            let (name, value) = format_proposal(&row.proposal);
            lines.extend(theme.wrap_text(&format!("{name}: {value}"), width, theme.base));
        }
        lines
    }

    fn needs_download(&self) -> bool {
        matches!(self.outcome, Some(JobOutcome::NeedsDownload(_)))
    }
}

impl View for ProposalsView {
    fn handle_key(&mut self, key: KeyEvent, _cx: ViewContext) -> Vec<Effect> {
        match key.code {
            KeyCode::Char('y') if self.needs_download() => {
                let mut effects = open_proposals_view(&self.form, true);
                effects.insert(0, Effect::CloseView);
                return effects;
            }
            KeyCode::Enter if !self.rows.is_empty() => return self.apply_selected_proposals(),
            KeyCode::Char(' ') => {
                if let Some(row) = self.rows.get_mut(self.cursor) {
                    row.is_selected = !row.is_selected;
                }
            }
            KeyCode::Char('a') => {
                let is_selected = self.rows.iter().any(|row| !row.is_selected);
                for row in &mut self.rows {
                    row.is_selected = is_selected;
                }
            }
            code => {
                move_cursor(&mut self.cursor, self.rows.len(), code);
            }
        }
        vec![]
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let theme = cx.theme;
        let heights = [Constraint::Fill(1), Constraint::Length(NOTES_HEIGHT)];
        let [list_area, notes_area] = area
            .centered_horizontally(Constraint::Length(120))
            .layout(&Layout::vertical(heights));
        let title = format!("Proposed by {}", self.model_name);
        let inner = canvas.render_pane(list_area, &title, true);
        let width = usize::from(inner.width);
        canvas.render_list(inner, self.rows.len(), self.cursor, true, |index| {
            let row = &self.rows[index];
            let (name, value) = format_proposal(&row.proposal);
            let checkbox = if row.is_selected { "[x]" } else { "[ ]" };
            let label = format!("{checkbox} {} ", theme.fit_to_width(name, NAME_WIDTH));
            let value_width = width.saturating_sub(NAME_WIDTH + checkbox.len() + 2);
            let spans = vec![
                Span::styled(label, theme.base.bold()),
                Span::styled(theme.fit_to_width(&value, value_width), theme.base),
            ];
            (Line::from(spans), ClickTarget::Item(index))
        });
        let inner = canvas.render_pane(notes_area, "Notes", false);
        canvas.render_lines(inner, self.format_notes(cx, width));
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        let mut hints = match self.rows.is_empty() {
            true => Vec::from_iter(self.needs_download().then_some(("y", "download"))),
            false => vec![
                ("↑↓", "move"),
                ("space", "tick"),
                ("a", "tick all"),
                ("enter", "add to the form"),
            ],
        };
        hints.push(("esc", "back"));
        hints
    }

    fn is_full_screen(&self) -> bool {
        true
    }

    fn get_cursor_mut(&mut self) -> Option<&mut usize> {
        Some(&mut self.cursor)
    }

    fn is_playing(&self) -> bool {
        self.outcome.is_none()
    }

    fn handle_tick(&mut self, _cx: ViewContext) {
        for message in self.job.receiver.try_iter() {
            match message {
                ProposalMessage::ModelName(name) => self.model_name = name,
                ProposalMessage::Progress(text) => self.progress_text = Some(text),
                ProposalMessage::Proposal(proposal) => {
                    self.rows.push(ProposalRow {
                        proposal,
                        is_selected: false,
                    });
                }
                ProposalMessage::Finished(outcome) => self.outcome = Some(outcome),
            }
        }
    }
}
