//! Finds where two outputs part.

use crate::excerpt::excerpt;
use crate::ignored::IgnoredLines;
use crate::lines::{Line, Lines};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

/// An output is binary if it has a zero this early, as it is for `diff` and `git`.
const SNIFFED_BYTES: usize = 32 << 10;
/// How far the outputs are lined up after they part.
const WINDOW_LINES: usize = 2000;
const WINDOW_BYTES: usize = 8 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Difference {
    None,
    OnlyIgnored,
    /// The excerpt has the first output's lines after `-`, and the second's after `+`.
    Text {
        first_line: u64,
        excerpt: Vec<String>,
    },
    Binary {
        offset: u64,
        lengths: [u64; 2],
    },
}

fn from_start(mut file: &File) -> io::Result<BufReader<&File>> {
    file.rewind()?;
    Ok(BufReader::with_capacity(SNIFFED_BYTES, file))
}

fn is_binary(reader: &mut impl BufRead) -> io::Result<bool> {
    Ok(reader.fill_buf()?.contains(&0))
}

fn first_different_byte(mut first: impl BufRead, mut second: impl BufRead) -> io::Result<Option<u64>> {
    let mut offset = 0;
    loop {
        let (ours, theirs) = (first.fill_buf()?, second.fill_buf()?);
        let same =
            if ours == theirs { ours.len() } else { ours.iter().zip(theirs).take_while(|(a, b)| a == b).count() };
        if same == 0 {
            return Ok((!ours.is_empty() || !theirs.is_empty()).then_some(offset));
        }
        offset += same as u64;
        first.consume(same);
        second.consume(same);
    }
}

/// The next lines, and whether they are the last.
fn window(mut next: Option<Line>, lines: &mut Lines<impl BufRead>) -> io::Result<(Vec<Line>, bool)> {
    let (mut window, mut bytes) = (Vec::new(), 0);
    while let Some(line) = next.take_if(|_| window.len() < WINDOW_LINES && bytes < WINDOW_BYTES) {
        bytes += line.bytes.len();
        window.push(line);
        next = lines.read()?;
    }
    Ok((window, next.is_none()))
}

/// It moves the files' positions.
pub fn compare([first, second]: [&File; 2], ignored: &IgnoredLines) -> io::Result<Difference> {
    let Some(offset) = first_different_byte(from_start(first)?, from_start(second)?)? else {
        return Ok(Difference::None);
    };
    let (mut ours, mut theirs) = (from_start(first)?, from_start(second)?);
    if is_binary(&mut ours)? || is_binary(&mut theirs)? {
        return Ok(Difference::Binary { offset, lengths: [first.metadata()?.len(), second.metadata()?.len()] });
    }
    let (mut ours, mut theirs) = (Lines::new(ours, ignored), Lines::new(theirs, ignored));
    loop {
        let (our_line, their_line) = (ours.read()?, theirs.read()?);
        let Some(first_line) = our_line.as_ref().or(their_line.as_ref()).map(|line| line.number) else {
            return Ok(Difference::OnlyIgnored);
        };
        if our_line.as_ref().map(|line| &line.bytes) != their_line.as_ref().map(|line| &line.bytes) {
            let ((ours, is_our_end), (theirs, is_their_end)) =
                (window(our_line, &mut ours)?, window(their_line, &mut theirs)?);
            let excerpt = excerpt([&ours, &theirs], is_our_end && is_their_end);
            return Ok(Difference::Text { first_line, excerpt });
        }
    }
}

/// Tries the patterns that have not matched yet. A comparison need not read every line.
pub fn look_for_patterns(file: &File, ignored: &IgnoredLines) -> io::Result<()> {
    let mut reader = from_start(file)?;
    if !is_binary(&mut reader)? {
        let mut lines = Lines::new(reader, ignored);
        while ignored.unmatched().next().is_some() && lines.read()?.is_some() {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pattern;
    use std::io::Write;

    fn difference(first: &[u8], second: &[u8], patterns: &[&str]) -> Difference {
        let files = [first, second].map(|bytes| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(bytes).unwrap();
            file
        });
        let patterns: Vec<_> = patterns.iter().map(|pattern| Pattern::new(pattern).unwrap()).collect();
        compare(files.each_ref(), &IgnoredLines::new(&patterns)).unwrap()
    }

    fn shown(first: &str, second: &str, patterns: &[&str]) -> Vec<String> {
        match difference(first.as_bytes(), second.as_bytes(), patterns) {
            Difference::Text { excerpt, .. } => excerpt,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn an_added_line_does_not_make_the_rest_differ() {
        assert_eq!(shown("a\nb\nc\nd\n", "a\nnew\nb\nc\nD\n", &[]), ["+2: new", "-4: d", "+5: D"]);
    }

    #[test]
    fn ignored_lines_are_left_out_and_still_counted() {
        assert_eq!(difference(b"1 s\r\nx\n", b"2 s\r\n3 s\nx\n4 s", &[r"^\d s$"]), Difference::OnlyIgnored);
        assert_eq!(shown("time 1\nx\n", "time 2\ntime 3\ny\n", &["time"]), ["-2: x", "+3: y"]);
    }

    #[test]
    fn what_cannot_be_seen_is_spelt_out() {
        assert_eq!(shown("a\n", "a", &[]), ["-1: a", "+1: a (no newline)"]);
        assert_eq!(shown("\x1b[2J\n", "é\r\n", &[]), [r"-1: \u{1b}[2J", r"+1: é\r"]);
        let latin = Difference::Text { first_line: 1, excerpt: vec![r"-1: \xe9".into(), r"+1: \xe8".into()] };
        assert_eq!(difference(b"\xe9\n", b"\xe8\n", &[]), latin);
    }

    #[test]
    fn a_long_line_is_shown_where_it_differs_and_a_pattern_hides_no_piece_of_it() {
        let line = |middle: &str| format!("first\n{}{middle}{}\n", "x".repeat(3 << 20), "y".repeat(999));
        let lines = shown(&line("xA"), &line("xB"), &["x"]);
        assert!(lines.len() == 2 && lines[0].starts_with("-2: xAyy") && lines[1].starts_with("+2: xByy"), "{lines:?}");
        let lines = shown(&format!("{}A\n", "é".repeat(500)), &format!("{}B\n", "é".repeat(500)), &[]);
        assert_eq!(lines[1], format!("+1: ...{}B", "é".repeat(20)));
    }

    #[test]
    fn many_differences_are_counted() {
        let numbers = |step: usize, count| (1..=count).map(|at| format!("{at} {}\n", at * step)).collect::<String>();
        let lines = shown(&numbers(2, 50), &numbers(3, 50), &[]);
        assert_eq!([&lines[0], &lines[5], &lines[10]], ["-1: 1 2", "+1: 1 3", "and 90 more lines"]);
        assert_eq!(shown(&numbers(2, 9000), &numbers(3, 9000), &[])[10], "and more lines");
    }

    #[test]
    fn a_binary_output_has_an_offset_and_no_ignored_lines() {
        let binary = |offset, lengths| Difference::Binary { offset, lengths };
        assert_eq!(difference(b"\0time 1\n", b"\0time 2\n", &["time"]), binary(6, [8, 8]));
        assert_eq!(difference(&[0; 100_000], &[0; 100_001], &[]), binary(100_000, [100_000, 100_001]));
    }
}
