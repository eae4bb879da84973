//! The patterns of lines that may differ.

use regex::bytes::Regex;
use std::cell::Cell;

pub struct IgnoredLines {
    /// Each with whether it has matched.
    patterns: Vec<(Regex, Cell<bool>)>,
}

impl IgnoredLines {
    pub fn new(patterns: &[Regex]) -> IgnoredLines {
        IgnoredLines { patterns: patterns.iter().map(|pattern| (pattern.clone(), Cell::new(false))).collect() }
    }

    /// Every pattern is tried, so that two for the same line both count as matched.
    pub(crate) fn has(&self, line: &[u8]) -> bool {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let matching = self.patterns.iter().filter(|(pattern, _)| pattern.is_match(line));
        matching.inspect(|(_, has_matched)| has_matched.set(true)).count() > 0
    }

    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().filter(|(_, has_matched)| !has_matched.get()).map(|(pattern, _)| pattern.as_str())
    }
}
