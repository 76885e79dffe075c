//! Runs a controller's jobs to completion, with progress on stderr.

use std::{path::Path, time::Duration};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::print::print_stderr;
use crate::{
    controller::{Command, Controller, PendingConfirmation, UserSettings},
    llm,
    session::Session,
    util::{
        job_handle::{JobHandle, JobNotification},
        text::{format_byte_count, sanitize_text},
    },
};

/// Opens a session for editing and loads its data. Unfinished growth is paused.
pub fn open_controller(session_path: &Path, user_settings: UserSettings) -> Result<Controller> {
    let mut controller = Controller::new(Session::open(session_path)?.into(), user_settings)?;
    if controller.get_state().is_growing() {
        controller.run_command(Command::SetPaused(true))?;
    }
    wait_for_jobs(&mut controller)?;
    Ok(controller)
}

/// Opens a session that may be open elsewhere, and loads its data.
pub fn open_read_only_controller(
    session_path: &Path,
    user_settings: UserSettings,
) -> Result<Controller> {
    let session = Session::open_read_only(session_path)?;
    let mut controller = Controller::new(session.into(), user_settings)?;
    run_to_completion(&mut controller, Command::SetPaused(true))?;
    Ok(controller)
}

/// Runs `command` and waits for every job that it starts.
pub fn run_to_completion(controller: &mut Controller, command: Command) -> Result<()> {
    controller.run_command(command)?;
    wait_for_jobs(controller)
}

/// Has the model explain the splits, and prints each sentence as it is saved.
pub fn write_explanations(controller: &mut Controller) -> Result<()> {
    controller.request_explanations();
    if controller.get_explaining_node().is_some() {
        print_stderr("the tree is saved; the model now writes its reasons, and Ctrl-C skips them");
    }
    wait_for_jobs(controller)
}

fn create_progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {bar:24} {wide_msg}")?;
    Ok(ProgressBar::no_length()
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear))
}

/// A job handle that shows a progress bar, for LLM calls made without a controller.
pub fn create_progress_handle() -> Result<JobHandle> {
    let bar = create_progress_bar()?;
    Ok(JobHandle::new(move |notification| match notification {
        JobNotification::Progress {
            label: description,
            completed,
            total,
        } => {
            bar.set_length(total);
            bar.set_position(completed);
            bar.set_message(sanitize_text(&description.to_string()));
        }
        JobNotification::Waiting(message) => bar.suspend(|| print_stderr(&message)),
        JobNotification::Record(_) => {}
    }))
}

/// `byte_count` is 0 if the size is unknown.
pub fn print_download_notice(subject: &str, byte_count: u64) {
    let size = match byte_count {
        0 => String::new(),
        _ => format!(" ({})", format_byte_count(byte_count)),
    };
    print_stderr(&format!("downloading the {subject}{size}, once"));
}

/// A failed node does not stop the other jobs. The first error is returned when they have finished.
fn wait_for_jobs(controller: &mut Controller) -> Result<()> {
    let bar = create_progress_bar()?;
    let mut first_error = None;
    loop {
        controller
            .drain_activity_log()
            .for_each(|line| bar.suspend(|| print_stderr(&line)));
        match controller
            .get_pending_confirmation()
            .cloned()
            .zip(controller.get_confirmation_ticket())
        {
            // On the command line, selecting a model (or using the default) implies consent to
            // download it.
            Some((PendingConfirmation::Download { bytes }, ticket)) => {
                print_download_notice("model", bytes);
                controller.run_command(Command::Confirm(ticket))?;
            }
            Some((PendingConfirmation::DownloadEncoder { bytes }, ticket)) => {
                print_download_notice("encoder", bytes);
                controller.run_command(Command::Confirm(ticket))?;
            }
            Some((PendingConfirmation::SendRows { host, sample }, _)) => {
                print_stderr(&format!("The first request would be:\n{sample}\n"));
                bail!(llm::LlmError::RowsNotAllowed { host, sample });
            }
            Some((PendingConfirmation::ExtendBudget, _)) => bail!(
                "the budget of model calls is spent. The work so far is saved in {}; run the command again to resume, optionally with a higher --max-calls",
                controller.get_session().get_path().display()
            ),
            _ if !controller.is_running() && controller.get_explaining_node().is_none() => {
                return first_error.map_or(Ok(()), Err);
            }
            _ => {}
        }
        controller.wait_for_job_event(Duration::from_millis(100));
        first_error = first_error.or(controller.process_job_events().err().map(Into::into));
        let progress = controller.get_progress();
        bar.set_length(progress.map_or(1, |progress| progress.total));
        bar.set_position(progress.map_or(0, |progress| progress.completed));
        bar.set_message(progress.map_or(String::new(), |p| {
            format!(
                "{} {}",
                sanitize_text(&p.description.to_string()),
                p.format_count()
            )
        }));
    }
}
