//! The header of a `.npy` file, which is a Python dictionary. `npyz` reads and writes it.
//!
//! `npyz` trusts its file. It allocates whatever length the header claims for itself, and its parser recurses into
//! brackets, in time that doubles with each level. So both are bounded here before it sees the header. The data is read
//! by our own code, which takes memory only as bytes arrive.

use crate::error::FileProblem;
use crate::header::{Element, Header, read_bytes};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::io::Read;
use std::path::Path;

/// How every such file starts. `PY` and the version follow.
pub const START: [u8; 4] = *b"\x93NUM";
/// The limit that NumPy's own `load` has by default.
const MAX_HEADER_BYTES: u32 = 10_000;

/// `reader` has passed [`START`].
fn parse(reader: &mut dyn Read) -> Result<NpyHeader, FileProblem> {
    let len = match read_bytes(reader)? {
        [b'P', b'Y', 1, _] => u16::from_le_bytes(read_bytes(reader)?).into(),
        [b'P', b'Y', 2 | 3, _] => u32::from_le_bytes(read_bytes(reader)?),
        _ => return Err(FileProblem::UnknownFormat),
    };
    if len > MAX_HEADER_BYTES {
        return Err(FileProblem::DamagedNpyHeader);
    }
    let mut text = vec![0; len as usize];
    reader.read_exact(&mut text)?;
    // An array of plain numbers has two brackets: the dictionary's and the shape's. A structure's fields are a list.
    if text.windows(2).any(|pair| pair == b"[(") {
        return Err(FileProblem::StructuredType);
    } else if text.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return Err(FileProblem::DamagedNpyHeader);
    }
    // NumPy also reads Python 2's long integers, as in `3L`, and `=` for the machine's byte order. `npyz` does not.
    for at in 1..text.len() {
        text[at] = match (text[at - 1], text[at]) {
            (b'0'..=b'9', b'L') => b' ',
            (b'\'' | b'"', b'=') => b'<',
            (_, byte) => byte,
        };
    }
    let checked = [&START[..], b"PY\x03\x00", &len.to_le_bytes(), &text].concat();
    NpyHeader::from_reader(&checked[..]).map_err(|_| FileProblem::DamagedNpyHeader)
}

/// `reader` has passed [`START`].
pub fn read_header(reader: &mut dyn Read) -> Result<Header, FileProblem> {
    let header = parse(reader)?;
    let DType::Plain(ty) = header.dtype() else { return Err(FileProblem::StructuredType) };
    let element = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Uint | TypeChar::Bool, 1) => Element::U8,
        (TypeChar::Int, 1) => Element::I8,
        (TypeChar::Int, 2) => Element::I16,
        (TypeChar::Int, 4) => Element::I32,
        (TypeChar::Int, 8) => Element::I64,
        (TypeChar::Float, 4) => Element::F32,
        (TypeChar::Float, 8) => Element::F64,
        _ => return Err(FileProblem::UnsupportedType(ty.to_string())),
    };
    Ok(Header {
        shape: header.shape().iter().map(|len| *len as usize).collect(),
        element,
        is_big_endian: ty.endianness() == Endianness::Big,
        is_column_major: header.order() == Order::Fortran,
    })
}

/// The data of a file as it is stored, which must be `len` bytes. Its elements may have any type, as the images that
/// `outboard trace` keeps do.
pub fn read_npy_bytes(path: &Path, len: usize) -> Result<Vec<u8>, FileProblem> {
    let mut file = std::fs::File::open(path)?;
    if read_bytes(&mut file)? != START {
        return Err(FileProblem::UnknownFormat);
    }
    parse(&mut file)?;
    let mut bytes = Vec::new();
    file.take(len as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() == len { Ok(bytes) } else { Err(FileProblem::OtherLength { wanted: len }) }
}

/// What goes before data that is little-endian, with its last axis fastest.
pub fn npy_header(element: Element, shape: &[usize]) -> Vec<u8> {
    let name = match element {
        Element::U8 => "|u1",
        Element::I8 => "|i1",
        Element::I16 => "<i2",
        Element::I32 => "<i4",
        Element::I64 => "<i8",
        Element::F32 => "<f4",
        Element::F64 => "<f8",
    };
    WriteOptions::new_header_only()
        .dtype(DType::Plain(name.parse().expect("these are NumPy's names")))
        .shape(&Vec::from_iter(shape.iter().map(|len| *len as u64)))
        .writer(Vec::new())
        .write_header_only()
        .expect("writing to memory cannot fail")
}
