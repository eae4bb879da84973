//! The settings of the FPGA engine, and opening it.

use crate::error::{Error, InvalidOption};
use crate::stores::ToolStore;
use clap::Args;
use outboard_engine_api::Device;
use outboard_engine_fpga::serial::{Line, Serial};
use outboard_engine_fpga::{Custom, Fpga, Hardware, Simulator};
use outboard_flow::{Flow, Verilog};
use outboard_protocol::EngineInfo;
use outboard_synth::Board;
use outboard_user_io::{AnyError, InFile, read_text, read_with};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const USUAL_BOARD: &str = "zedboard";
/// For a board whose file names no serial line: the most that common USB bridges carry.
const USUAL_BAUD: u32 = 3_000_000;
/// It is passed to the engine's process in an argument, with its escapes, and Linux limits one to 128 KiB.
const MAX_VERILOG_BYTES: usize = 60 << 10;

#[derive(Args, Clone, Default)]
pub struct FpgaOptions {
    /// The FPGA's board, for its clock and its serial line: a name or a file [default: zedboard]
    #[arg(long, value_name = "BOARD")]
    pub board: Option<PathBuf>,
    /// Reach a real FPGA over a serial port, as uart:PATH[@BAUD], in place of simulating it
    #[arg(long, value_name = "LINK", value_parser = link)]
    pub link: Option<SerialLink>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SerialLink {
    port: PathBuf,
    /// The board's, if the user gave none.
    line: Option<Line>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FpgaSettings {
    clock_hertz: u64,
    board_line: Line,
    link: Option<SerialLink>,
    customs: Vec<Custom>,
}

fn link(text: &str) -> Result<SerialLink, InvalidOption> {
    let rest = text.strip_prefix("uart:").filter(|rest| !rest.is_empty()).ok_or(InvalidOption::Link)?;
    let Some((port, line)) = rest.rsplit_once('@') else { return Ok(SerialLink { port: rest.into(), line: None }) };
    Ok(SerialLink { port: port.into(), line: Some(line.parse()?) })
}

/// One of the boards that come with Outboard, or a file.
pub fn board(name: &Path) -> Result<Board, Error> {
    match name.to_str().and_then(Board::built_in) {
        Some(board) => Ok(board),
        None if !name.exists() => Err(Error::NoSuchBoard { name: name.into(), known: Board::names().to_vec() }),
        None => Ok(read_with(name, Board::parse)?),
    }
}

impl FpgaOptions {
    pub fn is_given(&self) -> bool {
        self.board.is_some() || self.link.is_some()
    }

    pub fn board(&self) -> Result<Board, Error> {
        board(self.board.as_deref().unwrap_or(USUAL_BOARD.as_ref()))
    }

    /// `customs` are the user's own modules.
    pub fn settings(&self, customs: &[Custom]) -> Result<FpgaSettings, Error> {
        let board = self.board()?;
        Ok(FpgaSettings {
            clock_hertz: board.clock_hertz(),
            board_line: Line::at(board.serial.as_ref().map_or(USUAL_BAUD, |serial| serial.baud)),
            link: self.link.clone(),
            customs: customs.into(),
        })
    }
}

impl FpgaSettings {
    pub fn open(&self, memory_bytes: u64) -> Result<Box<dyn Device>, AnyError> {
        let (description, hardware): (_, Box<dyn Hardware>) = match &self.link {
            Some(SerialLink { port, line }) => {
                let line = line.unwrap_or(self.board_line);
                (format!("the board on {} at {line}", port.display()), Box::new(Serial::open(port, line)?))
            }
            None => ("Verilator".into(), Box::new(Simulator::new(Box::new(ToolStore::open_if(true)))?)),
        };
        // What is behind a pseudo-terminal is a program.
        let is_real = |link: &SerialLink| link.port.canonicalize().is_ok_and(|path| !path.starts_with("/dev/pts"));
        let about = EngineInfo {
            description,
            simulated: !self.link.as_ref().is_some_and(is_real),
            memory_bytes,
            has_float_modes: false,
            clock_hertz: self.clock_hertz,
        };
        Ok(Box::new(Fpga::new(about, hardware, self.customs.clone())))
    }
}

#[derive(Debug, thiserror::Error)]
enum InvalidCustom {
    #[error("another call has another module or latency under that name")]
    NameTaken,
    #[error("a flow's Verilog may have {} KiB in all", MAX_VERILOG_BYTES >> 10)]
    TooLarge,
}

/// Reads the Verilog that a flow names. `path` and `text` are the flow's own.
pub fn load_customs(path: &Path, text: &str, flow: &Flow) -> Result<Vec<Custom>, AnyError> {
    let mut customs: Vec<Custom> = Vec::new();
    let mut add = |verilog: &Verilog| -> Result<(), AnyError> {
        let custom = Custom::new(verilog.module(), read_text(&path.with_file_name(&verilog.file))?, verilog.latency)?;
        match customs.iter().find(|known| known.module == custom.module) {
            Some(known) if *known != custom => return Err(InvalidCustom::NameTaken.into()),
            Some(_) => {}
            None => customs.push(custom),
        }
        if customs.iter().map(|custom| custom.text.len()).sum::<usize>() > MAX_VERILOG_BYTES {
            return Err(InvalidCustom::TooLarge.into());
        }
        Ok(())
    };
    for (number, call) in flow.calls.iter().enumerate() {
        let Some(verilog) = &call.verilog else { continue };
        add(verilog).map_err(|why| {
            Flow::at_call(text, number, "verilog", InFile::new(format!("{:.80}", verilog.file).as_ref(), why))
        })?;
    }
    Ok(customs)
}
