//! Arrays of numbers in NumPy's or MNIST's format, gzipped or not.

use crate::{Result, in_file, npy};
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

const MAX_BYTES: usize = 8 << 30;
const MAX_RANK: usize = 8;
const GZIP: [u8; 2] = [0x1f, 0x8b];
pub const UNKNOWN: &str = "it is not a .npy, IDX, PNG or JPEG file";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    U8,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

#[derive(Debug)]
pub struct Header {
    pub shape: Vec<usize>,
    pub element: Element,
    pub is_big_endian: bool,
    /// Whether the first axis runs fastest.
    pub is_column_major: bool,
}

/// The last axis runs fastest.
#[derive(Debug)]
pub struct Array {
    pub shape: Vec<usize>,
    pub(crate) element: Element,
    /// Little-endian.
    bytes: Vec<u8>,
}

impl Element {
    fn bytes(self) -> usize {
        [1, 1, 2, 4, 8, 4, 8][self as usize]
    }
}

pub fn unreadable(why: std::io::Error) -> String {
    if why.kind() == ErrorKind::UnexpectedEof { "it is cut short".into() } else { format!("it cannot be read: {why}") }
}

pub fn next<const N: usize>(reader: &mut dyn Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map_err(unreadable).and(Ok(bytes))
}

fn idx_header(kind: u8, rank: u8, reader: &mut dyn Read) -> Result<Header> {
    let element = match kind {
        0x08 => Element::U8,
        0x09 => Element::I8,
        0x0b => Element::I16,
        0x0c => Element::I32,
        0x0d => Element::F32,
        0x0e => Element::F64,
        _ => return Err(UNKNOWN.into()),
    };
    let shape = (0..rank).map(|_| Ok(u32::from_be_bytes(next(reader)?) as usize)).collect::<Result<_>>()?;
    Ok(Header { shape, element, is_big_endian: true, is_column_major: false })
}

fn to_row_major(bytes: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let source =
        |at: usize| shape.iter().rev().fold((at, 0), |(rest, from), len| (rest / len, from * len + rest % len)).1;
    (0..bytes.len() / size).flat_map(|at| &bytes[source(at) * size..][..size]).copied().collect()
}

impl Array {
    pub fn open(path: &Path) -> Result<Array> {
        in_file(path, std::fs::File::open(path).map_err(unreadable).and_then(|file| Array::read(BufReader::new(file))))
    }

    pub fn read(mut reader: impl BufRead) -> Result<Array> {
        if reader.fill_buf().map_err(unreadable)?.starts_with(&GZIP) {
            return Array::read_plain(&mut flate2::bufread::MultiGzDecoder::new(reader));
        }
        Array::read_plain(&mut reader)
    }

    fn read_plain(reader: &mut dyn Read) -> Result<Array> {
        let Header { shape, element, is_big_endian, is_column_major } = match next(reader)? {
            [0, 0, kind, rank] => idx_header(kind, rank, reader)?,
            [0x93, b'N', b'U', b'M'] => npy::read_header(reader)?,
            _ => return Err(UNKNOWN.into()),
        };
        if shape.len() > MAX_RANK {
            return Err(format!("it has {} dimensions, and the limit is {MAX_RANK}", shape.len()));
        }
        if shape.iter().fold(element.bytes(), |bytes, len| bytes.saturating_mul(*len.max(&1))) > MAX_BYTES {
            return Err(format!("its header claims the shape {shape:?}, which is over the limit of 8 GiB"));
        }
        let (wanted, mut bytes) = (shape.iter().product::<usize>() * element.bytes(), Vec::new());
        // Asking for one byte more finds data that the header leaves out, and makes gzip check its sum.
        reader.take(wanted as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() != wanted {
            let found = if bytes.len() > wanted { "more".into() } else { bytes.len().to_string() };
            return Err(format!("its header claims {wanted} bytes of data, and it has {found}"));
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
