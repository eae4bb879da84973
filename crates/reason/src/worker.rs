//! Why the worker gave a region no kernel, or withdrew it.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum WorkerReason {
    #[error("it is excluded by --exclude")]
    Excluded,
}
