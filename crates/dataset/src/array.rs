//! Arrays of numbers in NumPy's or MNIST's format, gzipped or not.

use crate::error::{DatasetError, FileProblem};
use crate::header::{Element, Header, read_bytes};
use crate::{idx, npy};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// An array is read whole. A judgement of how much memory a workstation can spare for that.
const MAX_BYTES: usize = 8 << 30;
/// As many as a model's tensors may have.
const MAX_RANK: usize = 8;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// The last axis runs fastest.
#[derive(Debug)]
pub struct Array {
    pub shape: Vec<usize>,
    pub(crate) element: Element,
    /// Little-endian.
    bytes: Vec<u8>,
}

fn to_row_major(bytes: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let source =
        |at: usize| shape.iter().rev().fold((at, 0), |(rest, from), len| (rest / len, from * len + rest % len)).1;
    (0..bytes.len() / size).flat_map(|at| &bytes[source(at) * size..][..size]).copied().collect()
}

impl Array {
    pub fn open(path: &Path) -> Result<Array, DatasetError> {
        let read = || Array::read(BufReader::new(std::fs::File::open(path)?));
        read().map_err(|problem| problem.in_file(path))
    }

    pub fn read(mut reader: impl BufRead) -> Result<Array, FileProblem> {
        if reader.fill_buf()?.starts_with(&GZIP) {
            return Array::read_plain(&mut flate2::bufread::MultiGzDecoder::new(reader));
        }
        Array::read_plain(&mut reader)
    }

    fn read_plain(reader: &mut dyn Read) -> Result<Array, FileProblem> {
        let Header { shape, element, is_big_endian, is_column_major } = match read_bytes(reader)? {
            [0, 0, kind, rank] => idx::read_header(kind, rank, reader)?,
            npy::START => npy::read_header(reader)?,
            _ => return Err(FileProblem::UnknownFormat),
        };
        if shape.len() > MAX_RANK {
            return Err(FileProblem::TooManyDimensions { rank: shape.len(), limit: MAX_RANK });
        }
        if shape.iter().fold(element.bytes(), |bytes, len| bytes.saturating_mul(*len.max(&1))) > MAX_BYTES {
            return Err(FileProblem::ArrayTooLarge { shape, max_bytes: MAX_BYTES });
        }
        let (wanted, mut bytes) = (shape.iter().product::<usize>() * element.bytes(), Vec::new());
        // Asking for one byte more finds data that the header leaves out, and makes gzip check its sum.
        reader.take(wanted as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > wanted {
            return Err(FileProblem::TooMuchData { claimed: wanted });
        } else if bytes.len() < wanted {
            return Err(FileProblem::TooLittleData { claimed: wanted, found: bytes.len() });
        }
        if is_big_endian && element.bytes() > 1 {
            bytes.chunks_mut(element.bytes()).for_each(<[u8]>::reverse);
        }
        let bytes = if is_column_major { to_row_major(&bytes, &shape, element.bytes()) } else { bytes };
        Ok(Array { shape, element, bytes })
    }

    /// Converts the elements from number `first` on.
    pub(crate) fn fill(&self, first: usize, values: &mut [f32]) {
        fn each<const N: usize>(bytes: &[u8], values: &mut [f32], convert: impl Fn([u8; N]) -> f32) {
            values.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, bytes)| *value = convert(*bytes));
        }
        let bytes = &self.bytes[first * self.element.bytes()..];
        match self.element {
            Element::U8 => each(bytes, values, |[byte]| byte.into()),
            Element::I8 => each(bytes, values, |bytes| i8::from_le_bytes(bytes).into()),
            Element::I16 => each(bytes, values, |bytes| i16::from_le_bytes(bytes).into()),
            Element::I32 => each(bytes, values, |bytes| i32::from_le_bytes(bytes) as f32),
            Element::I64 => each(bytes, values, |bytes| i64::from_le_bytes(bytes) as f32),
            Element::F32 => each(bytes, values, f32::from_le_bytes),
            Element::F64 => each(bytes, values, |bytes| f64::from_le_bytes(bytes) as f32),
        }
    }

    pub fn floats(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.bytes.len() / self.element.bytes()];
        self.fill(0, &mut values);
        values
    }

    /// `None` for an array of floats.
    pub fn integers(&self) -> Option<Vec<i64>> {
        Some(match self.element {
            Element::F32 | Element::F64 => return None,
            Element::I64 => self.bytes.as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes)).collect(),
            Element::I32 => self.bytes.as_chunks().0.iter().map(|bytes| i32::from_le_bytes(*bytes).into()).collect(),
            _ => self.floats().into_iter().map(|value| value as i64).collect(),
        })
    }
}
