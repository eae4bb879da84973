//! Board files, described in `docs/fpgas.md`.

use outboard_engine_fpga::serial::Line;
use outboard_engine_fpga::{Design, Resources};
use outboard_flow::document::{self, DocumentError};
use serde::Deserialize;

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: usize = 1 << 20;
const BUILT_IN: [(&str, &str); 4] = [
    ("zedboard", include_str!("../../../boards/zedboard.toml")),
    ("nexys-a7-100t", include_str!("../../../boards/nexys-a7-100t.toml")),
    ("versa-ecp5", include_str!("../../../boards/versa-ecp5.toml")),
    ("ice40-hx8k", include_str!("../../../boards/ice40-hx8k.toml")),
];
/// An estimate of what frames add to the bytes on a serial line: about 20 bytes of marks, sums and commands to 256.
const SERIAL_OVERHEAD: f64 = 1.08;
/// An assumed turnaround of a USB adapter, which is one frame of full-speed USB.
const SERIAL_LAUNCH_SECONDS: f64 = 1e-3;

/// The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum BoardError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("`megahertz` must be from 0.1 to 1000")]
    BadClock,
    #[error("`watts` must be from 0 to 1000")]
    BadPower,
    #[error("a Lattice part needs a `package`")]
    NoPackage,
    #[error("a board has either `[serial]` or `[dma]`")]
    NotOneLink,
    #[error("`baud` must be from {} to {}", Line::BAUDS.start(), Line::BAUDS.end())]
    BadBaud,
    #[error("`[dma]` is for a Zynq, whose family is xc7")]
    DmaWithoutZynq,
    #[error("the figures of `[dma]` must be positive, and below ten million")]
    BadDmaFigures,
}

#[derive(Debug, thiserror::Error)]
#[error("it must be one word of letters, digits, `_` and `-`")]
pub struct NotAWord;

/// An estimate for one run of a design.
#[derive(Clone, Copy, Debug)]
pub struct RunTime {
    pub seconds: f64,
    /// How long it keeps the link busy.
    pub link_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Xc7,
    Ecp5,
    Ice40,
}

/// Letters, digits, `_`, and `-` after the start.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Word(String);

impl std::fmt::Display for Word {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl TryFrom<String> for Word {
    type Error = NotAWord;
    fn try_from(text: String) -> Result<Word, NotAWord> {
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if is_plain && text.len() <= 60 { Ok(Word(text)) } else { Err(NotAWord) }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub pin: Word,
    pub standard: Option<Word>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Serial {
    pub baud: u32,
    clock: Pin,
    rx: Pin,
    tx: Pin,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dma {
    pub preset: Word,
    megabytes_per_second: f64,
    launch_microseconds: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    #[serde(rename = "version")]
    _version: u32,
    pub name: String,
    pub(crate) family: Family,
    pub(crate) part: Word,
    pub(crate) package: Option<Word>,
    pub(crate) speed: Option<u8>,
    pub megahertz: f64,
    /// An assumption, for estimates of energy.
    pub watts: f64,
    pub resources: Resources,
    pub serial: Option<Serial>,
    pub(crate) dma: Option<Dma>,
}

impl Serial {
    /// By the ports of the top module.
    pub(crate) fn pins(&self) -> [(&str, &Pin); 3] {
        [("clk", &self.clock), ("rx", &self.rx), ("tx", &self.tx)]
    }
}

impl Board {
    pub fn names() -> [&'static str; 4] {
        BUILT_IN.map(|(name, _)| name)
    }

    pub fn built_in(name: &str) -> Option<Board> {
        let (_, text) = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(Board::parse(text).expect("the boards are tested"))
    }

    pub fn parse(text: &str) -> Result<Board, BoardError> {
        let mut board: Board = document::read(text, FORMAT_VERSION, MAX_BYTES)?;
        board.name = board.name.replace(char::is_control, " ");
        let is_sane = |dma: &Dma| {
            (0.001..1e7).contains(&dma.megabytes_per_second) && (0.0..1e7).contains(&dma.launch_microseconds)
        };
        Err(match (&board.serial, &board.dma) {
            _ if !(0.1..=1000.0).contains(&board.megahertz) => BoardError::BadClock,
            _ if !(0.0..=1000.0).contains(&board.watts) => BoardError::BadPower,
            _ if board.family != Family::Xc7 && board.package.is_none() => BoardError::NoPackage,
            (None, None) | (Some(_), Some(_)) => BoardError::NotOneLink,
            (Some(serial), _) if !Line::BAUDS.contains(&serial.baud) => BoardError::BadBaud,
            (_, Some(_)) if board.family != Family::Xc7 => BoardError::DmaWithoutZynq,
            (_, Some(dma)) if !is_sane(dma) => BoardError::BadDmaFigures,
            _ => return Ok(board),
        })
    }

    pub fn with_baud(&self, baud: u32) -> Board {
        Board { serial: self.serial.clone().map(|serial| Serial { baud, ..serial }), ..self.clone() }
    }

    pub fn clock_hertz(&self) -> u64 {
        (self.megahertz * 1e6).round() as u64
    }

    /// The design's estimate, which is for Xilinx's parts, in this family's smaller LUTs and block RAMs. The factors are
    /// rough. An iCE40 HX has no DSPs, and multiplies in LUTs.
    pub fn expects(&self, design: &Design) -> Resources {
        let Resources { luts, flip_flops, dsps, block_rams } = design.estimate;
        match self.family {
            Family::Xc7 => design.estimate,
            Family::Ecp5 => Resources { luts: 2 * luts, flip_flops, dsps, block_rams },
            Family::Ice40 => {
                Resources { luts: 3 * luts / 2 + 400 * dsps, flip_flops, dsps: 0, block_rams: 3 * block_rams }
            }
        }
    }

    pub fn run_time(&self, design: &Design) -> RunTime {
        let (computing, bytes) = (design.cycles() as f64 / self.clock_hertz() as f64, design.bytes_moved());
        match (&self.dma, &self.serial) {
            (Some(dma), _) => {
                let link_seconds = bytes as f64 / 1e6 / dma.megabytes_per_second;
                RunTime { seconds: computing.max(link_seconds) + dma.launch_microseconds / 1e6, link_seconds }
            }
            (_, serial) => {
                let on_wire = serial.as_ref().map_or(0.0, |serial| Line::at(serial.baud).seconds(bytes));
                let link_seconds = on_wire * SERIAL_OVERHEAD + SERIAL_LAUNCH_SECONDS;
                RunTime { seconds: computing.max(link_seconds), link_seconds }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_board_is_valid() {
        for (name, text) in BUILT_IN {
            assert!(Board::parse(text).is_ok() && Board::built_in(&name.to_uppercase()).is_some(), "{name}");
        }
    }

    #[test]
    fn only_plain_words_reach_a_script() {
        assert!(Word::try_from("xc7a100t-1".to_owned()).is_ok());
        for text in ["", "-rf", "a b", "a;b", "[exec]"] {
            assert!(Word::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
