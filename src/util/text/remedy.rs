//! Words an error's remedy for the front that the process runs: an option or a task-file key for
//! the command line, and a key or a form for the screen.

use std::sync::atomic::{AtomicBool, Ordering};

/// Process-wide, like a locale, because errors become text deep inside jobs.
static USES_SCREEN_REMEDIES: AtomicBool = AtomicBool::new(false);

pub fn enable_screen_remedies() {
    USES_SCREEN_REMEDIES.store(true, Ordering::Relaxed);
}

pub fn select_remedy<T>(command_line: T, screen: T) -> T {
    match USES_SCREEN_REMEDIES.load(Ordering::Relaxed) {
        true => screen,
        false => command_line,
    }
}
