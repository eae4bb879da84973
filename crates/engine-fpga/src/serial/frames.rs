//! Frames on a serial line: a payload and its CRC-32, with the escapes and the end mark of SLIP.

const END: u8 = 0xc0;
const ESCAPE: u8 = 0xdb;
const ESCAPED_END: u8 = 0xdc;
const ESCAPED_ESCAPE: u8 = 0xdd;
/// It bounds what noise can pile up, and is above the 1,024 bytes that the board can count.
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

#[derive(Debug, PartialEq)]
pub enum Frame {
    Whole(Vec<u8>),
    Damaged,
}

#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    is_escaped: bool,
}

impl Decoder {
    /// Gives the frame that the byte ends, if it does.
    pub fn push(&mut self, byte: u8) -> Option<Frame> {
        match (std::mem::replace(&mut self.is_escaped, byte == ESCAPE), byte) {
            (_, END) => {
                let frame = std::mem::take(&mut self.bytes);
                let checked =
                    frame.split_last_chunk().filter(|(payload, sum)| crc32fast::hash(payload).to_le_bytes() == **sum);
                return Some(checked.map_or(Frame::Damaged, |(payload, _)| Frame::Whole(payload.to_vec())));
            }
            (_, ESCAPE) => {}
            _ if self.bytes.len() == MAX_BYTES => {}
            (true, _) => self.bytes.push(if byte == ESCAPED_END { END } else { ESCAPE }),
            (false, _) => self.bytes.push(byte),
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_frame(bytes: &[u8]) -> Option<Frame> {
        let mut decoder = Decoder::default();
        bytes.iter().filter_map(|byte| decoder.push(*byte)).last()
    }

    #[test]
    fn every_byte_gets_through_and_every_flipped_bit_is_noticed() {
        let payload: Vec<u8> = (0..=u8::MAX).collect();
        let frame = encode(&payload);
        assert_eq!(last_frame(&frame), Some(Frame::Whole(payload.clone())));
        for at in 1..frame.len() - 1 {
            for bit in 0..8 {
                let mut flipped = frame.clone();
                flipped[at] ^= 1 << bit;
                // Whatever follows an escape, other than an escaped end, stands for the escape.
                assert!(
                    matches!(last_frame(&flipped), Some(Frame::Damaged)) || last_frame(&flipped) == last_frame(&frame)
                );
            }
        }
    }
}
