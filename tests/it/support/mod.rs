//! Test support: an isolated environment for the binary, a synthetic table, and helpers that drive
//! a controller.

mod encoder;
mod pty;

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    process::Output,
    sync::Arc,
    time::Duration,
};

pub use encoder::write_tiny_encoder;
use espalier::{
    controller::{Command, Controller, OpenedSession, SessionRequest, TreeEdit, UserSettings},
    llm::{LlmSettings, ModelSpec},
    tree::{NodeId, TestKind},
};
pub use pty::{DOWN, END, ENTER, ESC, PtyProcess, RIGHT, TAB, UP};
use serde_json::Value;

pub const BINARY_PATH: &str = env!("CARGO_BIN_EXE_espalier");

/// Synthetic patients whose risk rises with glucose, age and smoking. The first `labelled_count`
/// rows have labels.
pub fn generate_clinic_csv(row_count: usize, labelled_count: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut csv = String::from("id,age,glucose,smoker,sex,outcome\n");
    for row in 0..row_count {
        let (age, glucose, smoking_level) = (rng.u32(20..80), rng.u32(70..200), rng.usize(0..3));
        let log_odds = (f64::from(glucose) - 140.0) / 14.0
            + (f64::from(age) - 50.0) / 14.0
            + smoking_level as f64
            - 1.5;
        let outcome = if rng.f64() < 1.0 / (1.0 + (-log_odds).exp()) {
            "ill"
        } else {
            "well"
        };
        let outcome = if row < labelled_count { outcome } else { "" };
        let (smoker, sex) = (
            ["never", "former", "current"][smoking_level],
            ["female", "male"][rng.usize(0..2)],
        );
        writeln!(csv, "P{row:04},{age},{glucose},{smoker},{sex},{outcome}").unwrap();
    }
    csv
}

/// A temporary directory that serves as one test's working, home and XDG directories. It initially
/// contains `clinic.csv`.
pub struct TestEnv(tempfile::TempDir);

impl TestEnv {
    pub fn new() -> TestEnv {
        let env = TestEnv(tempfile::tempdir().unwrap());
        env.write_file("clinic.csv", generate_clinic_csv(300, 300));
        // Only the tests of the encoder download one.
        std::fs::create_dir_all(env.get_path(".config/espalier")).unwrap();
        env.write_file(".config/espalier/config.toml", "encoder = \"none\"\n");
        env
    }

    /// An environment with `s.espalier`, grown without a model.
    pub fn with_grown_session() -> TestEnv {
        let env = TestEnv::new();
        env.run_expecting_success(
            "grow clinic.csv --target outcome --model none --depth 3 -o s.espalier",
        );
        env
    }

    /// An environment with copies of the files in `tests/fixtures`.
    pub fn with_fixtures() -> TestEnv {
        let env = TestEnv::new();
        for entry in Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/fixtures")
            .read_dir()
            .unwrap()
            .flatten()
        {
            if entry.path().is_file() {
                env.write_file(entry.file_name(), std::fs::read(entry.path()).unwrap());
            }
        }
        env
    }

    pub fn get_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        std::fs::write(self.get_path(name), contents).unwrap();
    }

    pub fn read_file(&self, name: &str) -> String {
        std::fs::read_to_string(self.get_path(name)).unwrap()
    }

    pub fn get_env_vars(&self) -> Vec<(&'static str, PathBuf)> {
        let directory_vars = [
            ("HOME", ""),
            ("XDG_CONFIG_HOME", ".config"),
            ("XDG_DATA_HOME", ".data"),
            ("XDG_CACHE_HOME", ".cache"),
        ];
        let other_vars = [("TZ", "UTC"), ("USER", "tester"), ("NO_COLOR", "")]
            .map(|(name, value)| (name, value.into()));
        directory_vars
            .map(|(name, directory)| (name, self.get_path(directory)))
            .into_iter()
            .chain(other_vars)
            .chain(
                ["OLLAMA_HOST", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"]
                    .map(|name| (name, PathBuf::new())),
            )
            .collect()
    }

    /// `args` is split on whitespace.
    pub fn build_command(&self, args: &str) -> std::process::Command {
        let mut command = std::process::Command::new(BINARY_PATH);
        command
            .args(args.split_whitespace())
            .current_dir(self.get_path(""))
            .envs(self.get_env_vars());
        command
    }

    pub fn run_cli(&self, args: &str) -> Output {
        self.build_command(args).output().unwrap()
    }

    /// Asserts that the command succeeds, and returns its stdout.
    pub fn run_expecting_success(&self, args: &str) -> String {
        let output = self.run_cli(args);
        assert!(
            output.status.success(),
            "{args}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Asserts that the command exits with status 1 or 2, which excludes a panic, and returns its
    /// stderr.
    pub fn run_expecting_failure(&self, args: &str) -> String {
        let output = self.run_cli(args);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            matches!(output.status.code(), Some(1 | 2)),
            "{args}: {:?}, {message}",
            output.status
        );
        message
    }

    pub fn run_and_parse_json(&self, args: &str) -> Value {
        serde_json::from_str(&self.run_expecting_success(args)).unwrap()
    }

    /// A controller without a model, on a depth-3 tree grown from `clinic.csv` and saved as
    /// `s.espalier`.
    pub fn create_grown_controller(&self) -> Controller {
        let mut request = SessionRequest {
            target: Some("outcome".into()),
            output_path: Some(self.get_path("s.espalier")),
            ..SessionRequest::default()
        };
        request.options.depth = 3;
        let mut controller = create_controller(
            request
                .build_plan(Some(&self.get_path("clinic.csv")))
                .unwrap()
                .start_session("tester")
                .unwrap(),
        );
        run_to_completion(&mut controller, Command::FinishGrowth);
        controller
    }
}

pub fn create_controller(opened_session: OpenedSession) -> Controller {
    let settings = LlmSettings {
        spec: ModelSpec::None,
        ..LlmSettings::default()
    };
    let mut controller = Controller::new(
        opened_session,
        UserSettings {
            user_name: "tester".into(),
            llm_settings: settings,
            waker: Arc::new(|| {}),
        },
    )
    .unwrap();
    wait_for_jobs(&mut controller).unwrap();
    controller
}

/// Processes job events until no job is running, and returns the first error.
pub fn wait_for_jobs(
    controller: &mut Controller,
) -> Result<(), espalier::controller::ControllerError> {
    let mut result = Ok(());
    while controller.is_running() {
        controller.wait_for_job_event(Duration::from_millis(50));
        result = result.and(controller.process_job_events());
    }
    result
}

/// Allows points tests, and grows the tree again.
pub fn regrow_with_points(controller: &mut Controller) {
    let mut options = controller.get_state().get_options().clone();
    options.tests.push(TestKind::Points);
    run_to_completion(
        controller,
        Command::Edit(TreeEdit::SetGrowthOptions(Box::new(options))),
    );
    run_to_completion(controller, Command::Regrow(NodeId::ROOT));
}

pub fn run_to_completion(controller: &mut Controller, command: Command) {
    controller.run_command(command).unwrap();
    wait_for_jobs(controller).unwrap();
}
