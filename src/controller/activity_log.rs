//! The most recent lines of activity, for display.

use std::collections::VecDeque;

const MAX_LINE_COUNT: usize = 200;

pub(super) struct ActivityLog {
    /// Oldest first.
    pub lines: VecDeque<String>,
}

impl ActivityLog {
    pub fn push_line(&mut self, line: String) {
        if self.lines.len() == MAX_LINE_COUNT {
            self.lines.pop_front();
        }
        self.lines.push_back(line);
    }
}
