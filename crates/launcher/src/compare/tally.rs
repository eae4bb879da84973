//! Gathers what the runs have shown, and gives the verdict.

use super::files::some_of;
use super::judge::{Finding, Judgement};
use super::runner::{Run, Side};
use super::times::Times;
use std::process::ExitStatus;

const DIFFERENT: u8 = 1;
const BOTH_FAILED: u8 = 2;
/// They should fit a terminal.
const MAX_FINDINGS: usize = 10;
/// Less than this part of the time is within the noise.
const NOTABLE_HOLD_UP: f64 = 0.02;
const LEAST_NOTABLE_SECONDS: f64 = 0.01;

pub struct Tally {
    first_status: ExitStatus,
    /// A run that failed may not have done its work.
    has_failure: bool,
    times: Times,
    held_up_seconds: f64,
    /// Of the first run on each side that differed from the very first run.
    with_outboard: Vec<Finding>,
    alone_again: Vec<Finding>,
    same_files: usize,
    has_ignored: bool,
}

impl Tally {
    pub fn new(first: &Run) -> Tally {
        Tally {
            first_status: first.status,
            has_failure: !first.status.success(),
            times: Times { alone: vec![first.seconds], with_outboard: Vec::new() },
            held_up_seconds: first.held_up_seconds,
            with_outboard: Vec::new(),
            alone_again: Vec::new(),
            same_files: 0,
            has_ignored: false,
        }
    }

    /// Says whether the run's differences are among those that will be shown.
    pub fn add(&mut self, side: Side, run: &Run, judgement: Judgement) -> bool {
        let (times, findings) = match side {
            Side::Alone => (&mut self.times.alone, &mut self.alone_again),
            Side::WithOutboard => (&mut self.times.with_outboard, &mut self.with_outboard),
        };
        times.push(run.seconds);
        self.held_up_seconds = self.held_up_seconds.max(run.held_up_seconds);
        self.has_failure |= !run.status.success();
        self.same_files = judgement.same_files;
        self.has_ignored |= judgement.has_ignored;
        let is_shown = findings.is_empty() && !judgement.findings.is_empty();
        if is_shown {
            *findings = judgement.findings;
        }
        is_shown
    }

    pub fn has_failure(&self) -> bool {
        self.has_failure
    }

    pub fn is_same(&self) -> bool {
        self.with_outboard.is_empty() && self.alone_again.is_empty()
    }

    pub fn exit_status(&self) -> u8 {
        match (self.is_same(), self.has_failure) {
            (false, _) => DIFFERENT,
            (true, true) => BOTH_FAILED,
            (true, false) => 0,
        }
    }

    fn verdict(&self, has_gaps: bool) -> String {
        let subjects = |findings: &[Finding]| some_of(findings.iter().map(|finding| finding.subject.clone()));
        let status = self.first_status;
        match (&self.with_outboard[..], &self.alone_again[..]) {
            ([], []) if self.has_failure => {
                format!("both runs failed in the same way, with {status}; run the program alone to see why")
            }
            ([], []) => {
                let files = match self.same_files {
                    0 => String::new(),
                    1 => ", 1 identical file".into(),
                    count => format!(", {count} identical files"),
                };
                let ignored = if self.has_ignored { ", apart from what is ignored" } else { "" };
                let gaps = if has_gaps { "; but not everything was compared" } else { "" };
                format!("identical output{files}, and {status}{ignored}{gaps}")
            }
            (aided, []) => format!("different: {}", subjects(aided)),
            ([], alone) => format!("the program differs from run to run without Outboard: {}", subjects(alone)),
            (aided, alone) => format!(
                "different: {}; the program also differs from run to run without Outboard: {}",
                subjects(aided),
                subjects(alone)
            ),
        }
    }

    /// The differences, the times and the verdict. There must be a whole pair.
    pub fn text(&self, has_gaps: bool) -> String {
        let mut text = String::new();
        for findings in [&self.with_outboard, &self.alone_again] {
            for Finding { subject, details } in findings.iter().take(MAX_FINDINGS) {
                text += &format!("{subject} {details}\n");
            }
            if findings.len() > MAX_FINDINGS {
                text += &format!("and {} more\n", findings.len() - MAX_FINDINGS);
            }
        }
        format!("{text}{}result:        {}\n", self.times.lines(!self.has_failure), self.verdict(has_gaps))
    }

    pub fn note_on_times(&self) -> Option<String> {
        let seconds = self.held_up_seconds;
        let is_notable = seconds > LEAST_NOTABLE_SECONDS.max(NOTABLE_HOLD_UP * self.times.alone[0]);
        is_notable.then(|| format!("the times leave out up to {seconds:.3} s in which files were copied"))
    }
}
