//! The editor of a `similar` test: its two lists of phrases and its margin, with a live preview.

use std::sync::mpsc;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::preview::{SplitPreview, build_manual_split, parse_phrases};
use crate::{
    controller::TreeEdit,
    learn::{self, SimilarPreview},
    questions::require_encoder,
    tree::{NodeId, PhraseContrast, Predicate, Side, SplitTest},
    tui::{
        Canvas, Effect, EffectsResult, KeyHint, View, ViewContext,
        canvas::{clamp_dialog_width, slice_row, slice_rows},
        dialogs::describe_download,
        widgets::{Pager, TextField},
    },
    util::job_handle::{JobHandle, JobNotification},
};

const MARGIN_STEP: f64 = 0.005;
const FIELD_HEIGHT: usize = 2;
const NEAREST_TEXT_COUNT: usize = 3;
/// The yes side is shown first.
const SIDES: [Side; 2] = [Side::Yes, Side::No];

/// A test to evaluate, and whether to fit its margin.
type PreviewRequest = (SplitTest, bool);

enum WorkerMessage {
    Progress(String),
    /// The number of requests that this result settles.
    Done(usize, Box<Result<SimilarPreview, String>>),
}

struct SimilarEditor {
    node: NodeId,
    /// The test of the last request.
    test: SplitTest,
    /// Indexed by side.
    fields: [TextField; 2],
    focused_side: Side,
    /// Whether a change of phrases refits the margin, which it does until the expert moves it.
    fits_margin: bool,
    preview: Option<SimilarPreview>,
    /// The progress of the pending request, or why there is no current preview.
    status: Option<String>,
    pending_count: usize,
    request_sender: mpsc::Sender<PreviewRequest>,
    message_receiver: mpsc::Receiver<WorkerMessage>,
    handle: JobHandle,
}

/// Opens the editor on `test` if it is a `similar` test, and otherwise on a new test of its feature.
pub fn open_similar_editor(test: &SplitTest, cx: ViewContext) -> EffectsResult {
    let model = cx.get_controller().get_model();
    let encoder = match test.get_contrast() {
        Some(contrast) => {
            require_encoder(model, cx.selected_node, contrast).map_err(|error| error.to_string())?
        }
        None => model
            .and_then(|model| model.get_encoder())
            .ok_or("a test of meaning needs a model and an encoder; M chooses them")?,
    };
    let contrast = test.get_contrast().cloned().unwrap_or(PhraseContrast {
        encoder: encoder.get_name().into(),
        ..PhraseContrast::default()
    });
    let test = SplitTest {
        predicate: Predicate::Similar(contrast),
        ..test.clone()
    };
    let Some(byte_count) = encoder.get_pending_download_bytes() else {
        return start_editor(test, cx);
    };
    let text = format!(
        "This test needs a sentence encoder, {}. {}",
        encoder.get_name(),
        describe_download(byte_count)
    );
    let pager = Pager::from_text("Download the encoder?", text).with_key_handler(
        ("y", "download"),
        move |cx| {
            let effects = start_editor(test.clone(), cx)
                .unwrap_or_else(|reason| vec![Effect::ShowError(reason)]);
            [Effect::CloseView].into_iter().chain(effects).collect()
        },
    );
    Ok(vec![Effect::push_view(pager)])
}

fn start_editor(test: SplitTest, cx: ViewContext) -> EffectsResult {
    let (controller, node) = (cx.get_controller(), cx.selected_node);
    let learner = controller
        .share_learner()
        .map_err(|error| error.to_string())?;
    let encoder = controller
        .get_model()
        .and_then(|model| model.get_encoder().cloned());
    let (encoder, contrast) = encoder
        .zip(test.get_contrast())
        .ok_or("there is no encoder")?;
    let (request_sender, requests) = mpsc::channel::<PreviewRequest>();
    let (message_sender, message_receiver) = mpsc::channel();
    let progress_sender = message_sender.clone();
    let handle = JobHandle::new(move |notification| {
        if let JobNotification::Progress {
            label,
            completed,
            total,
        } = notification
        {
            let text = format!("{label}, {}%", 100 * completed / total.max(1));
            drop(progress_sender.send(WorkerMessage::Progress(text)));
        }
    });
    let (state, worker_handle) = (cx.get_state().clone(), handle.clone());
    // The worker ends when the editor is dropped, which closes the channel.
    let run_worker = move |_| {
        while let Ok(first_request) = requests.recv() {
            let queued_requests: Vec<_> = requests.try_iter().collect();
            let request_count = 1 + queued_requests.len();
            let (test, fits_margin) = queued_requests
                .into_iter()
                .next_back()
                .unwrap_or(first_request);
            let result = learn::preview_similar_test(
                &learner,
                (&state, node),
                test,
                fits_margin,
                &encoder,
                &worker_handle,
            );
            let result = result.map_err(|error| error.to_string());
            drop(message_sender.send(WorkerMessage::Done(request_count, Box::new(result))));
        }
    };
    let mut editor = SimilarEditor {
        node,
        fields: Side::BOTH.map(|side| TextField::new(&contrast.get_phrases(side).join(" | "))),
        test,
        focused_side: Side::Yes,
        fits_margin: true,
        preview: None,
        status: None,
        pending_count: 0,
        request_sender,
        message_receiver,
        handle,
    };
    editor.request_preview(false);
    Ok(vec![
        Effect::SpawnModelJob(Box::new(run_worker)),
        Effect::push_view(editor),
    ])
}

impl SimilarEditor {
    fn has_phrases(&self) -> bool {
        self.test
            .get_contrast()
            .is_some_and(|contrast| !contrast.yes.is_empty() && !contrast.no.is_empty())
    }

    fn request_preview(&mut self, fits_margin: bool) {
        if self.has_phrases() {
            self.pending_count += 1;
            drop(self.request_sender.send((self.test.clone(), fits_margin)));
        }
    }

    fn edit_field(&mut self, edit: impl FnOnce(&mut TextField)) {
        let field = &mut self.fields[self.focused_side as usize];
        edit(field);
        let phrases = parse_phrases(&field.get_text());
        if let Predicate::Similar(contrast) = &mut self.test.predicate
            && contrast.get_phrases(self.focused_side) != phrases
        {
            *[&mut contrast.no, &mut contrast.yes][self.focused_side as usize] = phrases;
            self.request_preview(self.fits_margin);
        }
    }

    fn move_margin(&mut self, offset: f64) {
        if let Predicate::Similar(contrast) = &mut self.test.predicate {
            contrast.margin = learn::round_margin(contrast.margin + offset);
        }
        self.fits_margin = false;
        self.request_preview(false);
    }

    fn handle_message(&mut self, message: WorkerMessage) {
        match message {
            WorkerMessage::Progress(text) => self.status = Some(text),
            WorkerMessage::Done(request_count, result) => {
                self.pending_count -= request_count;
                self.status = result.as_ref().as_ref().err().cloned();
                self.preview = result.ok();
                if let Some(preview) = self
                    .preview
                    .as_ref()
                    .filter(|_| self.pending_count == 0 && self.has_phrases())
                {
                    self.test = preview.scored.candidate.split.test.clone();
                }
            }
        }
    }

    fn apply_test(&self, cx: ViewContext) -> EffectsResult {
        if !self.has_phrases() {
            return Err("type at least one phrase on each side".into());
        }
        let preview = self.preview.as_ref().filter(|_| self.pending_count == 0);
        let preview = preview.ok_or(
            self.status
                .as_deref()
                .unwrap_or("the counts are being updated; press enter again"),
        )?;
        let split = build_manual_split(self.test.clone(), cx);
        Ok(vec![
            Effect::apply_edit(TreeEdit::ScoredSplit(
                self.node,
                split,
                Box::new(preview.scored.scores.clone()),
            )),
            Effect::CloseView,
            Effect::SelectNode(self.node),
        ])
    }

    /// The texts on `side` that are closest to its phrases.
    fn format_nearest_texts(
        &self,
        side: Side,
        cx: ViewContext,
        width: usize,
    ) -> Vec<Line<'static>> {
        let Some(preview) = self.preview.as_ref().filter(|_| self.has_phrases()) else {
            return vec![];
        };
        let test = &preview.scored.candidate.split.test;
        let margin = test.get_contrast().map_or(0.0, |contrast| contrast.margin);
        let (no_rows, yes_rows) = preview.ranked_rows.split_at(
            preview
                .ranked_rows
                .partition_point(|(_, score)| *score <= margin),
        );
        let rows: Vec<_> = match side {
            Side::No => no_rows.iter().take(NEAREST_TEXT_COUNT).collect(),
            Side::Yes => yes_rows.iter().rev().take(NEAREST_TEXT_COUNT).collect(),
        };
        rows.into_iter()
            .filter_map(|(row, _)| cx.get_controller().format_cell(*row, Some(&test.feature)))
            .map(|text| {
                text.split_whitespace()
                    .take(width)
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .map(|text| {
                Line::styled(
                    cx.theme.fit_to_width(&format!("  · {text}"), width),
                    cx.theme.muted,
                )
            })
            .collect()
    }
}

impl Drop for SimilarEditor {
    fn drop(&mut self) {
        self.handle.cancel();
    }
}

impl View for SimilarEditor {
    fn handle_key(&mut self, key: KeyEvent, cx: ViewContext) -> Vec<Effect> {
        self.handle_tick(cx);
        match key.code {
            KeyCode::Enter => {
                return self
                    .apply_test(cx)
                    .unwrap_or_else(|reason| vec![Effect::ShowError(reason)]);
            }
            KeyCode::Tab | KeyCode::BackTab => self.focused_side = self.focused_side.opposite(),
            KeyCode::Up => self.move_margin(MARGIN_STEP),
            KeyCode::Down => self.move_margin(-MARGIN_STEP),
            _ => self.edit_field(|field| field.handle_key(key)),
        }
        vec![]
    }

    fn handle_paste(&mut self, text: &str) {
        self.edit_field(|field| field.handle_paste(text));
    }

    fn is_playing(&self) -> bool {
        self.pending_count > 0
    }

    fn handle_tick(&mut self, _cx: ViewContext) {
        while let Ok(message) = self.message_receiver.try_recv() {
            self.handle_message(message);
        }
    }

    fn render(&self, canvas: &mut Canvas, area: Rect, cx: ViewContext) {
        let (theme, width) = (cx.theme, clamp_dialog_width(area, 100));
        let summary = match (&self.status, &self.preview) {
            _ if !self.has_phrases() => theme.wrap_text(
                "Type phrases on each side, with | between them.",
                width,
                theme.muted,
            ),
            (Some(status), _) => theme.wrap_text(status, width, theme.warning),
            (None, Some(preview)) => {
                let candidate = preview.scored.candidate.clone();
                SplitPreview {
                    node: self.node,
                    candidate,
                }
                .format_summary(cx, width)
            }
            (None, None) => vec![Line::styled("reading the texts", theme.muted)],
        };
        let side_height = 1 + FIELD_HEIGHT + NEAREST_TEXT_COUNT;
        let title = format!("Meaning of {}", self.test.feature);
        let mut area = canvas.render_dialog(area, &title, width, 2 * side_height + 7);
        for side in SIDES {
            let heading = ["No if it is closer to", "Yes if it is closer to"][side as usize];
            let field_area = slice_rows(area, 1, FIELD_HEIGHT);
            let field = &self.fields[side as usize];
            if side == self.focused_side {
                canvas.render_line(
                    slice_row(area, 0),
                    Span::styled(format!("▸ {heading}"), theme.accent),
                );
                field.render(canvas, field_area);
            } else {
                canvas.render_line(
                    slice_row(area, 0),
                    Span::styled(format!("  {heading}"), theme.base.bold()),
                );
                canvas.render_paragraph(field_area, &field.get_text(), theme.base);
            }
            let texts = self.format_nearest_texts(side, cx, width);
            canvas.render_lines(
                slice_rows(area, 1 + FIELD_HEIGHT, NEAREST_TEXT_COUNT),
                texts,
            );
            area = slice_rows(area, side_height, usize::MAX);
        }
        let margin = self
            .test
            .get_contrast()
            .map_or(0.0, |contrast| contrast.margin);
        let margin_line = format!("Margin {margin}. A greater margin sends fewer texts to yes.");
        canvas.render_line(slice_row(area, 0), Span::raw(margin_line));
        canvas.render_lines(slice_rows(area, 1, usize::MAX), summary);
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            ("tab", "other side"),
            ("|", "next phrase"),
            ("↑↓", "margin"),
            ("enter", "apply"),
            ("esc", "cancel"),
        ]
    }
}
