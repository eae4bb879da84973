//! Why the loops of a region could not be found in its machine code.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum CodeReason {
    /// The file that the code was loaded from is damaged, or is in another format.
    #[error("its file is not a 64-bit ELF file: {detail}")]
    InvalidElfFile { detail: String },
    /// The file that the code was loaded from is marked as being for another kind of processor.
    #[error("it is not x86-64 code")]
    OtherArchitecture,
    /// Go and OCaml 5 have their own rules for calls and stacks. C code that a Go program calls can still gain.
    #[error("it is {language} code, which does not keep to the System V ABI as the proof assumes")]
    ForeignCallingConvention { language: String },
    /// The file has neither a symbol nor unwind information that says where the function begins and ends. Building it
    /// with `-fasynchronous-unwind-tables` adds that information.
    #[error("its function cannot be found without unwind tables: build it with `-fasynchronous-unwind-tables`")]
    NoUnwindTables,
    /// The function is too long to search for loops. Moving the hot loop into a function of its own, which is not
    /// inlined, helps.
    #[error("its function has over {limit} instructions")]
    FunctionTooLong { limit: usize },
}
