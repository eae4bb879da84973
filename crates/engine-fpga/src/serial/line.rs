//! The settings of a serial line.

use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Parity {
    None,
    Odd,
    Even,
}

/// Its characters have 8 bits, as frames need.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub baud: u32,
    pub parity: Parity,
    pub stop_bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum LineError {
    #[error("the baud rate is a number from {} to {}", Line::BAUDS.start(), Line::BAUDS.end())]
    BadBaud,
    #[error("after the comma come 8 data bits, N, O or E for parity, and 1 or 2 stop bits, as in 8N1")]
    BadFraming,
}

impl Line {
    pub const BAUDS: RangeInclusive<u32> = 2400..=3_000_000;

    pub fn at(baud: u32) -> Line {
        Line { baud, parity: Parity::None, stop_bits: 1 }
    }

    /// The time of so many bytes on the wire.
    pub fn seconds(&self, bytes: u64) -> f64 {
        bytes as f64 * f64::from(9 + u32::from(self.parity != Parity::None) + self.stop_bits) / f64::from(self.baud)
    }
}

/// `BAUD`, or with the framing of a character `BAUD,8E2`.
impl std::str::FromStr for Line {
    type Err = LineError;
    fn from_str(text: &str) -> Result<Line, LineError> {
        let (baud, framing) = text.split_once(',').unwrap_or((text, "8N1"));
        let baud = baud.trim().parse().ok().filter(|baud| Line::BAUDS.contains(baud));
        let baud = baud.ok_or(LineError::BadBaud)?;
        let (parity, stop) = match framing.trim().to_ascii_uppercase().as_bytes() {
            [b'8', b'N', stop @ (b'1' | b'2')] => (Parity::None, *stop),
            [b'8', b'O', stop @ (b'1' | b'2')] => (Parity::Odd, *stop),
            [b'8', b'E', stop @ (b'1' | b'2')] => (Parity::Even, *stop),
            _ => return Err(LineError::BadFraming),
        };
        Ok(Line { baud, parity, stop_bits: (stop - b'0').into() })
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{},8{}{}", self.baud, ["N", "O", "E"][self.parity as usize], self.stop_bits)
    }
}
