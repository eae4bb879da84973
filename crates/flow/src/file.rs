//! The flow file, described in `docs/flows.md`.

use outboard_planner::Placement;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const FORMAT_VERSION: u32 = 1;
const PREFACE: &str = "\
# What the program did, as `outboard trace` saw it. `outboard run --flow THIS_FILE` obeys these lines:
#   run = \"PLACE\"     where a call or a loop runs: auto, cpu, gpu, fpga, remote or original
#   kernel = \"FILE\"   a kernel of your own for a call
#   stage = N         a call's stage in the pipeline across frames; leave it out for none
";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flow {
    pub version: u32,
    pub program: String,
    /// Of each module that the flow names, and of the program.
    pub checksums: BTreeMap<String, String>,
    /// How often the loop around the calls ran.
    #[serde(default)]
    pub frames: u64,
    pub frames_in_flight: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<Buffer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<Loop>,
    /// What the catalogue gave for the calls, by name. Hardware is made from these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kernels: BTreeMap<String, Traced>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traced {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<i64>,
    pub text: String,
}

/// A module of the user's, which computes each result of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verilog {
    /// Its name without the ending is the module's.
    pub file: String,
    pub latency: u32,
}

impl Verilog {
    pub fn module(&self) -> &str {
        let name = self.file.rsplit('/').next().unwrap_or_default();
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub function: String,
    /// The module, and the offset that the call returns to.
    pub at: String,
    /// Each as `argument=buffer`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub arguments: String,
    #[serde(default)]
    pub count: u64,
    /// For one call.
    #[serde(default)]
    pub milliseconds: f64,
    /// Calls with the same number can share one kernel.
    pub chain: Option<usize>,
    /// Its entry in `kernels`.
    pub traced: Option<String>,
    pub note: Option<String>,
    /// The images of one call, each as `argument=file`. They are the test data for hardware.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<String>,
    #[serde(default)]
    pub run: Placement,
    pub kernel: Option<String>,
    pub stage: Option<usize>,
    pub verilog: Option<Verilog>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    pub name: String,
    pub width: usize,
    pub height: usize,
    pub depth: String,
    pub channels: usize,
    pub bytes: usize,
    /// The buffer that it is a submatrix of, has a part from, or was before the program changed it.
    pub from: Option<String>,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    pub at: String,
    pub symbol: Option<String>,
    #[serde(default)]
    pub run: Placement,
    /// Those of one call, for the kernel that the nest was lifted to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<i64>,
    /// Empty if it has no proof.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lifted: String,
}

/// An instruction of the program, written as `module+0x1a20`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub module: &'a str,
    pub offset: u64,
}

impl Location<'_> {
    pub(crate) fn parse(text: &str) -> Option<Location<'_>> {
        let (module, hex) = text.rsplit_once("+0x")?;
        Some(Location { module, offset: u64::from_str_radix(hex, 16).ok()? })
    }
}

impl Loop {
    pub fn location(&self) -> Option<Location<'_>> {
        Location::parse(&self.at)
    }
}

impl Call {
    pub fn location(&self) -> Option<Location<'_>> {
        Location::parse(&self.at)
    }

    /// The names of the buffers in `reads` or `writes`.
    pub fn buffers(list: &[String]) -> impl Iterator<Item = &str> {
        list.iter().map(|binding| binding.rsplit('=').next().unwrap_or_default())
    }
}

impl Flow {
    pub fn new(program: String) -> Flow {
        Flow { version: FORMAT_VERSION, program, ..Flow::default() }
    }

    pub fn to_toml(&self) -> String {
        format!("{PREFACE}\n{}", toml::to_string(self).unwrap_or_default())
    }

    /// The time of all its calls.
    pub fn milliseconds(&self) -> f64 {
        self.calls.iter().map(|call| call.milliseconds * call.count as f64).sum()
    }
}
