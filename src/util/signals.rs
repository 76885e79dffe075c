//! Removes temporary files when a signal terminates the process.

use std::io;

use super::atomic_file::remove_temporary_files;

/// The process still dies of the signal, so a calling script stops too.
#[cfg(unix)]
pub fn install_cleanup_handler() -> io::Result<()> {
    use std::io::IsTerminal;

    use signal_hook::{
        consts::{SIGHUP, SIGINT, SIGTERM},
        iterator::Signals,
        low_level::emulate_default_handler,
    };

    // Under nohup, stderr is not a terminal and SIGHUP must stay ignored.
    let hangup = io::stderr().is_terminal().then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            remove_temporary_files(|| drop(emulate_default_handler(signal)));
        }
    });
    Ok(())
}

#[cfg(not(unix))]
pub fn install_cleanup_handler() -> io::Result<()> {
    ctrlc::set_handler(|| remove_temporary_files(|| std::process::exit(130)))
        .map_err(io::Error::other)
}
