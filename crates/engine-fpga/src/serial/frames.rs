//! Frames on a serial line: a payload and its CRC-32, with the escapes and the end mark of SLIP.

const END: u8 = 0xc0;
const ESCAPE: u8 = 0xdb;
const ESCAPED_END: u8 = 0xdc;
const ESCAPED_ESCAPE: u8 = 0xdd;
const MAX_BYTES: usize = 1100;

/// The first mark ends whatever noise has come before.
pub fn encode(payload: &[u8]) -> Vec<u8> {
    let mut frame = vec![END];
    for byte in payload.iter().copied().chain(crc32fast::hash(payload).to_le_bytes()) {
        match byte {
            END => frame.extend([ESCAPE, ESCAPED_END]),
            ESCAPE => frame.extend([ESCAPE, ESCAPED_ESCAPE]),
            plain => frame.push(plain),
        }
    }
    frame.push(END);
    frame
}

#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    is_escaped: bool,
}

impl Decoder {
    /// At the end of a frame, gives its payload unless it is damaged.
    pub fn push(&mut self, byte: u8) -> Option<Option<Vec<u8>>> {
        match (std::mem::replace(&mut self.is_escaped, byte == ESCAPE), byte) {
            (_, END) => {
                let frame = std::mem::take(&mut self.bytes);
                let checked =
                    frame.split_last_chunk().filter(|(payload, sum)| crc32fast::hash(payload).to_le_bytes() == **sum);
                return Some(checked.map(|(payload, _)| payload.to_vec()));
            }
            (_, ESCAPE) => {}
            _ if self.bytes.len() == MAX_BYTES => {}
            (true, _) => self.bytes.push(if byte == ESCAPED_END { END } else { ESCAPE }),
            (false, _) => self.bytes.push(byte),
        }
        None
    }
}
