//! Reads a model's file, and refuses at once what no shape of its inputs could make usable.

use crate::constant::Constant;
use crate::error::{ModelError, printable};
use crate::import;
use crate::limits::{MAX_FILE_BYTES, MAX_NODES, MAX_RANK, MAX_WEIGHTS};
use crate::model::{Model, ModelInput};
use crate::proto::{self, Message};
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn check_operators(nodes: &[proto::Node]) -> Result<(), ModelError> {
    let mut unknown: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for node in nodes.iter().filter(|node| !is_standard(&node.domain) || import::operator(&node.op_type).is_none()) {
        let domain = if is_standard(&node.domain) { String::new() } else { format!("{}.", node.domain) };
        unknown.entry(printable(&(domain + &node.op_type))).or_default().push(printable(node.label()));
    }
    if unknown.is_empty() { Ok(()) } else { Err(ModelError::UnsupportedOperators(unknown)) }
}

fn input(info: &proto::ValueInfo) -> Result<ModelInput, ModelError> {
    let tensor = info.ty.as_ref().and_then(|ty| ty.tensor_type.as_ref());
    let tensor = tensor.ok_or_else(|| ModelError::InputNotATensor(info.name.clone()))?;
    let dims = tensor.shape.as_ref().map(|shape| &shape.dim).filter(|dims| dims.len() <= MAX_RANK);
    let dims = dims.ok_or_else(|| ModelError::InputWithoutShape(info.name.clone()))?;
    let shape = dims.iter().map(|dim| usize::try_from(dim.dim_value?).ok()).collect();
    Ok(ModelInput { name: info.name.clone(), is_float: tensor.elem_type == proto::FLOAT, shape })
}

impl Model {
    pub fn read(path: &Path) -> Result<Model, ModelError> {
        let (file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        let about = file.metadata()?;
        if !about.is_file() || about.len() > MAX_FILE_BYTES {
            return Err(ModelError::NotAFileWithinLimit);
        }
        (&file).read_to_end(&mut bytes)?;
        Model::decode(bytes, path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))
    }

    /// `folder` holds the external weights, if there are any.
    pub fn decode(bytes: Vec<u8>, folder: &Path) -> Result<Model, ModelError> {
        let model = proto::Model::decode(prost::bytes::Bytes::from(bytes)).map_err(|_| ModelError::Damaged)?;
        let opset = model.opset_import.iter().find(|set| is_standard(&set.domain)).map(|set| set.version);
        let graph = model.graph.filter(|graph| !graph.output.is_empty()).ok_or(ModelError::Damaged)?;
        if graph.node.len() > MAX_NODES {
            return Err(ModelError::TooManyNodes(graph.node.len()));
        }
        check_operators(&graph.node)?;
        let (mut weights, mut count) = (HashMap::new(), 0);
        for tensor in &graph.initializer {
            let named = |problem| ModelError::Tensor { name: tensor.name.clone(), problem };
            let constant = Constant::read(tensor, folder).map_err(named)?;
            // Many tensors may name the same bytes of an external file.
            count += constant.values.len();
            if count > MAX_WEIGHTS {
                return Err(ModelError::TooManyWeights);
            }
            weights.insert(tensor.name.clone(), Arc::new(constant));
        }
        let inputs = graph.input.iter().filter(|input| !weights.contains_key(&input.name));
        Ok(Model {
            inputs: inputs.map(input).collect::<Result<_, _>>()?,
            outputs: graph.output.into_iter().map(|output| output.name).collect(),
            opset: opset.ok_or(ModelError::Damaged)?,
            nodes: graph.node,
            weights,
            folder: folder.into(),
        })
    }
}
