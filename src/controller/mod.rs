//! The commands, and the jobs that they start.
//!
//! Both front ends mutate the session only through [`Controller::run_command`] and
//! [`Controller::process_job_events`].

mod activity_log;
mod answers;
mod approval;
mod calibrate;
mod command;
mod confirmations;
mod constant_decision;
mod context;
mod cross_validation;
mod data_sources;
mod data_state;
mod dispatch;
mod edit;
mod error;
mod evaluate;
mod evidence;
pub mod examples;
mod explanations;
mod export;
mod facade;
mod growth;
mod input_files;
mod job_events;
mod jobs;
mod labels;
mod open;
mod overrides;
mod proposal;
mod question_pass;
pub mod recent;
mod refine;
mod request;
mod review;
mod rules;
mod settings;
mod steer;
mod suggest;
mod task_directions;
mod ticket;

pub use calibrate::PAPER_LEARNING_RATE;
pub use command::{Command, RefinementRequest, ReviewCommand, RuleCommand, TreeEdit};
pub use confirmations::PendingConfirmation;
pub use cross_validation::CrossValidationStatus;
pub use data_state::DataStatus;
pub use error::ControllerError;
pub use evaluate::{EvaluationRows, find_current_holdout_evaluation};
pub use evidence::compute_evidence;
pub use export::build_document;
pub use facade::Controller;
pub use input_files::{FileKind, read_document, read_text_file};
pub use jobs::JobProgress;
pub use open::{OpenedSession, SessionPlan};
pub use overrides::OptionOverrides;
pub use proposal::Proposal;
pub use request::SessionRequest;
pub use settings::{UserSettings, Waker, get_login_name};
pub use ticket::ConfirmationTicket;
