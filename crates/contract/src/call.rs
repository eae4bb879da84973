//! Calls into hooked libraries, as the agent records them and as plans expect them.

use crate::Footprint;
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};

/// An input of at most this many bytes is recorded as [`Values`]. A judgement: it holds a 15 by 15 filter of floats.
pub const MAX_VALUES_BYTES: usize = 1024;
/// How many pixels around a submatrix a filter may read.
pub const MAX_MARGIN: usize = 16;

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parameter {
    Bool,
    Int,
    Long,
    Float,
    Double,
    /// Two `int`s in one register, as in `cv::Size`.
    Pair,
    Pointer,
    /// `cv::InputArray`
    Input,
    /// `cv::OutputArray`
    Output,
    /// `const cv::Mat &`, or `this`
    Mat,
    /// `const cv::Scalar &`
    Scalar,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Its results depend on its arguments alone, and it has no other effect.
    #[default]
    Pure,
    /// It is only traced.
    Observed,
    ReadsVideo,
    WritesVideo,
}

/// The shape of a matrix of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Image {
    pub rows: usize,
    pub cols: usize,
    /// OpenCV's number for the depth and the channels.
    pub kind: u16,
    /// Bytes from row to row.
    pub pitch: usize,
    /// Pixels of the whole matrix above, below, left and right of it, up to [`MAX_MARGIN`].
    pub margins: [usize; 4],
    pub is_part: bool,
}

/// A small matrix, a scalar or a structuring element.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Values {
    pub image: Image,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Buffer {
    pub image: Image,
    /// Its address in a record, and its number in a plan.
    pub at: u64,
    pub is_output: bool,
    /// Whether the caller has fixed the output's type.
    pub is_fixed: bool,
    /// How much of each margin counts: all of it in a record, and in a plan what the kernel depends on.
    pub reach: [usize; 4],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    Bits(u64),
    Buffer(Buffer),
    Values(Values),
    Nothing,
    /// In a record, something that is not understood. In a plan, anything.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The catalogue's entry.
    pub function: usize,
    /// Where the call returns to.
    pub site: u64,
    pub arguments: Vec<Argument>,
}

/// A call that ran the original.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub call: Call,
    pub thread: u32,
    /// Counts the thread's hooked calls.
    pub sequence: u64,
    /// The calls of this function that it stands for.
    pub weight: u64,
    pub nanos: u64,
    /// The bits that it returned, in RAX and XMM0.
    pub result: [u64; 2],
    /// By argument, whether an output was allocated by the call.
    pub fresh: Vec<bool>,
    /// By argument, a hash of a buffer's pixels. Under `trace` only.
    pub hashes: Vec<u64>,
    /// Whether the next call may come before this one's pixels are needed. `None` until the glue code after it is
    /// known.
    pub joins: Option<bool>,
}

impl Image {
    pub const DEPTHS: [&str; 8] = ["8U", "8S", "16U", "16S", "32S", "32F", "64F", "16F"];

    pub fn depth(&self) -> &'static str {
        Self::DEPTHS[usize::from(self.kind) % 8]
    }

    pub fn channels(&self) -> usize {
        usize::from(self.kind) / 8 + 1
    }

    pub fn element_bytes(&self) -> usize {
        [1, 1, 2, 2, 4, 4, 8, 2][usize::from(self.kind) % 8]
    }

    pub fn row_bytes(&self) -> usize {
        self.cols * self.channels() * self.element_bytes()
    }

    /// The same size and type, as a matrix of its own.
    pub fn dense(&self) -> Image {
        Image { pitch: self.row_bytes(), margins: [0; 4], is_part: false, ..*self }
    }
}

impl Buffer {
    pub fn input(image: Image, at: u64) -> Buffer {
        Buffer { image, at, is_output: false, is_fixed: false, reach: [MAX_MARGIN; 4] }
    }

    /// Without the margins that lie beyond `reach`, so that a submatrix is the same wherever it has moved.
    pub fn narrowed(&self, reach: [usize; 4]) -> Buffer {
        let margins = std::array::from_fn(|side| self.image.margins[side].min(reach[side]));
        Buffer { image: Image { margins, ..self.image }, reach, ..*self }
    }

    /// Whether the planned buffer's kernel is good for this one, wherever the two are.
    pub fn is_like(&self, planned: &Buffer) -> bool {
        Buffer { at: planned.at, ..self.narrowed(planned.reach) } == *planned
    }

    /// What a call may touch. A filter reads the margins of its input.
    pub fn footprint(&self) -> Footprint {
        let Image { rows, cols, pitch, .. } = self.image;
        let [top, bottom, left, right] = if self.is_output { [0; 4] } else { self.image.margins };
        let pixel = self.image.channels() * self.image.element_bytes();
        let (start, width) =
            (i128::from(self.at) - (top * pitch + left * pixel) as i128, (left + cols + right) * pixel);
        let end = start + ((top + rows + bottom).saturating_sub(1) * pitch + width) as i128;
        Footprint { start, end, rows: (width < pitch).then_some((pitch as i128, width as i128)) }
    }

    pub fn is_same_view(&self, other: &Buffer) -> bool {
        (self.at, self.image) == (other.at, other.image)
    }
}

impl Call {
    /// With each buffer narrowed to the reach that it has in `model`.
    pub fn narrowed_like(&self, model: &Call) -> Call {
        let mut call = self.clone();
        for pair in call.arguments.iter_mut().zip(&model.arguments) {
            if let (Argument::Buffer(own), Argument::Buffer(model)) = pair {
                *own = own.narrowed(model.reach);
            }
        }
        call
    }

    /// Whether this call, with its buffers numbered, is one that `planned` stands for.
    pub fn is_instance_of(&self, planned: &Call) -> bool {
        let same = |pair: (&Argument, &Argument)| match pair {
            (Argument::Buffer(own), Argument::Buffer(planned)) => own.at == planned.at && own.is_like(planned),
            (own, planned) => own == planned || *planned == Argument::Other,
        };
        (self.function, self.site) == (planned.function, planned.site)
            && self.arguments.iter().zip(&planned.arguments).all(same)
    }

    /// Tells apart the calls at one site that have other numbers for arguments.
    pub fn variety(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let is_value = |argument: &&Argument| matches!(argument, Argument::Bits(_) | Argument::Values(_));
        (self.function, self.site, self.arguments.iter().filter(is_value).collect::<Vec<_>>()).hash(&mut hasher);
        hasher.finish()
    }

    /// The file in which `trace --data` first keeps an argument's pixels.
    pub fn sample_name(&self, argument: usize) -> String {
        format!("{:016x}-{argument}.partial", self.variety())
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Argument::Buffer(buffer) = argument { Some(buffer) } else { None })
    }
}

/// Numbers the buffers of a chain of calls in the order of their first use.
#[derive(Clone, Debug, Default)]
pub struct Numbering {
    /// Each use, with its number.
    uses: Vec<(Buffer, u64)>,
    count: u64,
}

impl Numbering {
    /// The call as a plan would have it. `None` if it partly overlaps a buffer of the chain and one of the two is
    /// written. A `fresh` output is a new buffer, even at an address that was seen before.
    pub fn number(&mut self, call: &Call, fresh: &[bool]) -> Option<Call> {
        let (mut next, mut numbered) = (self.clone(), call.clone());
        for (at, argument) in numbered.arguments.iter_mut().enumerate() {
            let Argument::Buffer(buffer) = argument else { continue };
            let overlaps = |other: &Buffer| other.footprint().overlaps(&buffer.footprint());
            if fresh.get(at) == Some(&true) {
                next.uses.retain(|(other, _)| !overlaps(other));
            }
            let clashes = |other: &Buffer| {
                !other.is_same_view(buffer) && (other.is_output || buffer.is_output) && overlaps(other)
            };
            if next.uses.iter().any(|(other, _)| clashes(other)) {
                return None;
            }
            let number = next
                .uses
                .iter()
                .find(|(other, _)| other.is_same_view(buffer))
                .map_or(next.count, |(_, number)| *number);
            next.count = next.count.max(number + 1);
            next.uses.push((*buffer, number));
            buffer.at = number;
        }
        *self = next;
        Some(numbered)
    }

    pub fn uses(&self) -> impl Iterator<Item = &Buffer> {
        self.uses.iter().map(|(buffer, _)| buffer)
    }

    pub fn address(&self, number: u64) -> Option<u64> {
        self.uses.iter().find(|(_, own)| *own == number).map(|(buffer, _)| buffer.at)
    }
}
