//! Starts and cancels jobs, and collects their messages.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use tokio::runtime::{Builder, Runtime};

use super::{JobKind, JobMessage, JobOutcome, JobProgress};
use crate::{
    controller::{ControllerError, Waker},
    learn::{JobContext, Learner},
    llm::LlmClient,
    tree::{NodeId, TreeState},
    util::job_handle::JobHandle,
};

pub trait JobWork:
    FnOnce(&Learner, &TreeState, &JobContext) -> Result<JobOutcome, ControllerError> + Send + 'static
{
}

impl<F> JobWork for F where
    F: FnOnce(&Learner, &TreeState, &JobContext) -> Result<JobOutcome, ControllerError>
        + Send
        + 'static
{
}

pub struct JobInputs {
    pub learner: Arc<Learner>,
    pub state: TreeState,
    pub model: Option<Arc<LlmClient>>,
    pub handle: JobHandle,
}

pub struct RunningJob {
    pub node: NodeId,
    pub kind: JobKind,
    pub progress: Option<JobProgress>,
    handle: JobHandle,
}

/// A message, with the ticket and the node of the job that sent it.
type AddressedMessage = (u64, NodeId, JobMessage);

pub struct JobScheduler {
    /// Running jobs by ticket. A message with any other ticket comes from a cancelled job.
    pub running: BTreeMap<u64, RunningJob>,
    sender: mpsc::Sender<AddressedMessage>,
    receiver: mpsc::Receiver<AddressedMessage>,
    /// A message that was received while waiting, and is not yet processed.
    peeked_message: Option<AddressedMessage>,
    last_ticket: u64,
    waker: Waker,
    /// One thread for each core, for growth jobs without a model, which are short and numerous.
    growth_pool: Option<Runtime>,
}

fn build_growth_pool() -> Runtime {
    Builder::new_current_thread()
        .max_blocking_threads(thread::available_parallelism().map_or(1, usize::from))
        .build()
        .expect("a runtime without drivers acquires no resource")
}

impl JobScheduler {
    pub fn new(waker: Waker) -> JobScheduler {
        let (sender, receiver) = mpsc::channel();
        JobScheduler {
            running: BTreeMap::new(),
            sender,
            receiver,
            peeked_message: None,
            last_ticket: 0,
            waker,
            growth_pool: None,
        }
    }

    pub fn iter_kinds(&self) -> impl Iterator<Item = &JobKind> {
        self.running.values().map(|job| &job.kind)
    }

    /// Whether a growth or user-command job is running on exactly `node`.
    pub fn is_working_on(&self, node: NodeId) -> bool {
        self.running.values().any(|job| {
            job.node == node && matches!(job.kind, JobKind::Grow | JobKind::UserCommand(_))
        })
    }

    pub fn spawn_job(
        &mut self,
        node: NodeId,
        kind: JobKind,
        inputs: JobInputs,
        work: impl JobWork,
    ) {
        self.last_ticket += 1;
        let (ticket, sender, waker) = (self.last_ticket, self.sender.clone(), self.waker.clone());
        let send = move |message| {
            // Sending fails once the scheduler has been dropped.
            if sender.send((ticket, node, message)).is_ok() {
                waker();
            }
        };
        let (send_notification, send_event) = (send.clone(), send.clone());
        let handle = inputs.handle.with_listener(move |notification| {
            send_notification(JobMessage::Notification(notification))
        });
        let uses_pool = matches!(kind, JobKind::Grow) && inputs.model.is_none();
        let job = JobContext {
            client: inputs.model,
            handle: handle.clone(),
            on_event: Box::new(move |event| send_event(JobMessage::Event(event))),
        };
        self.running.insert(
            ticket,
            RunningJob {
                node,
                kind,
                progress: None,
                handle,
            },
        );
        let run_job = move || {
            let result = catch_unwind(AssertUnwindSafe(|| {
                work(&inputs.learner, &inputs.state, &job)
            }));
            send(JobMessage::Done(result.unwrap_or_else(|_| {
                ControllerError::reject(
                    "a job crashed, which is a fault in Espalier. The session is safe",
                )
            })));
        };
        match uses_pool {
            true => drop(
                self.growth_pool
                    .get_or_insert_with(build_growth_pool)
                    .spawn_blocking(run_job),
            ),
            false => drop(thread::spawn(run_job)),
        }
    }

    /// Returns whether a user command was among the cancelled jobs.
    pub fn cancel_jobs(&mut self, predicate: impl Fn(&RunningJob) -> bool) -> bool {
        let mut has_user_command = false;
        for (_, job) in self.running.extract_if(.., |_, job| predicate(job)) {
            job.handle.cancel();
            has_user_command |= matches!(job.kind, JobKind::UserCommand(_));
        }
        has_user_command
    }

    pub fn wait_for_message(&mut self, timeout: Duration) {
        if self.peeked_message.is_none() {
            self.peeked_message = self.receiver.recv_timeout(timeout).ok();
        }
    }

    pub fn take_messages(&mut self) -> Vec<AddressedMessage> {
        self.peeked_message
            .take()
            .into_iter()
            .chain(self.receiver.try_iter())
            .collect()
    }
}

impl Drop for JobScheduler {
    fn drop(&mut self) {
        self.cancel_jobs(|_| true);
        // Dropping a runtime would wait for its jobs.
        if let Some(pool) = self.growth_pool.take() {
            pool.shutdown_background();
        }
    }
}
