//! Says how a run differs from the first.

use super::files::Files;
use super::runner::{Run, Side};
use outboard_difference::{Difference, IgnoredLines, compare, look_for_patterns};
use outboard_rewind::{Kind, Node, Outcome};
use outboard_user_io::printable;
use std::fs::File;
use std::io;

/// One thing that differs.
pub struct Finding {
    pub subject: String,
    /// It follows the subject, and may have more lines.
    pub details: String,
}

#[derive(Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    pub same_files: usize,
    /// Whether anything differs that the user wants ignored.
    pub has_ignored: bool,
}

struct Judge<'a> {
    ignored: &'a IgnoredLines,
    /// What the two runs are called.
    sides: [&'static str; 2],
    judgement: Judgement,
}

pub fn judge(runs: [&Run; 2], side: Side, files: Option<&Files>, ignored: &IgnoredLines) -> io::Result<Judgement> {
    let sides = if side == Side::Alone { ["alone", "alone again"] } else { ["alone", "with Outboard"] };
    let mut judge = Judge { ignored, sides, judgement: Judgement::default() };
    for (at, name) in ["standard output", "standard error"].into_iter().enumerate() {
        let details = judge.contents(runs.map(|run| &run.streams[at]))?;
        judge.note(name.into(), details);
    }
    if let Some(files) = files {
        files.outcomes().iter().try_for_each(|outcome| judge.file(outcome, files))?;
    }
    let [first, later] = runs.map(|run| run.status);
    let ending = || format!("differs: {first} {}, and {later} {}", sides[0], sides[1]);
    judge.note("how it ended".into(), (first != later).then(ending));
    Ok(judge.judgement)
}

fn fate(before: Option<&Node>, after: Option<&Node>) -> String {
    let Some(node) = after else { return if before.is_some() { "removed" } else { "missing" }.into() };
    match &node.kind {
        _ if before.is_some_and(|before| before.holds_same_as(node)) => "unchanged".into(),
        Kind::File(_) => "written".into(),
        Kind::Folder => "a folder".into(),
        Kind::Link(target) => format!("a link to {}", printable(&target.to_string_lossy())),
        Kind::Pipe => "a pipe".into(),
        Kind::Other => "a socket or device".into(),
    }
}

fn copy_of(node: &Node) -> Option<io::Result<File>> {
    node.content()?.copy.as_ref().ok().map(File::open)
}

impl Judge<'_> {
    fn note(&mut self, subject: String, details: Option<String>) {
        self.judgement.findings.extend(details.map(|details| Finding { subject, details }));
    }

    fn contents(&mut self, files: [&File; 2]) -> io::Result<Option<String>> {
        files.iter().try_for_each(|file| look_for_patterns(file, self.ignored))?;
        let [first, later] = self.sides;
        Ok(match compare(files, self.ignored)? {
            Difference::None => None,
            Difference::OnlyIgnored => {
                self.judgement.has_ignored = true;
                None
            }
            Difference::Text { first_line, excerpt } => {
                Some(format!("differs from line {first_line} on (- {first}, + {later}):\n  {}", excerpt.join("\n  ")))
            }
            Difference::Binary { offset, lengths: [ours, theirs] } if ours != theirs => {
                Some(format!("differs from offset {offset} on, and has {ours} bytes {first} and {theirs} {later}"))
            }
            Difference::Binary { offset, .. } => Some(format!("differs from offset {offset} on")),
        })
    }

    fn file(&mut self, outcome: &Outcome, files: &Files) -> io::Result<()> {
        let is_same = match outcome.after {
            [Some(first), Some(later)] => first.holds_same_as(later) && first.permissions == later.permissions,
            [first, later] => first.is_none() && later.is_none(),
        };
        if files.ignored.has(outcome.path) {
            self.judgement.has_ignored |= !is_same;
            return Ok(());
        }
        let details = if is_same { None } else { self.nodes(outcome)? };
        if let Some(copy) = outcome.after[0].filter(|_| self.ignored.unmatched().next().is_some()).and_then(copy_of) {
            look_for_patterns(&copy?, self.ignored)?;
        }
        let is_file = outcome.after[0].or(outcome.before).is_some_and(|node| !matches!(node.kind, Kind::Folder));
        self.judgement.same_files += usize::from(is_file && details.is_none());
        self.note(files.name_of(outcome.path), details);
        Ok(())
    }

    fn nodes(&mut self, Outcome { before, after, .. }: &Outcome) -> io::Result<Option<String>> {
        let [first_side, later_side] = self.sides;
        let by_fate = || {
            let [first, later] = after.map(|node| fate(*before, node));
            Some(format!("is {first} {first_side}, and {later} {later_side}"))
        };
        let [Some(first), Some(later)] = *after else { return Ok(by_fate()) };
        let of_contents = match (copy_of(first), copy_of(later)) {
            _ if first.holds_same_as(later) => None,
            (Some(ours), Some(theirs)) => self.contents([&ours?, &theirs?])?,
            _ if first.content().and(later.content()).is_some() => Some("differs, and has no copy to show how".into()),
            _ => by_fate(),
        };
        let [ours, theirs] = [first.permissions, later.permissions];
        let of_permissions = || format!("has the permissions {ours:o} {first_side}, and {theirs:o} {later_side}");
        Ok(of_contents.or_else(|| (ours != theirs).then(of_permissions)))
    }
}
