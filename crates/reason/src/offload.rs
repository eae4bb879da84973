//! Why an engine outside the program did not run a kernel.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum OffloadReason {
    #[error("the arrays are too large for its memory, or too scattered")]
    TooLargeForEngine,
}
