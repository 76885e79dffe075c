//! Runs the binary on a pseudo-terminal, and reads its output through a terminal emulator.

use std::{
    io::{Read, Write},
    sync::mpsc,
    time::{Duration, Instant},
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY_PATH, TestEnv};

pub const ENTER: &str = "\r";
pub const ESC: &str = "\x1b[27u";
pub const TAB: &str = "\t";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const RIGHT: &str = "\x1b[C";
pub const END: &str = "\x1b[F";

/// The maximum wait for output. Only a failing test reaches it.
const TIMEOUT: Duration = Duration::from_secs(20);

pub struct PtyProcess {
    pub child: Box<dyn Child + Send + Sync>,
    pub terminal: vt100::Parser,
    input_writer: Box<dyn Write + Send>,
    output_receiver: mpsc::Receiver<Vec<u8>>,
    _pty: Box<dyn MasterPty + Send>,
}

impl PtyProcess {
    pub fn spawn(env: &TestEnv, args: &str) -> PtyProcess {
        PtyProcess::spawn_with(env, args, (80, 24), &[])
    }

    pub fn spawn_with(
        env: &TestEnv,
        args: &str,
        (cols, rows): (u16, u16),
        env_vars: &[(&str, &str)],
    ) -> PtyProcess {
        let pty = native_pty_system()
            .openpty(PtySize {
                cols,
                rows,
                ..PtySize::default()
            })
            .unwrap();
        let mut command = CommandBuilder::new(BINARY_PATH);
        command.args(args.split_whitespace());
        command.cwd(env.get_path(""));
        env.get_env_vars()
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        env_vars
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();
        let (sender, output_receiver) = mpsc::channel();
        let mut reader = pty.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut bytes = [0; 65536];
            while let Ok(byte_count @ 1..) = reader.read(&mut bytes) {
                drop(sender.send(bytes[..byte_count].to_vec()));
            }
        });
        let input_writer = pty.master.take_writer().unwrap();
        PtyProcess {
            child,
            terminal: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            input_writer,
            output_receiver,
            _pty: pty.master,
        }
    }

    pub fn get_screen_text(&self) -> String {
        let screen = self.terminal.screen();
        screen
            .rows(0, screen.size().1.into())
            .map(|row| row.trim_end().to_string() + "\n")
            .collect()
    }

    pub fn send_keys(&mut self, keys: &str) -> &mut PtyProcess {
        self.input_writer.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn wait_until(
        &mut self,
        description: &str,
        predicate: impl Fn(&str) -> bool,
    ) -> &mut PtyProcess {
        let start = Instant::now();
        while !predicate(&self.get_screen_text()) {
            match self
                .output_receiver
                .recv_timeout(TIMEOUT.saturating_sub(start.elapsed()))
            {
                Ok(bytes) => self.terminal.process(&bytes),
                Err(_) => panic!("never saw {description} on:\n{}", self.get_screen_text()),
            }
        }
        self
    }

    pub fn wait_for_text(&mut self, expected: &str) -> &mut PtyProcess {
        self.wait_until(expected, |text| text.contains(expected))
    }

    /// Returns the screen text once there has been no output for 250 ms.
    pub fn wait_for_stable_screen(&mut self) -> String {
        while let Ok(bytes) = self
            .output_receiver
            .recv_timeout(Duration::from_millis(250))
        {
            self.terminal.process(&bytes);
        }
        self.get_screen_text()
    }

    /// Reads output until the process exits, and returns whether it succeeded.
    pub fn wait_for_exit(&mut self) -> bool {
        while let Ok(bytes) = self.output_receiver.recv_timeout(TIMEOUT) {
            self.terminal.process(&bytes);
        }
        self.child.wait().unwrap().success()
    }

    pub fn is_terminal_restored(&self) -> bool {
        let screen = self.terminal.screen();
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }
}

impl Drop for PtyProcess {
    fn drop(&mut self) {
        // The process may have exited already.
        drop(self.child.kill());
    }
}
