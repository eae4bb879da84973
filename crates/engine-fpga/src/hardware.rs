//! What runs a design, and what the host sends it for one run.

use crate::design::Design;
use crate::interface::{Contents, Setting};
use crate::walk::Walk;
use outboard_engine_api::Error;

/// The caller's data.
pub trait Data {
    fn scalar(&self, number: usize) -> u64;
    /// The cells as little-endian bytes.
    fn gather(&self, walk: &Walk) -> Vec<u8>;
}

/// A write of AXI4-Lite.
#[derive(Clone, Copy, PartialEq)]
pub struct WordWrite {
    /// The address, in words of 32 bits.
    pub word: u32,
    pub value: u32,
}

pub struct Job {
    pub writes: Vec<WordWrite>,
    /// By input.
    pub inputs: Vec<Vec<u8>>,
}

pub struct Finished {
    /// By output.
    pub outputs: Vec<Vec<u8>>,
    /// Zero unless the hardware counts them.
    pub cycles: u64,
}

/// A simulator, or a board behind a link. Each has an error type of its own, which it gives as [`Error::Engine`].
pub trait Hardware {
    /// Gets ready for the design, or says why it cannot be.
    fn prepare(&mut self, design: &Design) -> Result<(), Error>;
    /// Settings stay as they were written.
    fn run(&mut self, design: &Design, job: &Job) -> Result<Finished, Error>;
}

impl Job {
    pub fn new(design: &Design, data: &dyn Data) -> Job {
        let words = |setting: &Setting| {
            let bytes = match &setting.contents {
                Contents::Scalar(number) => data.scalar(*number).to_le_bytes()[..setting.ty.bytes()].to_vec(),
                Contents::Cells(walk) => data.gather(walk),
            };
            let value = |part: &[u8]| part.iter().rev().fold(0, |value, byte| value << 8 | u32::from(*byte));
            let parts = (setting.word..).zip(bytes.chunks(setting.ty.bytes().min(4)));
            parts.map(|(word, part)| WordWrite { word, value: value(part) }).collect::<Vec<_>>()
        };
        let interface = &design.interface;
        Job {
            writes: interface.settings.iter().chain(&interface.memories).flat_map(words).collect(),
            inputs: interface.inputs.iter().map(|channel| data.gather(&channel.walk)).collect(),
        }
    }
}
