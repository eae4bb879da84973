//! The options of `outboard synth`.

use clap::Args;
use outboard_engine_fpga::Resources;
use outboard_engine_fpga::serial::Line;
use outboard_infer::NetworkOptions;
use outboard_user_io::{InvalidValue, values};
use std::path::PathBuf;

/// What `--cap` calls the resources, in the order of [`Resources::counts`].
const RESOURCES: [&str; 4] = ["luts", "flip_flops", "dsps", "block_rams"];

#[derive(Args)]
pub struct SynthOptions {
    /// A kernel, a flow from `outboard trace -o`, or a network whose name ends in .onnx
    pub(crate) file: PathBuf,
    /// For a network, inputs for its testbench
    #[arg(value_name = "INPUT")]
    pub(crate) inputs: Vec<PathBuf>,
    /// zedboard, nexys-a7-100t, versa-ecp5, ice40-hx8k, or a board file
    #[arg(long, value_name = "BOARD")]
    pub(crate) board: PathBuf,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    pub(crate) output: PathBuf,
    /// The sizes of a kernel, as in h=720,w=1280
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = size)]
    pub(crate) size: Vec<Size>,
    /// Use no more of the board than this: luts, flip_flops, dsps or block_rams, as in luts=5000,dsps=10
    #[arg(long, value_name = "RESOURCE=N", value_delimiter = ',', value_parser = cap)]
    pub(crate) cap: Vec<Cap>,
    /// Plan for a processor that is X times slower than the one that was traced
    #[arg(long, value_name = "X", default_value = "1", value_parser = slowdown)]
    pub(crate) slowdown: f64,
    /// The serial line, as 115200 or 115200,8E2 [default: the board's]
    #[arg(long, value_name = "BAUD")]
    pub(crate) baud: Option<Line>,
    /// Write only the plan, without synthesis
    #[arg(long)]
    pub(crate) plan: bool,
    #[command(flatten, next_help_heading = "As for infer")]
    pub(crate) network: NetworkOptions,
}

/// A value of `--size`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Size {
    pub name: String,
    pub value: i64,
}

/// A value of `--cap`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cap {
    /// Its position in [`RESOURCES`].
    resource: usize,
    most: u64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum InvalidSetting {
    #[error("write a name, `=` and a whole number")]
    Syntax,
    #[error("the resources are {}", RESOURCES.join(", "))]
    UnknownResource,
    #[error("it cannot be negative")]
    Negative,
}

fn named_number(text: &str) -> Result<(&str, i64), InvalidSetting> {
    let (name, number) = text.split_once('=').ok_or(InvalidSetting::Syntax)?;
    Ok((name.trim(), number.trim().parse().map_err(|_| InvalidSetting::Syntax)?))
}

fn size(text: &str) -> Result<Size, InvalidSetting> {
    named_number(text).map(|(name, value)| Size { name: name.into(), value })
}

fn cap(text: &str) -> Result<Cap, InvalidSetting> {
    let (name, most) = named_number(text)?;
    let resource = RESOURCES.iter().position(|known| known.eq_ignore_ascii_case(&name.replace('-', "_")));
    Ok(Cap {
        resource: resource.ok_or(InvalidSetting::UnknownResource)?,
        most: most.try_into().map_err(|_| InvalidSetting::Negative)?,
    })
}

fn slowdown(text: &str) -> Result<f64, InvalidValue> {
    values::number(text, 0.001..=1e6)
}

/// What the caps leave of a board's resources.
pub(crate) fn budget(board: Resources, caps: &[Cap]) -> Resources {
    let mut counts = board.counts();
    for cap in caps {
        counts[cap.resource] = counts[cap.resource].min(cap.most);
    }
    Resources::from_counts(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_lowers_its_own_resource_and_never_raises_it() {
        let caps = ["LUTs=1", "flip-flops = 2", "dsps=300", "block_rams=4"].map(|text| cap(text).unwrap());
        let left = budget(Resources::from_counts([100; 4]), &caps);
        assert_eq!(left, Resources { luts: 1, flip_flops: 2, dsps: 100, block_rams: 4 });
    }

    #[test]
    fn a_bad_cap_is_told_what_is_wrong() {
        assert_eq!(cap("luts"), Err(InvalidSetting::Syntax));
        assert_eq!(cap("gates=3"), Err(InvalidSetting::UnknownResource));
        assert_eq!(cap("luts=-1"), Err(InvalidSetting::Negative));
    }
}
