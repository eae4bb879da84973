//! The header of an IDX file, the format of MNIST.

use crate::error::FileProblem;
use crate::header::{Element, Header, read_bytes};
use std::io::Read;

/// The first four bytes have been read. `kind` and `rank` are the last two of them.
pub fn read_header(kind: u8, rank: u8, reader: &mut dyn Read) -> Result<Header, FileProblem> {
    let element = match kind {
        0x08 => Element::U8,
        0x09 => Element::I8,
        0x0b => Element::I16,
        0x0c => Element::I32,
        0x0d => Element::F32,
        0x0e => Element::F64,
        _ => return Err(FileProblem::UnknownFormat),
    };
    let lens = (0..rank).map(|_| read_bytes(reader).map(|len| u32::from_be_bytes(len) as usize));
    Ok(Header { shape: lens.collect::<Result<_, _>>()?, element, is_big_endian: true, is_column_major: false })
}
