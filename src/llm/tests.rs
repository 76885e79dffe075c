//! Test helpers shared by the client and the back ends.

#[path = "../../tests/it/support/encoder.rs"]
mod tiny_encoder;

use std::sync::{Arc, Mutex};

pub use tiny_encoder::write_tiny_encoder;

use super::{Exchange, Prompt};
use crate::util::job_handle::{JobHandle, JobNotification};

pub fn make_recording_handle() -> (JobHandle, Arc<Mutex<Vec<Exchange>>>) {
    let exchanges = Arc::new(Mutex::new(Vec::new()));
    let sink = exchanges.clone();
    let handle = JobHandle::new(move |notification| {
        if let JobNotification::Record(record) = notification {
            sink.lock().unwrap().push(*record.downcast().unwrap());
        }
    });
    (handle, exchanges)
}

pub fn make_user_prompt(user: &str) -> Prompt {
    Prompt {
        user: user.into(),
        ..Prompt::default()
    }
}
