//! What can be wrong with a catalogue file, or with a kernel for one of its functions.

use outboard_flow::document::{AtLine, DocumentError};
use outboard_ir::ParseError;
use outboard_reason::CatalogReason;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CatalogueError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error(transparent)]
    Entry(#[from] AtLine<EntryProblem>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EntryProblem {
    #[error("`{0:.40}` is not a type and a name, such as `int n`")]
    NotADeclaration(String),
    #[error("`{found:.40}` is not one of {}", .known.join(", "))]
    UnknownType { found: String, known: Vec<&'static str> },
    #[error("`{0:.40}` cannot name an argument, or names two")]
    ArgumentName(String),
    #[error("a function may have at most {limit} arguments")]
    TooManyArguments { limit: usize },
    #[error("`libraries` must name the function's library, as in [\"libmine.so\"]")]
    NoLibraries,
    #[error("`role` must be \"pure\" or \"observed\"")]
    ReservedRole,
    #[error("in the kernel, {0}")]
    Kernel(#[from] KernelError),
}

/// What is wrong with a kernel for a function, whatever the arguments of a call are.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KernelError {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error("`extern` functions cannot be used here")]
    ExternFunction,
    #[error("the size `{0}` is no `int` or `long` argument")]
    UnboundSize(String),
    #[error("the scalar `{0}` is no argument of that type")]
    UnboundScalar(String),
    #[error("the array `{0}` is no pointer or image argument")]
    UnboundArray(String),
}

/// What the template engine reported, with its line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "line {line}{}: {kind}{}",
    if *.is_in_macros { " of the macros" } else { "" },
    .detail.as_ref().map_or(String::new(), |detail| format!(": {detail}"))
)]
pub struct TemplateError {
    pub line: usize,
    /// Whether the line is one of the built-in macros', and not of the template itself.
    pub is_in_macros: bool,
    pub kind: minijinja::ErrorKind,
    pub detail: Option<String>,
}

impl From<KernelError> for CatalogReason {
    fn from(error: KernelError) -> CatalogReason {
        CatalogReason::CatalogueKernelInvalid { problem: error.to_string() }
    }
}
