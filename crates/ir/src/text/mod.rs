//! The text form, described in `docs/kernels.md`.

mod expression;
mod lex;
mod parse;
mod print;

pub use parse::{parse, parse_all};
use std::fmt;

/// The number on a file's first line.
const FORMAT_VERSION: i64 = 1;
/// How every file starts.
pub const TEXT_HEADER: &str = "outboard 1\n";
const MAX_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 100;
/// Keeps every sum and product of an index's constants within 64 bits.
const MAX_INDEX_CONSTANT: i64 = 1 << 52;
/// `%` writes its operand twice, so a short text could otherwise describe a huge index.
const MAX_INDEX_TERMS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
    excerpt: String,
    caret: usize,
}

impl ParseError {
    fn at(source: &str, offset: usize, message: String) -> ParseError {
        const CONTEXT: usize = 60;
        let before = &source[..offset];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let column = before[start..].chars().count();
        let caret = column.min(CONTEXT);
        let line = source[start..].lines().next().unwrap_or("");
        let shown = line.chars().skip(column - caret).take(2 * CONTEXT);
        let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        ParseError { line: before.matches('\n').count() + 1, column: column + 1, message, excerpt, caret }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ParseError { line, column, message, excerpt, caret } = self;
        write!(f, "line {line}, column {column}: {message}\n  {excerpt}\n  {:caret$}^", "")
    }
}

impl std::error::Error for ParseError {}
