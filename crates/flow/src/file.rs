//! The flow file, described in `docs/flows.md`.

use crate::document;
use outboard_planner::{Engine, Placement};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use toml::Spanned;

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: usize = 16 << 20;
const MAX_CALLS: usize = 2000;
const MAX_FRAMES_IN_FLIGHT: usize = 64;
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
        name.rsplit_once('.').map_or(name, |parts| parts.0)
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
    #[serde(default)]
    pub lifted: String,
}

/// Where the parts of a flow are in its text.
#[derive(Deserialize)]
struct Spans {
    checksums: Spanned<BTreeMap<String, Spanned<toml::Value>>>,
    frames_in_flight: Option<Spanned<toml::Value>>,
    #[serde(default)]
    calls: Vec<BTreeMap<String, Spanned<toml::Value>>>,
    #[serde(default)]
    loops: Vec<BTreeMap<String, Spanned<toml::Value>>>,
}

/// The module of `module+0x1a20`, and the offset.
fn split_place(place: &str) -> Option<(&str, u64)> {
    place.rsplit_once("+0x").and_then(|(module, hex)| Some((module, u64::from_str_radix(hex, 16).ok()?)))
}

impl Loop {
    pub fn place(&self) -> Option<(&str, u64)> {
        split_place(&self.at)
    }
}

impl Call {
    pub fn place(&self) -> Option<(&str, u64)> {
        split_place(&self.at)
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

    pub fn check_size(&self) -> Result<(), String> {
        if self.calls.len().max(self.loops.len()) > MAX_CALLS || self.buffers.len() > 4 * MAX_CALLS {
            return Err(format!(
                "a flow may have at most {MAX_CALLS} calls, as many loops, and {} buffers",
                4 * MAX_CALLS
            ));
        }
        Ok(())
    }

    /// Checks all that needs no catalogue and no program. An error starts with its line.
    pub fn parse(text: &str) -> Result<Flow, String> {
        let flow: Flow = document::read(text, FORMAT_VERSION, MAX_BYTES)?;
        flow.check_size()?;
        if flow.frames_in_flight.is_some_and(|frames| !(1..=MAX_FRAMES_IN_FLIGHT).contains(&frames)) {
            let start = toml::from_str::<Spans>(text)
                .ok()
                .and_then(|spans| spans.frames_in_flight)
                .map_or(0, |value| value.span().start);
            return Err(document::at(
                text,
                start,
                &format!("`frames_in_flight` must be from 1 to {MAX_FRAMES_IN_FLIGHT}"),
            ));
        }
        let check_place = |place: &str| match split_place(place) {
            Some((module, _)) if flow.checksums.contains_key(module) => Ok(()),
            Some((module, _)) => Err(format!("`{module}` is not one of the modules in `checksums`")),
            None => Err(format!("`{place:.60}` is not a module and an offset, such as app+0x1a20")),
        };
        for (number, nest) in flow.loops.iter().enumerate() {
            let start = || {
                toml::from_str::<Spans>(text)
                    .ok()
                    .and_then(|spans| Some(spans.loops.get(number)?.get("at")?.span().start))
            };
            check_place(&nest.at).map_err(|why| document::at(text, start().unwrap_or(0), &why))?;
        }
        let mut latest_stage = 1;
        for (number, call) in flow.calls.iter().enumerate() {
            let refuse = |key: &str, why: &str| Err(Flow::at_call(text, number, key, why));
            check_place(&call.at).or_else(|why| refuse("at", &why))?;
            for (key, list) in [("reads", &call.reads), ("writes", &call.writes)] {
                if let Some(name) =
                    Call::buffers(list).find(|name| flow.buffers.iter().all(|buffer| buffer.name != *name))
                {
                    refuse(key, &format!("there is no buffer `{name:.40}`"))?;
                }
            }
            if call.kernel.is_some() && call.run == Placement::Original {
                refuse("kernel", "a call that runs the original cannot have a kernel")?;
            }
            if call.verilog.is_some() && call.run != Placement::On(Engine::Fpga) {
                refuse("verilog", "a call with Verilog needs `run = \"fpga\"`")?;
            }
            if !(call.milliseconds >= 0.0 && call.milliseconds.is_finite()) {
                refuse("milliseconds", "a time cannot be negative or infinite")?;
            }
            match call.stage {
                Some(stage) if stage < latest_stage => refuse(
                    "stage",
                    &format!(
                        "stages count up from 1 in the order of the calls, so this must be {latest_stage} or more"
                    ),
                )?,
                stage => latest_stage = stage.unwrap_or(latest_stage),
            }
        }
        Ok(flow)
    }

    /// A problem with one line of a call, in the text that was parsed.
    pub fn at_call(text: &str, number: usize, key: &str, problem: &str) -> String {
        let start =
            toml::from_str::<Spans>(text).ok().and_then(|spans| Some(spans.calls.get(number)?.get(key)?.span().start));
        document::at(text, start.unwrap_or(0), problem)
    }

    pub fn at_checksum(text: &str, module: &str, problem: &str) -> String {
        let span = |spans: Spans| spans.checksums.get_ref().get(module).map_or(spans.checksums.span(), Spanned::span);
        document::at(text, toml::from_str::<Spans>(text).map_or(0, |spans| span(spans).start), problem)
    }
}
