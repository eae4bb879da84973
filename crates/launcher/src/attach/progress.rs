//! The line that says what has been gained so far.

use outboard_report::saved_seconds;
use outboard_shared_memory::session::Header;
use std::io::{IsTerminal, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A terminal's line is overwritten, and a log grows.
const PROGRESS_ON_TERMINAL: Duration = Duration::from_millis(250);
const PROGRESS_IN_LOG: Duration = Duration::from_secs(60);

pub struct Progress<'a> {
    header: &'a Header,
    started: Instant,
    /// When the last line was due, and how many loops it counted.
    shown: Option<(Instant, usize)>,
    quiet: bool,
}

impl<'a> Progress<'a> {
    pub fn new(header: &'a Header, started: Instant, quiet: bool) -> Progress<'a> {
        Progress { header, started, shown: None, quiet }
    }

    fn loops(&self) -> usize {
        self.header.counters.iter().filter(|counters| counters.launches.load(Relaxed) > 0).count()
    }

    pub fn is_due(&self) -> bool {
        let interval = if std::io::stderr().is_terminal() { PROGRESS_ON_TERMINAL } else { PROGRESS_IN_LOG };
        self.shown.is_none_or(|(when, loops)| when.elapsed() > interval || loops != self.loops())
    }

    pub fn show(&mut self) {
        let loops = self.loops();
        self.shown = Some((Instant::now(), loops));
        let launches: u64 = self.header.counters.iter().map(|counters| counters.launches.load(Relaxed)).sum();
        let saved: f64 = self.header.counters.iter().map(saved_seconds).sum();
        let state = match loops {
            0 => "looking for hot loops".into(),
            1 => format!("1 loop accelerated, {launches} launches, about {saved:.1} s saved"),
            _ => format!("{loops} loops accelerated, {launches} launches, about {saved:.1} s saved"),
        };
        self.clear();
        if !self.quiet {
            let end = if std::io::stderr().is_terminal() { "" } else { "\n" };
            let _ = write!(std::io::stderr(), "outboard: {:.1} s: {state}{end}", self.started.elapsed().as_secs_f64());
        }
    }

    pub fn clear(&self) {
        if !self.quiet && std::io::stderr().is_terminal() {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
