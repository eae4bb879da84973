//! What the host sends a design for one run.

use crate::design::{Contents, Design, Setting};
use crate::walk::Walk;

/// The caller's data.
pub trait Data {
    fn scalar(&self, number: usize) -> u64;
    /// The cells as little-endian bytes.
    fn gather(&self, walk: &Walk) -> Vec<u8>;
}

pub struct Job {
    /// Words of AXI4-Lite, each with its value.
    pub writes: Vec<(u32, u32)>,
    /// By input.
    pub inputs: Vec<Vec<u8>>,
}

/// A simulator, or a board behind a link.
pub trait Hardware {
    /// Gets ready for the design, or says why it cannot be.
    fn prepare(&mut self, design: &Design) -> Result<(), String>;
    /// Gives the bytes of each output, and the clock cycles if they were counted. Settings stay as they were written.
    fn run(&mut self, design: &Design, job: &Job) -> Result<(Vec<Vec<u8>>, u64), String>;
}

impl Job {
    pub fn new(design: &Design, data: &dyn Data) -> Job {
        let words = |setting: &Setting| {
            let bytes = match &setting.contents {
                Contents::Scalar(number) => data.scalar(*number).to_le_bytes()[..setting.ty.bytes()].to_vec(),
                Contents::Cells(walk) => data.gather(walk),
            };
            let word = |part: &[u8]| part.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
            (setting.word..).zip(bytes.chunks(setting.ty.bytes().min(4)).map(word)).collect::<Vec<_>>()
        };
        let interface = &design.interface;
        Job {
            writes: interface.settings.iter().chain(&interface.memories).flat_map(words).collect(),
            inputs: interface.inputs.iter().map(|channel| data.gather(&channel.walk)).collect(),
        }
    }
}
