//! What the worker gives the agent for library calls: hooks, kernels for chains, and pipelines.

use crate::{Argument, Binary, Call, GlueCode, Parameter, Portable, Role};
use outboard_ir::{Array, Cond};
use outboard_planner::Placement;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hook {
    pub function: usize,
    pub parameters: Vec<Parameter>,
    pub role: Role,
    pub original: u64,
    /// The words through which modules reach it, and whether each may be patched before the loader has bound it.
    pub slots: Vec<(u64, bool)>,
}

/// The addresses of what the agent needs from OpenCV.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenCv {
    /// `cv::_OutputArray::create(int, int, int, int, bool, DepthMask)`
    pub create: u64,
    pub copy_to: u64,
    pub destroy: u64,
    pub has_hardware: u64,
    pub uses_ipp: u64,
    /// The code of libraries whose threads run none of the program's own code between calls.
    pub pools: Vec<(u64, u64)>,
    /// Whether the FFmpeg that is loaded has the layout that the agent knows.
    pub knows_ffmpeg: bool,
}

impl OpenCv {
    pub const LIBRARY: &str = "libopencv_core.so.4.6.";
    /// In the order of the fields.
    pub const SYMBOLS: [&str; 5] = [
        "_ZNK2cv12_OutputArray6createEiiiibNS0_9DepthMaskE",
        "_ZNK2cv3Mat6copyToERKNS_12_OutputArrayE",
        "_ZN2cv3MatD1Ev",
        "_ZN2cv20checkHardwareSupportEi",
        "_ZN2cv3ipp6useIPPEv",
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    /// A buffer of the chain, by its number.
    Buffer(u64),
    /// What an argument of the chain's only call points at.
    Argument(usize),
    Temp,
    /// The function's return value.
    Result,
}

/// Where a kernel's arguments come from. Sizes and scalars are arguments of the chain's only call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bindings {
    pub requires: Cond,
    pub sizes: Vec<usize>,
    pub scalars: Vec<usize>,
    pub arrays: Vec<(Array, Storage)>,
}

impl Bindings {
    pub fn sizes_of(&self, call: &Call) -> Vec<i64> {
        self.sizes
            .iter()
            .map(|at| if let Argument::Bits(bits) = call.arguments[*at] { bits as i64 } else { 0 })
            .collect()
    }
}

/// What a kernel does with floats.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arithmetic {
    pub has_floats: bool,
    /// It rounds to whole numbers, which raises the inexact flag in a library and not in a kernel.
    pub rounds: bool,
    /// By array, whether the kernel depends on what was there before.
    pub inputs: Vec<bool>,
    /// Whether the kernel for the cores raises the invalid flag for a NaN in those.
    pub notices_nans: bool,
}

/// One kernel for a run of calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chain {
    pub calls: Vec<Call>,
    /// What each call returns.
    pub results: Vec<[u64; 2]>,
    pub bindings: Bindings,
    pub arithmetic: Arithmetic,
    pub binary: Binary,
    pub portable: Option<Portable>,
    pub placement: Placement,
    /// The user chose it, so it is kept even if it is slower.
    pub is_forced: bool,
    /// The user put a kernel of their own in it, which need not agree with the library.
    pub is_trusted: bool,
    pub counters: usize,
}

/// Calls that are run ahead on the next frames of a video. Buffer 0 is the frame, and each output has a new number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pipeline {
    pub stages: Vec<Vec<Call>>,
    pub results: Vec<[u64; 2]>,
    pub frames_in_flight: usize,
    pub counters: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    UseOpenCv(OpenCv),
    Hook(Hook),
    GlueCode {
        site: u64,
        glue: GlueCode,
    },
    Chain(Box<Chain>),
    Pipeline(Pipeline),
    /// Lets the calls at this site read ahead or write behind.
    Overlap {
        site: u64,
        counters: usize,
    },
    /// Asks for the pixels of each kind of call, as files in this folder.
    KeepSamples(Vec<u8>),
}
