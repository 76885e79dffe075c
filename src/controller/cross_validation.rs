//! Keeps the cross-validated score current in the background, once it has been requested.

use super::{
    DataStatus,
    context::SessionContext,
    jobs::{CrossValidationResult, JobKind, JobOutcome},
};
use crate::{learn, metrics::CrossValidation, tree::NodeId};

#[derive(Clone, Copy)]
pub enum CrossValidationStatus<'a> {
    NotRequested,
    /// It is running, or waits for the data or for growth.
    Pending,
    /// With the reason.
    Unavailable(&'a str),
    Ready(&'a CrossValidation),
}

#[derive(Default)]
pub(super) struct CrossValidator {
    is_requested: bool,
    /// `None` for the default.
    fold_count: Option<usize>,
    /// The number of transactions in the journal when the current job started.
    transaction_count: Option<usize>,
    pub result: Option<CrossValidationResult>,
}

impl CrossValidator {
    /// `None` keeps the last fold count.
    pub fn request_score(&mut self, fold_count: Option<usize>) {
        self.is_requested = true;
        if fold_count.is_some() {
            self.fold_count = fold_count;
            self.invalidate_result();
        }
    }

    pub fn invalidate_result(&mut self) {
        (self.transaction_count, self.result) = (None, None);
    }

    pub fn get_status<'a>(&'a self, context: &'a SessionContext) -> CrossValidationStatus<'a> {
        match (&self.result, &context.data.status) {
            _ if !self.is_requested => CrossValidationStatus::NotRequested,
            (_, DataStatus::Unavailable { cause }) | (Some(Err(cause)), _) => {
                CrossValidationStatus::Unavailable(cause)
            }
            (Some(Ok((summary, _))), _) => CrossValidationStatus::Ready(summary),
            (None, _) => CrossValidationStatus::Pending,
        }
    }

    pub fn schedule_job(&mut self, context: &mut SessionContext) {
        let transaction_count = context.session.get_journal().transactions.len();
        if !self.is_requested || self.transaction_count == Some(transaction_count) {
            return;
        }
        self.invalidate_result();
        (context.jobs).cancel_jobs(|job| matches!(job.kind, JobKind::CrossValidation));
        let is_growing = context.get_state().is_growing()
            && context.session.is_writable()
            && context.confirmations.get_pending().is_none();
        if is_growing || context.data.status != DataStatus::Ready {
            return;
        }
        self.transaction_count = Some(transaction_count);
        let fold_count = self.fold_count;
        context.spawn_job(
            NodeId::ROOT,
            JobKind::CrossValidation,
            move |learner, state, job| {
                let fits = learn::get_or_fit_folds(learner, state, fold_count, &job.handle);
                let result = fits
                    .and_then(|fits| Ok((learn::summarise_folds(learner, state, &fits)?, fits)));
                let result = result.map_err(|error| error.to_string());
                Ok(JobOutcome::CrossValidated(Box::new(result)))
            },
        );
    }
}
