//! Reads the lines of an output that are not ignored.

use crate::ignored::IgnoredLines;
use std::io::{self, BufRead, Read};

/// A longer line is taken in pieces, and no piece of it is ignored.
const MAX_LINE_BYTES: u64 = 1 << 20;

pub struct Line {
    /// Counting from 1, with the ignored ones.
    pub number: u64,
    /// With its newline, if it has one.
    pub bytes: Vec<u8>,
    pub is_piece: bool,
}

pub struct Lines<'i, R> {
    reader: R,
    ignored: &'i IgnoredLines,
    next_number: u64,
    is_inside_line: bool,
}

impl<'i, R: BufRead> Lines<'i, R> {
    pub fn new(reader: R, ignored: &'i IgnoredLines) -> Lines<'i, R> {
        Lines { reader, ignored, next_number: 1, is_inside_line: false }
    }

    pub fn read(&mut self) -> io::Result<Option<Line>> {
        loop {
            let (mut bytes, number) = (Vec::new(), self.next_number);
            let len = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64;
            if len == 0 {
                return Ok(None);
            }
            let goes_on = len == MAX_LINE_BYTES && !bytes.ends_with(b"\n");
            let is_piece = std::mem::replace(&mut self.is_inside_line, goes_on) || goes_on;
            self.next_number += u64::from(!goes_on);
            if is_piece || !self.ignored.has(&bytes) {
                return Ok(Some(Line { number, bytes, is_piece }));
            }
        }
    }
}
