//! The settings of one run of a front end.

use std::sync::Arc;

use crate::llm::LlmSettings;

/// Notifies a front end, from any thread, that there are job messages to process.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// Settings that come from the user and never from a session file, such as the user name and the
/// model.
#[derive(Clone)]
pub struct UserSettings {
    pub user_name: String,
    pub llm_settings: LlmSettings,
    pub waker: Waker,
}

/// The default user name: `USER`, `USERNAME`, or the name of the home directory.
pub fn get_login_name() -> String {
    let variables = ["USER", "USERNAME"].map(|name| std::env::var(name).ok());
    let directory_name = std::env::home_dir()
        .and_then(|directory| Some(directory.file_name()?.to_string_lossy().into()));
    (variables.into_iter().chain([directory_name]).flatten())
        .find(|name| !name.is_empty())
        .unwrap_or("unnamed".into())
}
