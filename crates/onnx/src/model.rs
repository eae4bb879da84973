//! A model as its file gives it, with every operator known to be supported.

use crate::constant::{Constant, MAX_RANK};
use crate::proto::{self, Message};
use crate::{Result, import, printable};
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Protocol buffers allow no more.
const MAX_FILE_BYTES: u64 = 2 << 30;
const MAX_NODES: usize = 20_000;
const MAX_WEIGHTS: usize = 1 << 30;

/// One of a model's inputs.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub is_float: bool,
    /// `None` for a length that the caller chooses.
    pub shape: Vec<Option<usize>>,
}

pub struct Model {
    /// Those that have no stored value.
    pub inputs: Vec<Port>,
    pub outputs: Vec<String>,
    pub(crate) opset: i64,
    pub(crate) nodes: Vec<proto::Node>,
    pub(crate) weights: HashMap<String, Arc<Constant>>,
    pub(crate) folder: PathBuf,
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn check_operators(nodes: &[proto::Node]) -> Result<()> {
    let mut unknown: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for node in nodes.iter().filter(|node| !is_standard(&node.domain) || import::operator(&node.op_type).is_none()) {
        let domain = if is_standard(&node.domain) { String::new() } else { format!("{}.", node.domain) };
        unknown.entry(printable(&(domain + &node.op_type))).or_default().push(printable(node.label()));
    }
    let listed: Vec<_> = unknown.iter().map(|(operator, names)| format!("{operator} ({})", names.join(", "))).collect();
    if listed.is_empty() { Ok(()) } else { Err(format!("these operators are not supported: {}", listed.join("; "))) }
}

fn port(info: &proto::ValueInfo) -> Result<Port> {
    let name = printable(&info.name);
    let tensor = info.ty.as_ref().and_then(|ty| ty.tensor_type.as_ref());
    let tensor = tensor.ok_or_else(|| format!("the input {name} is not a tensor"))?;
    let dims = tensor.shape.as_ref().map(|shape| &shape.dim).filter(|dims| dims.len() <= MAX_RANK);
    let dims = dims.ok_or_else(|| format!("the input {name} needs a shape of up to {MAX_RANK} dimensions"))?;
    let shape = dims.iter().map(|dim| usize::try_from(dim.dim_value?).ok()).collect();
    Ok(Port { name: info.name.clone(), is_float: tensor.elem_type == proto::FLOAT, shape })
}

impl Model {
    pub fn read(path: &Path) -> Result<Model> {
        let unreadable = |why: std::io::Error| format!("it cannot be read: {why}");
        let (file, mut bytes) = (std::fs::File::open(path).map_err(unreadable)?, Vec::new());
        let about = file.metadata().map_err(unreadable)?;
        if !about.is_file() || about.len() > MAX_FILE_BYTES {
            return Err("a model must be a file of at most 2 GiB".into());
        }
        (&file).read_to_end(&mut bytes).map_err(unreadable)?;
        Model::decode(bytes, path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))
    }

    /// `folder` holds the external weights, if there are any.
    pub fn decode(bytes: Vec<u8>, folder: &Path) -> Result<Model> {
        const DAMAGED: &str = "it is cut short, damaged, or not an ONNX model";
        let model = proto::Model::decode(prost::bytes::Bytes::from(bytes)).map_err(|_| DAMAGED)?;
        let opset = model.opset_import.iter().find(|set| is_standard(&set.domain)).map(|set| set.version);
        let graph = model.graph.filter(|graph| !graph.output.is_empty()).ok_or(DAMAGED)?;
        if graph.node.len() > MAX_NODES {
            return Err(format!("it has {} nodes, and the limit is {MAX_NODES}", graph.node.len()));
        }
        check_operators(&graph.node)?;
        let (mut weights, mut count) = (HashMap::new(), 0);
        for tensor in &graph.initializer {
            let named = |why: String| format!("the tensor {} cannot be used: {why}", printable(&tensor.name));
            let constant = Constant::read(tensor, folder).map_err(named)?;
            // Many tensors may name the same bytes of an external file.
            count += constant.values.len();
            if count > MAX_WEIGHTS {
                return Err("its weights are over the limit of 2^30 values".into());
            }
            weights.insert(tensor.name.clone(), Arc::new(constant));
        }
        let inputs = graph.input.iter().filter(|input| !weights.contains_key(&input.name));
        Ok(Model {
            inputs: inputs.map(port).collect::<Result<_>>()?,
            outputs: graph.output.into_iter().map(|output| output.name).collect(),
            opset: opset.ok_or(DAMAGED)?,
            nodes: graph.node,
            weights,
            folder: folder.into(),
        })
    }
}
