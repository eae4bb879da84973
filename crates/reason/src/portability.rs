//! Why a kernel would not mean the same outside its program, and so runs on the cores only.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum PortabilityReason {
    /// Another engine's `exp` or `sin` would differ in the last bit.
    #[error("it calls `{function}`, which only the program's own library computes exactly")]
    KernelCallsLibrary { function: String },
    /// A matrix that is one block of memory can go to another engine.
    #[error("it has a table of row pointers, which mean nothing outside the program")]
    KernelHasRowPointers,
    /// Which memory the kernel reads is not known before it runs, so that cannot be sent.
    #[error("it reads from addresses that are data, which mean nothing outside the program")]
    KernelGathers,
    /// The kernel must be able to hand an iteration back to the original.
    #[error("it leaves a rare branch to the program's own code")]
    KernelEscapes,
    /// Other engines get a kernel as text, in one message.
    #[error("its kernel's text is over {kibibytes} KiB")]
    KernelTextTooLong { kibibytes: usize },
}
