//! What can be wrong with a kernel's text, and where.

use super::limits::{FORMAT_VERSION, MAX_BYTES, MAX_INDEX_TERMS, MAX_NESTING};
use super::names::NameError;
use crate::TypeError;

/// Shows as its position and its problem, then the line with a caret under the place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}\n  {excerpt}\n  {}^", " ".repeat(*.caret))]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub problem: Box<ParseProblem>,
    excerpt: String,
    caret: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseProblem {
    #[error("a kernel may have at most {} MiB", MAX_BYTES >> 20)]
    TooLong,
    #[error("nested more than {MAX_NESTING} deep")]
    TooDeep,
    #[error("unexpected character {0:?}")]
    UnexpectedCharacter(char),
    #[error("expected {expected}, found `{found:.40}`")]
    UnexpectedToken { expected: Expected, found: String },
    #[error("expected {expected}, found the end of the text")]
    UnexpectedEnd { expected: Expected },
    #[error("a constant in an index may be at most 2^52")]
    IndexConstantTooLarge,
    #[error("an index may have at most {MAX_INDEX_TERMS} terms")]
    TooManyIndexTerms,
    #[error("not affine: one factor must be constant")]
    ProductNotAffine,
    #[error("not affine: divide by a positive constant")]
    QuotientNotAffine,
    #[error("`{function}` needs arguments")]
    NoArguments { function: String },
    #[error("`choose` takes a condition and two indices")]
    ChooseArguments,
    #[error("`when` must follow the operation that it guards")]
    MisplacedWhen,
    #[error("write `index({name})` to use an index as data")]
    IndexAsData { name: String },
    #[error("conversions, and only they, name their result, as in `sext.i32(x)`")]
    ResultSuffix,
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Type(#[from] TypeError),
}

/// What the grammar allows at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Expected {
    #[error("`{0}`")]
    Token(&'static str),
    #[error("`,` or `{0}`")]
    CommaOr(&'static str),
    #[error("`outboard {FORMAT_VERSION}` on the first line")]
    Header,
    #[error("format {FORMAT_VERSION} (a higher one needs a newer Outboard)")]
    Version,
    #[error("the end of the text")]
    End,
    #[error("a name")]
    Name,
    #[error("a type (i8, i16, i32, i64, f32 or f64)")]
    Type,
    #[error("`stride [...]`, which an array of over 2 dimensions needs")]
    Strides,
    #[error("`for`, `if`, `do`, `}}` or a declared array to store to")]
    Item,
    #[error("a comparison")]
    Comparison,
    #[error("a size, a loop counter or a whole number")]
    Index,
    #[error("a number that ends in its type and fits it, such as `2i32`")]
    Literal,
    #[error("a declared name, an operation or a number")]
    Operand,
}

impl ParseError {
    /// `offset` counts bytes of `source`.
    pub(super) fn at(source: &str, offset: usize, problem: ParseProblem) -> ParseError {
        /// The characters shown on each side of the caret, so that the excerpt fits a wide terminal.
        const CONTEXT: usize = 60;
        let before = &source[..offset];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let column = before[start..].chars().count();
        let caret = column.min(CONTEXT);
        let line = source[start..].lines().next().unwrap_or("");
        let shown = line.chars().skip(column - caret).take(2 * CONTEXT);
        let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let line = before.matches('\n').count() + 1;
        ParseError { line, column: column + 1, problem: Box::new(problem), excerpt, caret }
    }
}
