//! What a client asks and an engine answers.

use crate::extents::StridedRange;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// The first request. It names the engine that the connection is for.
    Open(String),
    Define(Definition),
    /// The bytes of its `writes` follow.
    Call(Call),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Opened(EngineInfo),
    /// A launch is most efficient for a multiple of `granule` outer iterations.
    Defined {
        granule: u64,
    },
    /// The bytes of the call's `reads` follow.
    Done(LaunchOutcome),
    /// The answer is still being worked on.
    Working,
    /// The connection goes on after a refused definition, and ends after any other refusal.
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineInfo {
    pub description: String,
    /// Whether its times say nothing about the hardware that it stands for.
    pub simulated: bool,
    pub memory_bytes: u64,
    /// Whether it takes every [`FloatMode`].
    pub has_float_modes: bool,
    /// Of an engine that counts cycles. Otherwise zero.
    pub clock_hertz: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The client's name for the kernel.
    pub key: u64,
    pub text: String,
    /// Sizes to tune for.
    pub typical: Vec<i64>,
    /// Whether it is a list of nests over the rows of images.
    pub is_chain: bool,
    /// Whether it stands for a program's code, so that its exception flags and the bits of its NaNs must be x86's.
    pub is_strict: bool,
    /// If the text calls users' modules: the same kernel with the arithmetic that they stand for.
    pub without_modules: Option<String>,
}

/// The steps happen in the order of the fields. Each may be empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Starts over with a memory of this many bytes, whose contents are unspecified.
    pub reserve: Option<u64>,
    pub writes: Vec<StridedRange>,
    pub launch: Option<Launch>,
    pub reads: Vec<StridedRange>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub key: u64,
    pub sizes: Vec<i64>,
    pub scalars: Vec<u64>,
    /// For each array, the offset in the memory of its subscripts zero. That of a temporary is ignored.
    pub bases: Vec<i64>,
    pub mode: FloatMode,
    /// The exception [flags](crate::flags) that are raised already, so that raising them again changes nothing.
    pub raised: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatMode {
    /// To nearest, down, up, or to zero.
    pub rounding: u8,
    pub flushes_results: bool,
    pub flushes_operands: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchOutcome {
    /// The exception [flags](crate::flags) that a strict kernel raised. Those that were raised already may be in or out.
    pub flags: u32,
    /// What the engine could not get right. Unless it is zero, the launch is void and the memory's contents unspecified.
    pub doubts: u32,
    /// The time that the launch took.
    pub nanos: u64,
    /// Its clock cycles, if the engine counts them.
    pub cycles: u64,
}
