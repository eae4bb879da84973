//! The header of a `.npy` file: a Python dictionary with three keys.

use crate::error::FileProblem;
use crate::header::{Element, Header, read_bytes};
use std::io::Read;

const MAX_HEADER_BYTES: usize = 10_000;

/// The text after a key's colon.
fn entry<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("'{key}'"))?.1.trim_start().strip_prefix(':')?.trim_start())
}

fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.strip_prefix(open)?.split_once(close)?.0)
}

/// The first four bytes have been read.
fn read_header_text(reader: &mut dyn Read) -> Result<Vec<u8>, FileProblem> {
    let len = match read_bytes(reader)? {
        [b'P', b'Y', 1, _] => u16::from_le_bytes(read_bytes(reader)?).into(),
        [b'P', b'Y', 2 | 3, _] => u32::from_le_bytes(read_bytes(reader)?) as usize,
        _ => return Err(FileProblem::UnknownFormat),
    };
    let mut text = vec![0; Some(len).filter(|len| *len <= MAX_HEADER_BYTES).ok_or(FileProblem::DamagedNpyHeader)?];
    reader.read_exact(&mut text)?;
    Ok(text)
}

/// The data of a file as it is stored, which must be `len` bytes. Its elements may have any type, as the images that
/// `outboard trace` keeps do.
pub fn read_npy_bytes(path: &std::path::Path, len: usize) -> Result<Vec<u8>, FileProblem> {
    let mut file = std::fs::File::open(path)?;
    if read_bytes(&mut file)? != *b"\x93NUM" {
        return Err(FileProblem::UnknownFormat);
    }
    read_header_text(&mut file)?;
    let mut bytes = Vec::new();
    file.take(len as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() == len { Ok(bytes) } else { Err(FileProblem::OtherLength { wanted: len }) }
}

/// The first four bytes have been read.
pub fn read_header(reader: &mut dyn Read) -> Result<Header, FileProblem> {
    let text = String::from_utf8_lossy(&read_header_text(reader)?).replace('"', "'");
    let kind = enclosed(entry(&text, "descr").ok_or(FileProblem::DamagedNpyHeader)?, '\'', '\'')
        .ok_or(FileProblem::StructuredType)?;
    let element = match kind.trim_start_matches(['<', '>', '|', '=']) {
        "u1" | "b1" => Element::U8,
        "i1" => Element::I8,
        "i2" => Element::I16,
        "i4" => Element::I32,
        "i8" => Element::I64,
        "f4" => Element::F32,
        "f8" => Element::F64,
        _ => return Err(FileProblem::UnsupportedType(kind.into())),
    };
    let lens = entry(&text, "shape").and_then(|rest| enclosed(rest, '(', ')')).ok_or(FileProblem::DamagedNpyHeader)?;
    let lens = lens.split(',').map(|len| len.trim().trim_end_matches('L')).filter(|len| !len.is_empty());
    Ok(Header {
        shape: lens.map(|len| len.parse().ok()).collect::<Option<_>>().ok_or(FileProblem::DamagedNpyHeader)?,
        element,
        is_big_endian: kind.starts_with('>'),
        is_column_major: entry(&text, "fortran_order").ok_or(FileProblem::DamagedNpyHeader)?.starts_with("True"),
    })
}

/// What goes before the data. `kind` is NumPy's name for the type, such as `<f4`.
pub fn npy_header(kind: &str, shape: &[usize]) -> Vec<u8> {
    const PREFIX: usize = 10;
    let lens: String = shape.iter().map(|len| format!("{len},")).collect();
    let text = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({lens}), }}");
    let len = (PREFIX + text.len() + 1).next_multiple_of(64) - PREFIX;
    [b"\x93NUMPY\x01\x00", &(len as u16).to_le_bytes()[..], format!("{text:0$}\n", len - 1).as_bytes()].concat()
}
