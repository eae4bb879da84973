//! Why no faster order was found for a kernel's loops.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum ScheduleReason {
    #[error("no order was found for its loops")]
    NoOrderFound,
}
