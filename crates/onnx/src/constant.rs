//! Tensors whose values are known, and reading them from a model or from the files beside it.

use crate::{Result, printable, proto};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub const MAX_RANK: usize = 8;
const MAX_ELEMENTS: usize = 1 << 28;

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Floats(Vec<f32>),
    Integers(Vec<i64>),
}

/// The last dimension runs fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    pub shape: Vec<usize>,
    pub values: Values,
}

/// How many elements a shape has, if it is within the limits.
pub fn elements(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        return Err(format!("a tensor has {} dimensions, and the limit is {MAX_RANK}", shape.len()));
    }
    if shape.iter().fold(1, |count: usize, len| count.saturating_mul(*len.max(&1))) > MAX_ELEMENTS {
        return Err(format!("a tensor of shape {shape:?} is over the limit of 2^28 elements"));
    }
    Ok(shape.iter().product())
}

pub fn lengths(dims: &[i64]) -> Result<Vec<usize>> {
    let shape = dims.iter().map(|len| usize::try_from(*len).map_err(|_| format!("a dimension is {len}")));
    shape.collect::<Result<Vec<_>>>().and_then(|shape| elements(&shape).and(Ok(shape)))
}

pub fn dense_strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// The position of each element in order, in memory that has these steps along the axes.
pub fn positions(shape: &[usize], steps: &[isize], first: usize) -> impl Iterator<Item = usize> + use<> {
    let mut axes: Vec<(usize, usize, isize)> = shape.iter().zip(steps).map(|(len, step)| (0, *len, *step)).collect();
    let mut next = first as isize;
    (0..shape.iter().product()).map(move |_: usize| {
        let position = next as usize;
        for (counter, len, step) in axes.iter_mut().rev() {
            (*counter, next) = (*counter + 1, next + *step);
            if counter < len {
                break;
            }
            (*counter, next) = (0, next - *step * *len as isize);
        }
        position
    })
}

impl Values {
    pub fn floats(&self) -> Option<&[f32]> {
        if let Values::Floats(values) = self { Some(values) } else { None }
    }

    pub fn integers(&self) -> Option<&[i64]> {
        if let Values::Integers(values) = self { Some(values) } else { None }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Values::Floats(values) => values.len(),
            Values::Integers(values) => values.len(),
        }
    }

    pub(crate) fn select(&self, positions: impl Iterator<Item = usize>) -> Values {
        match self {
            Values::Floats(values) => Values::Floats(positions.map(|at| values[at]).collect()),
            Values::Integers(values) => Values::Integers(positions.map(|at| values[at]).collect()),
        }
    }

    pub fn to_floats(&self) -> Vec<f32> {
        match self {
            Values::Floats(values) => values.clone(),
            Values::Integers(values) => values.iter().map(|value| *value as f32).collect(),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Values::Floats(values) => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
            Values::Integers(values) => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        }
    }
}

impl Constant {
    /// External data must lie in `folder` or below it.
    pub fn read(tensor: &proto::Tensor, folder: &Path) -> Result<Constant> {
        let shape = lengths(&tensor.dims)?;
        let count = elements(&shape)?;
        let bytes = match tensor.data_type {
            proto::FLOAT | proto::INT32 => 4,
            proto::INT64 => 8,
            proto::BOOL => 1,
            other => return Err(format!("its type is number {other}, and only float, int32, int64 and bool are read")),
        };
        let outside =
            (!tensor.external_data.is_empty()).then(|| external(tensor, folder, count * bytes)).transpose()?;
        let raw = outside.as_deref().unwrap_or(&tensor.raw_data);
        let values = match (tensor.data_type, raw.is_empty()) {
            (proto::FLOAT, true) => Values::Floats(tensor.float_data.clone()),
            (proto::INT64, true) => Values::Integers(tensor.int64_data.clone()),
            (_, true) => Values::Integers(tensor.int32_data.iter().map(|value| (*value).into()).collect()),
            (proto::FLOAT, _) => Values::Floats(raw.as_chunks().0.iter().map(|b| f32::from_le_bytes(*b)).collect()),
            (proto::INT64, _) => Values::Integers(raw.as_chunks().0.iter().map(|b| i64::from_le_bytes(*b)).collect()),
            (proto::INT32, _) => {
                Values::Integers(raw.as_chunks().0.iter().map(|b| i32::from_le_bytes(*b).into()).collect())
            }
            _ => Values::Integers(raw.iter().map(|byte| (*byte).into()).collect()),
        };
        if values.len() != count {
            return Err(format!("its shape {shape:?} needs {count} values, and it has {}", values.len()));
        }
        Ok(Constant { shape, values })
    }
}

fn external(tensor: &proto::Tensor, folder: &Path, bytes: usize) -> Result<Vec<u8>> {
    let entry = |key: &str| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    let number = |key: &str, default: u64| {
        entry(key).map_or(Ok(default), |text| text.parse().map_err(|_| format!("its {key} is not a number")))
    };
    let location = entry("location").ok_or("its external data has no location")?;
    let (offset, name) = (number("offset", 0)?, printable(location));
    let unreadable = |why: std::io::Error| format!("its file {name} cannot be read: {why}");
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    if !path.starts_with(folder.canonicalize().map_err(unreadable)?) || !path.is_file() {
        return Err(format!("{name} is not a file inside the model's folder"));
    }
    let file = File::open(path).map_err(unreadable)?;
    let available = file.metadata().map_err(unreadable)?.len().saturating_sub(offset).min(number("length", u64::MAX)?);
    if available < bytes as u64 {
        return Err(format!("it needs {bytes} bytes of {name}, which has {available} for it"));
    }
    let mut data = vec![0; bytes];
    file.read_exact_at(&mut data, offset).map_err(unreadable).and(Ok(data))
}
