//! Why a loop nest could not be proved to be a kernel.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum LiftReason {
    #[error("a loop's exit depends on data")]
    ExitDependsOnData,
}
