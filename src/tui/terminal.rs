//! Terminal setup, the event loop, and terminal restoration on every exit path.

use std::{
    io::{IsTerminal, Write, stderr, stdin, stdout},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use crossterm::{
    cursor::Show,
    event::{
        self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    },
    execute,
    terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode},
};
use ratatui::{Terminal, backend::CrosstermBackend};

use super::{InputEvent, LaunchOptions, Tui, console_input::repair_console_events};

/// A Windows console delivers the keys of one paste within this of each other.
const PASTE_KEY_INTERVAL: Duration = Duration::from_millis(2);

fn restore_terminal() {
    // Errors are ignored: the terminal may already be closed.
    let _ = execute!(
        stdout(),
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        Show
    );
    let _ = disable_raw_mode();
}

/// Restores the terminal before a panic on the UI thread is printed. A panic on a job thread is
/// caught and shown as that job's error.
fn install_panic_hook() {
    let (default_hook, ui_thread_id) = (std::panic::take_hook(), thread::current().id());
    std::panic::set_hook(Box::new(move |panic_info| {
        if thread::current().id() == ui_thread_id {
            restore_terminal();
            default_hook(panic_info);
        }
    }));
}

fn init_terminal() -> std::io::Result<()> {
    install_panic_hook();
    enable_raw_mode()?;
    execute!(
        stdout(),
        EnterAlternateScreen,
        EnableMouseCapture,
        EnableBracketedPaste
    )
    .inspect_err(|_| restore_terminal())
}

/// Blocks until there is an event.
fn read_events() -> std::io::Result<Vec<event::Event>> {
    let mut events = vec![event::read()?];
    if !cfg!(windows) {
        return Ok(events);
    }
    while event::poll(PASTE_KEY_INTERVAL)? {
        events.push(event::read()?);
    }
    Ok(repair_console_events(events))
}

pub fn run_tui(launch_options: LaunchOptions) -> anyhow::Result<()> {
    ensure!(
        stdin().is_terminal() && stdout().is_terminal(),
        "the screen needs a terminal. In a script, use a command such as `espalier grow`; see --help"
    );
    crate::util::text::enable_screen_remedies();
    let mut tui = Tui::new(launch_options)?;
    let [input_sender, signal_sender, watchdog_sender] = [(); 3].map(|()| tui.clone_sender());
    ctrlc::set_handler(move || drop(signal_sender.send(InputEvent::Quit)))?;
    init_terminal().context("cannot initialise the terminal")?;
    thread::spawn(move || {
        while let Ok(events) = read_events() {
            for event in events {
                drop(input_sender.send(InputEvent::Terminal(event)));
            }
        }
        drop(input_sender.send(InputEvent::Quit));
    });
    // A terminal can close without SIGHUP, and crossterm then loops on EOF indefinitely.
    thread::spawn(move || {
        while stdin().is_terminal() {
            thread::sleep(Duration::from_secs(3));
        }
        drop(watchdog_sender.send(InputEvent::Quit));
    });
    let result = run_event_loop(&mut tui);
    restore_terminal();
    if let Some(controller) = tui
        .get_controller()
        .filter(|controller| controller.get_session().is_writable())
    {
        // A recovery that happened on exit has not been rendered.
        for recovery in controller.get_session().get_recoveries() {
            let _ = writeln!(
                stderr(),
                "{}",
                crate::util::text::sanitize_text(&recovery.to_string())
            );
        }
        let path = crate::util::text::sanitize_text(
            &controller.get_session().get_path().to_string_lossy(),
        );
        let _ = writeln!(stderr(), "Saved. To open it again: espalier \"{path}\"");
    }
    Ok(result?)
}

fn run_event_loop(tui: &mut Tui) -> std::io::Result<()> {
    let mut terminal = Terminal::new(CrosstermBackend::new(std::io::BufWriter::new(stdout())))?;
    while !tui.has_quit() {
        terminal.draw(|frame| tui.render(frame.buffer_mut()))?;
        tui.process_inputs();
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Re-executes this test on a pseudo-terminal, where it panics.
    #[test]
    fn a_panic_is_reported_on_a_restored_terminal() {
        if std::env::var_os("ESPALIER_PANICS").is_some() {
            init_terminal().unwrap();
            execute!(stdout(), crossterm::cursor::Hide).unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let original_termios = pty.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_is_reported", "--nocapture"]);
        command.env("ESPALIER_PANICS", "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut terminal = vt100::Parser::default();
        std::io::copy(&mut pty.master.try_clone_reader().unwrap(), &mut terminal).unwrap();

        let screen = terminal.screen();
        assert!(!child.wait().unwrap().success() && screen.contents().contains("on purpose"));
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(pty.master.get_termios(), original_termios);
    }
}
