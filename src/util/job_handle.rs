//! The handle for pausing, cancelling and observing a job.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::{sync::lock_ignoring_poison, text::truncate_with_ellipsis};

/// The error of a job that was cancelled through its [`JobHandle`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stopped")]
pub struct Cancelled;

/// A job's notification to its listener, for display or for the session journal.
#[derive(Debug)]
pub enum JobNotification {
    /// A value for the listener to store, such as the record of a model call. Its type belongs to
    /// a higher layer, so the listener downcasts it.
    Record(Box<dyn Any + Send>),
    Progress {
        label: ProgressKind,
        completed: u64,
        total: u64,
    },
    /// The reason that the job is blocked.
    Waiting(String),
}

/// The operation that a [`JobNotification::Progress`] counts.
#[derive(Clone, Debug, PartialEq)]
pub enum ProgressKind {
    /// Counts probes.
    Scoring,
    /// Counts the rows that have been asked this question.
    Answering(String),
    /// Counts texts.
    Embedding,
    /// Counts bytes.
    Downloading,
    /// Counts tensors.
    Quantising,
    /// Counts the features of a task that have been requested from a model.
    Proposing,
    /// Counts trees.
    Boosting,
}

impl std::fmt::Display for ProgressKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            ProgressKind::Scoring => f.write_str("asking the model"),
            ProgressKind::Answering(question) => {
                write!(f, "asking \"{}\"", truncate_with_ellipsis(question, 48))
            }
            ProgressKind::Embedding => f.write_str("embedding texts"),
            ProgressKind::Downloading => f.write_str("downloading the model"),
            ProgressKind::Quantising => f.write_str("preparing the model"),
            ProgressKind::Proposing => f.write_str("proposing features"),
            ProgressKind::Boosting => f.write_str("boosting"),
        }
    }
}

/// Clones share the same state.
#[derive(Clone)]
pub struct JobHandle {
    /// The ancestors' cancellation flags, followed by this handle's.
    cancel_flags: Vec<Arc<AtomicBool>>,
    /// The condvar is also notified on cancellation, to wake paused and sleeping threads.
    paused: Arc<(Mutex<bool>, Condvar)>,
    listener: Arc<dyn Fn(JobNotification) + Send + Sync>,
}

impl Default for JobHandle {
    fn default() -> JobHandle {
        JobHandle::new(|_| {})
    }
}

impl JobHandle {
    /// `listener` runs on the thread that sends the notification.
    pub fn new(listener: impl Fn(JobNotification) + Send + Sync + 'static) -> JobHandle {
        JobHandle {
            cancel_flags: vec![Arc::default()],
            paused: Arc::default(),
            listener: Arc::new(listener),
        }
    }

    /// Creates a handle that is paused and cancelled with this one, and can also be cancelled
    /// independently. It inherits the listener.
    pub fn create_child(&self) -> JobHandle {
        let mut child = self.clone();
        child.cancel_flags.push(Arc::default());
        child
    }

    pub fn with_listener(
        self,
        listener: impl Fn(JobNotification) + Send + Sync + 'static,
    ) -> JobHandle {
        JobHandle {
            listener: Arc::new(listener),
            ..self
        }
    }

    pub fn cancel(&self) {
        let _guard = lock_ignoring_poison(&self.paused.0);
        self.cancel_flags[self.cancel_flags.len() - 1].store(true, SeqCst);
        self.paused.1.notify_all();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel_flags.iter().any(|flag| flag.load(SeqCst))
    }

    pub fn pause(&self) {
        *lock_ignoring_poison(&self.paused.0) = true;
    }

    pub fn resume(&self) {
        *lock_ignoring_poison(&self.paused.0) = false;
        self.paused.1.notify_all();
    }

    /// Blocks while paused. Returns [`Cancelled`] after cancellation.
    pub fn checkpoint(&self) -> Result<(), Cancelled> {
        let (paused, condvar) = &*self.paused;
        drop(condvar.wait_while(lock_ignoring_poison(paused), |paused| {
            *paused && !self.is_cancelled()
        }));
        if self.is_cancelled() {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }

    /// Sleeps for `delay`, or until cancelled.
    pub fn sleep(&self, delay: Duration) -> Result<(), Cancelled> {
        let (paused, condvar) = &*self.paused;
        drop(
            condvar.wait_timeout_while(lock_ignoring_poison(paused), delay, |_| {
                !self.is_cancelled()
            }),
        );
        self.checkpoint()
    }

    pub fn notify(&self, notification: JobNotification) {
        (self.listener)(notification);
    }

    pub fn report_progress(&self, label: ProgressKind, completed: u64, total: u64) {
        self.notify(JobNotification::Progress {
            label,
            completed,
            total,
        });
    }
}

impl std::fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("JobHandle")
            .field("cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancellation_propagates_to_children_only() {
        let parent = JobHandle::default();
        let (first, second) = (parent.create_child(), parent.create_child());
        first.cancel();
        assert!(first.is_cancelled() && !second.is_cancelled() && !parent.is_cancelled());
        parent.cancel();
        assert!(second.is_cancelled());
    }

    #[test]
    fn cancellation_wakes_paused_child() {
        let parent = JobHandle::default();
        let child = parent.create_child();
        parent.pause();
        let thread = std::thread::spawn(move || child.checkpoint());
        parent.cancel();
        assert!(thread.join().unwrap() == Err(Cancelled));
    }
}
