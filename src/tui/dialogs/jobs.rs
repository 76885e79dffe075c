//! Dialogs for a pending confirmation, a proposal and an unavailable data file.

use ratatui::text::Line;

use crate::{
    controller::{Command, Controller, DataStatus, PendingConfirmation, Proposal},
    metrics::Metrics,
    session::history::diff_states,
    tree::TreeState,
    tui::{
        Effect, EffectsResult, Theme, View, ViewContext,
        widgets::{FilePicker, Menu, MenuItem, Pager},
    },
    util::text::format_byte_count,
};

/// `byte_count` is 0 if the size is unknown.
pub fn describe_download(byte_count: u64) -> String {
    let size = match byte_count {
        0 => "Its size is not known in advance".into(),
        _ => format!("It is a download of {}", format_byte_count(byte_count)),
    };
    format!(
        "{size}, needed once; if it is interrupted, it carries on where it stopped.\n\nThe model runs on this computer. None of your data leaves it."
    )
}

/// Confirmation takes `y` rather than Enter, so that a stray Enter cannot give consent.
pub fn build_confirmation_dialog(
    confirmation: &PendingConfirmation,
    controller: &Controller,
) -> Option<Box<dyn View>> {
    let model_name = controller.get_model()?.get_name();
    let ticket = controller.get_confirmation_ticket()?;
    let (title, text, confirm_label) = match confirmation {
        PendingConfirmation::Paused => return None,
        PendingConfirmation::Download { bytes } => {
            let text = format!(
                "Growing a tree needs a language model, {model_name}. {}",
                describe_download(*bytes)
            );
            ("Download the model?", text, "download")
        }
        PendingConfirmation::DownloadEncoder { bytes } => {
            let text = format!(
                "Reading the texts needs a sentence encoder, {}. {}",
                controller.get_model()?.get_encoder()?.get_name(),
                describe_download(*bytes)
            );
            ("Download the encoder?", text, "download")
        }
        PendingConfirmation::SendRows { host, sample } => {
            let text = format!(
                "This would send rows of your data to {host}. The first request is below, and the others are like it.\n\n{sample}"
            );
            ("Send rows to another machine?", text, "send rows")
        }
        PendingConfirmation::ExtendBudget => {
            let call_count = controller.get_session().get_journal().usage.requests;
            let text = format!(
                "The budget of calls to {model_name} is spent; this session has made {call_count}. All work so far is saved. Allow as many again?"
            );
            ("Budget reached", text, "allow more")
        }
    };
    let pager = Pager::from_text(title, text).with_key_handler(("y", confirm_label), move |_| {
        vec![
            Effect::CloseView,
            Effect::RunCommand(Command::Confirm(ticket)),
        ]
    });
    Some(Box::new(pager.with_key_handler(("n", "not now"), |_| {
        vec![Effect::CloseView]
    })))
}

/// The metrics and the per-node differences between `before` and `after`.
pub fn format_state_diff(
    theme: &Theme,
    before: &TreeState,
    after: &TreeState,
    width: usize,
) -> Vec<Line<'static>> {
    let mut lines = vec![];
    if let [Ok(old), Ok(new)] = [before, after].map(Metrics::from_recorded_counts) {
        let auc = old
            .auc
            .zip(new.auc)
            .map(|(old, new)| format!("AUC {:.3} → {:.3}, ", old.value, new.value));
        let scores = format!(
            "On the working rows: {}Brier {:.3} → {:.3} (lower is better).",
            auc.unwrap_or_default(),
            old.brier,
            new.brier
        );
        lines.extend(theme.wrap_text(&scores, width, theme.base.bold()));
        lines.push(Line::default());
    }
    let changes = diff_states(before, after);
    if changes.is_empty() {
        lines.push("No test, probability or decision differs.".into());
    }
    for (id, change) in changes.into_iter().take(500) {
        let state = if after.get_node(id).is_some() {
            after
        } else {
            before
        };
        let heading = format!("Node {id}: {}", state.format_node_label(id));
        lines.extend(theme.wrap_text(&heading, width, theme.accent));
        lines.extend(theme.wrap_text(&format!("  {change}"), width, theme.base));
    }
    lines
}

pub fn build_proposal_dialog(proposal: &Proposal) -> Pager {
    let (resulting_state, ticket) = (proposal.resulting_state.clone(), proposal.ticket);
    let title = format!("Before and after: {}", proposal.title);
    let notes: Vec<String> = proposal
        .notes
        .iter()
        .map(|note| format!("Note: {note}."))
        .collect();
    let render_body = move |cx: ViewContext, width| {
        let notes = notes
            .iter()
            .flat_map(|note| cx.theme.wrap_text(note, width, cx.theme.warning));
        notes
            .chain(format_state_diff(
                cx.theme,
                cx.get_state(),
                &resulting_state,
                width,
            ))
            .collect()
    };
    Pager::new(title, 90, render_body)
        .with_key_handler(("enter", "accept"), move |_| {
            vec![
                Effect::RunCommand(Command::Confirm(ticket)),
                Effect::CloseView,
            ]
        })
        .with_key_handler(("esc", "reject"), move |_| {
            vec![
                Effect::CloseView,
                Effect::RunCommand(Command::RejectProposal(ticket)),
            ]
        })
}

pub fn open_data_file_menu(cx: ViewContext) -> EffectsResult {
    let build_picker_item = |name: &'static str, detail, command: fn(_) -> Command| {
        MenuItem::new(name, detail, move |_| {
            vec![Effect::push_view(FilePicker::new(name, move |path, _| {
                vec![Effect::RunCommand(command(path)), Effect::CloseView]
            }))]
        })
    };
    let relocate_item = build_picker_item(
        "Find the same file",
        "it has moved or been renamed",
        Command::RelocateDataFile,
    );
    let replace_item = build_picker_item(
        "Use another file",
        "held-out cases and typed labels follow their rows",
        Command::ReplaceDataFile,
    );
    let menu = match cx.get_controller().get_data_status() {
        DataStatus::Unavailable { .. } => Menu::new(
            "The data file has moved or changed",
            [relocate_item, replace_item],
        ),
        _ => Menu::new("Data file", [replace_item]),
    };
    Ok(vec![Effect::push_view(menu)])
}
