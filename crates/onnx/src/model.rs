//! A model as its file gives it, with every operator known to be supported.

use crate::constant::Constant;
use crate::proto;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// One of a model's inputs.
#[derive(Clone, Debug)]
pub struct ModelInput {
    pub name: String,
    pub is_float: bool,
    /// `None` for a length that the caller chooses.
    pub shape: Vec<Option<usize>>,
}

pub struct Model {
    /// Those that have no stored value.
    pub inputs: Vec<ModelInput>,
    pub outputs: Vec<String>,
    pub(crate) opset: i64,
    pub(crate) nodes: Vec<proto::Node>,
    pub(crate) weights: HashMap<String, Arc<Constant>>,
    pub(crate) folder: PathBuf,
}
