//! Board files, described in `docs/fpgas.md`.

use outboard_engine_fpga::serial::Line;
use outboard_engine_fpga::{Design, Resources};
use outboard_flow::document;
use serde::Deserialize;

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: usize = 1 << 20;
const BUILT_IN: [(&str, &str); 4] = [
    ("zedboard", include_str!("../../../boards/zedboard.toml")),
    ("nexys-a7-100t", include_str!("../../../boards/nexys-a7-100t.toml")),
    ("versa-ecp5", include_str!("../../../boards/versa-ecp5.toml")),
    ("ice40-hx8k", include_str!("../../../boards/ice40-hx8k.toml")),
];
/// What frames add to the bytes on a serial line, and the turnaround of a USB adapter.
const SERIAL_OVERHEAD: f64 = 1.08;
const SERIAL_LAUNCH_SECONDS: f64 = 1e-3;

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
pub struct Word(pub String);

impl TryFrom<String> for Word {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Word, &'static str> {
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if is_plain && text.len() <= 60 {
            Ok(Word(text))
        } else {
            Err("it must be one word of letters, digits, `_` and `-`")
        }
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
        BUILT_IN.map(|known| known.0)
    }

    pub fn built_in(name: &str) -> Option<Board> {
        let known = BUILT_IN.iter().find(|known| known.0.eq_ignore_ascii_case(name))?;
        Some(Board::parse(known.1).expect("the boards are tested"))
    }

    pub fn parse(text: &str) -> Result<Board, String> {
        let mut board: Board = document::read(text, FORMAT_VERSION, MAX_BYTES)?;
        board.name = board.name.replace(char::is_control, " ");
        let is_sane = |dma: &Dma| {
            (0.001..1e7).contains(&dma.megabytes_per_second) && (0.0..1e7).contains(&dma.launch_microseconds)
        };
        let problem = match (&board.serial, &board.dma) {
            _ if !(0.1..=1000.0).contains(&board.megahertz) => "`megahertz` must be from 0.1 to 1000",
            _ if !(0.0..=1000.0).contains(&board.watts) => "`watts` must be from 0 to 1000",
            _ if board.family != Family::Xc7 && board.package.is_none() => "a Lattice part needs a `package`",
            (None, None) | (Some(_), Some(_)) => "a board has either `[serial]` or `[dma]`",
            (Some(serial), _) if !Line::BAUDS.contains(&serial.baud) => "`baud` must be from 2400 to 3000000",
            (_, Some(_)) if board.family != Family::Xc7 => "`[dma]` is for a Zynq, whose family is xc7",
            (_, Some(dma)) if !is_sane(dma) => "the figures of `[dma]` must be positive, and below ten million",
            _ => return Ok(board),
        };
        Err(problem.into())
    }

    pub fn with_baud(&self, baud: u32) -> Board {
        Board { serial: self.serial.clone().map(|serial| Serial { baud, ..serial }), ..self.clone() }
    }

    pub fn clock_hertz(&self) -> u64 {
        (self.megahertz * 1e6).round() as u64
    }

    /// An estimate for Xilinx's parts, in this family's smaller ones.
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

    /// The time of one run, and how long it keeps the link busy. Both are estimates.
    pub fn seconds(&self, design: &Design) -> (f64, f64) {
        let (computing, bytes) = (design.cycles() as f64 / self.clock_hertz() as f64, design.bytes_moved());
        match (&self.dma, &self.serial) {
            (Some(dma), _) => {
                let link = bytes as f64 / 1e6 / dma.megabytes_per_second;
                (computing.max(link) + dma.launch_microseconds / 1e6, link)
            }
            (_, serial) => {
                let link = serial.as_ref().map_or(0.0, |serial| Line::at(serial.baud).seconds(bytes)) * SERIAL_OVERHEAD
                    + SERIAL_LAUNCH_SECONDS;
                (computing.max(link), link)
            }
        }
    }
}
