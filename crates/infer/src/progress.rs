//! A progress bar on standard error, if that is a terminal.

use outboard_user_io::print_to_errors;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

/// With its words, the bar fits a terminal of 80 columns.
const WIDTH: usize = 30;
/// A judgement: often enough to look alive, and too seldom to cost time.
const INTERVAL: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress {
    activity: &'static str,
    done: usize,
    total: usize,
    /// When it was last drawn. `None` if it is hidden.
    drawn: Option<Instant>,
}

impl Progress {
    pub fn new(activity: &'static str, total: usize, is_quiet: bool) -> Progress {
        let drawn = (!is_quiet && std::io::stderr().is_terminal()).then(Instant::now);
        let progress = Progress { activity, done: 0, total, drawn };
        progress.draw();
        progress
    }

    fn draw(&self) {
        if let Progress { activity, done, total, drawn: Some(_) } = self {
            let bar = "#".repeat(WIDTH * done / total);
            print_to_errors(&format!("{CLEAR_LINE}{activity} [{bar:WIDTH$}] {done} of {total}"));
        }
    }

    pub fn advance(&mut self, count: usize) {
        self.done += count;
        if self.drawn.is_some_and(|drawn| drawn.elapsed() >= INTERVAL) {
            self.drawn = Some(Instant::now());
            self.draw();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            print_to_errors(CLEAR_LINE);
        }
    }
}
