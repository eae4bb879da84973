//! What the header of an array's file says, in any format.

use std::io::Read;

/// The type of an array's numbers.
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

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Element::U8 | Element::I8 => 1,
            Element::I16 => 2,
            Element::I32 | Element::F32 => 4,
            Element::I64 | Element::F64 => 8,
        }
    }
}

pub fn read_bytes<const N: usize>(reader: &mut dyn Read) -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).and(Ok(bytes))
}
