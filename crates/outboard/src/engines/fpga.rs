//! The settings of the FPGA engine, and opening it in its own process.

use crate::cache::Cache;
use crate::text_file::read_text;
use clap::Args;
use outboard_engine_api::Device;
use outboard_engine_fpga::serial::{Line, Serial};
use outboard_engine_fpga::{Custom, Fpga, Hardware, Simulator};
use outboard_protocol::About;
use outboard_synth::Board;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const USUAL_BOARD: &str = "zedboard";
const USUAL_BAUD: u32 = 3_000_000;

#[derive(Args, Clone, Default)]
pub struct FpgaOptions {
    /// The FPGA's board, for its clock and its serial line: a name or a file [default: zedboard]
    #[arg(long, value_name = "BOARD")]
    pub board: Option<PathBuf>,
    /// Reach a real FPGA over a serial port, as uart:PATH[@BAUD], in place of simulating it
    #[arg(long, value_name = "LINK", value_parser = link)]
    pub link: Option<(PathBuf, Option<Line>)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FpgaTerms {
    clock_hertz: u64,
    link: Option<(PathBuf, Line)>,
    customs: Vec<Custom>,
}

fn link(text: &str) -> Result<(PathBuf, Option<Line>), String> {
    let rest = text.strip_prefix("uart:").filter(|rest| !rest.is_empty()).ok_or("write uart:PATH or uart:PATH@BAUD")?;
    rest.rsplit_once('@').map_or(Ok((rest.into(), None)), |(path, line)| Ok((path.into(), Some(line.parse()?))))
}

/// One of the boards that come with Outboard, or a file.
pub fn board(name: &Path) -> Result<Board, String> {
    match name.to_str().and_then(Board::built_in) {
        Some(board) => Ok(board),
        None if !name.exists() => {
            Err(format!("there is no board `{}`: name a file, or one of {}", name.display(), Board::names().join(", ")))
        }
        None => {
            read_text(name).and_then(|text| Board::parse(&text)).map_err(|why| format!("{}: {why}", name.display()))
        }
    }
}

impl FpgaOptions {
    pub fn board(&self) -> Result<Board, String> {
        board(self.board.as_deref().unwrap_or(USUAL_BOARD.as_ref()))
    }

    pub fn terms(&self) -> Result<FpgaTerms, String> {
        let board = self.board()?;
        let usual = Line::at(board.serial.as_ref().map_or(USUAL_BAUD, |serial| serial.baud));
        let link = self.link.clone().map(|(path, line)| (path, line.unwrap_or(usual)));
        Ok(FpgaTerms { clock_hertz: board.clock_hertz(), link, customs: Vec::new() })
    }
}

impl FpgaTerms {
    pub fn with_customs(self, customs: &[Custom]) -> FpgaTerms {
        FpgaTerms { customs: customs.into(), ..self }
    }

    pub fn open(&self, memory_bytes: u64) -> Result<Box<dyn Device>, String> {
        let (description, hardware): (_, Box<dyn Hardware>) = match &self.link {
            Some((path, line)) => {
                (format!("the board on {} at {line}", path.display()), Box::new(Serial::open(path, *line)?))
            }
            None => ("Verilator".into(), Box::new(Simulator::new(Box::new(Cache::open().ok()))?)),
        };
        // What is behind a pseudo-terminal is a program.
        let is_real = self
            .link
            .as_ref()
            .is_some_and(|link| link.0.canonicalize().is_ok_and(|path| !path.starts_with("/dev/pts")));
        let about = About {
            description,
            simulated: !is_real,
            memory_bytes,
            has_float_modes: false,
            clock_hertz: self.clock_hertz,
        };
        Ok(Box::new(Fpga::new(about, hardware, self.customs.clone())))
    }
}
