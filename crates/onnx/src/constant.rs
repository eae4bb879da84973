//! Tensors whose values are known, and reading them from a model or from the files beside it.

use crate::error::{ShapeError, TensorProblem};
use crate::limits::{MAX_ELEMENTS, MAX_RANK};
use crate::proto;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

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
pub fn elements(shape: &[usize]) -> Result<usize, ShapeError> {
    if shape.len() > MAX_RANK {
        return Err(ShapeError::TooManyDimensions(shape.len()));
    }
    if shape.iter().fold(1, |count: usize, len| count.saturating_mul(*len.max(&1))) > MAX_ELEMENTS {
        return Err(ShapeError::TooManyElements(shape.into()));
    }
    Ok(shape.iter().product())
}

pub fn lengths(dims: &[i64]) -> Result<Vec<usize>, ShapeError> {
    let shape = dims.iter().map(|len| usize::try_from(*len).map_err(|_| ShapeError::NegativeLength(*len)));
    shape.collect::<Result<Vec<_>, _>>().and_then(|shape| elements(&shape).and(Ok(shape)))
}

pub fn dense_strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// The position of each element in order, in memory that has these steps along the axes.
pub fn positions(shape: &[usize], steps: &[isize], first: usize) -> impl Iterator<Item = usize> + use<> {
    struct Axis {
        counter: usize,
        len: usize,
        step: isize,
    }
    let mut axes = Vec::from_iter(shape.iter().zip(steps).map(|(&len, &step)| Axis { counter: 0, len, step }));
    let mut next = first as isize;
    (0..shape.iter().product()).map(move |_: usize| {
        let position = next as usize;
        for axis in axes.iter_mut().rev() {
            axis.counter += 1;
            next += axis.step;
            if axis.counter < axis.len {
                break;
            }
            axis.counter = 0;
            next -= axis.step * axis.len as isize;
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
    pub fn read(tensor: &proto::Tensor, folder: &Path) -> Result<Constant, TensorProblem> {
        let shape = lengths(&tensor.dims)?;
        let count = elements(&shape)?;
        let bytes = match tensor.data_type {
            proto::FLOAT | proto::INT32 => 4,
            proto::INT64 => 8,
            proto::BOOL => 1,
            other => return Err(TensorProblem::UnsupportedType(other)),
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
            return Err(TensorProblem::ValueCount { shape, needed: count, found: values.len() });
        }
        Ok(Constant { shape, values })
    }
}

fn external(tensor: &proto::Tensor, folder: &Path, bytes: usize) -> Result<Vec<u8>, TensorProblem> {
    let entry = |key: &str| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    let number = |key: &'static str, default: u64| {
        entry(key).map_or(Ok(default), |text| text.parse().map_err(|_| TensorProblem::NotANumber { key }))
    };
    let location = entry("location").ok_or(TensorProblem::NoLocation)?;
    let offset = number("offset", 0)?;
    let unreadable = |error| TensorProblem::FileUnreadable { file: location.clone(), error };
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    if !path.starts_with(folder.canonicalize().map_err(unreadable)?) || !path.is_file() {
        return Err(TensorProblem::FileOutsideFolder { file: location.clone() });
    }
    let file = File::open(path).map_err(unreadable)?;
    let available = file.metadata().map_err(unreadable)?.len().saturating_sub(offset).min(number("length", u64::MAX)?);
    if available < bytes as u64 {
        return Err(TensorProblem::FileTooShort { file: location.clone(), needed: bytes, available });
    }
    let mut data = vec![0; bytes];
    file.read_exact_at(&mut data, offset).map_err(unreadable).and(Ok(data))
}
