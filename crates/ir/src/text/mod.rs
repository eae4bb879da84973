//! The text form, described in `docs/kernels.md`.

mod error;
mod expression;
mod lex;
mod limits;
mod names;
mod parse;
mod print;

pub use error::{Expected, ParseError, ParseProblem};
pub use limits::TEXT_HEADER;
pub use names::NameError;
pub(crate) use names::check_name;
pub use parse::{parse, parse_all, parse_body};
