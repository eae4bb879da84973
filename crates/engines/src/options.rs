//! The options that say where kernels run, and those of `outboard serve`.

use crate::error::InvalidOption;
use crate::fpga::FpgaOptions;
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use outboard_contract::Weights;
use outboard_planner::{ENGINES, Placement};
use outboard_transport::Address;
use outboard_user_io::values::{number, seconds};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// Keeps a score within 64 bits.
const MAX_WEIGHT: u64 = 1_000_000;
/// 16 TiB, which is no limit in practice.
const MAX_MEBIBYTES: u64 = 1 << 24;

#[derive(Args)]
pub struct EngineOptions {
    /// Where kernels run. An engine that is named takes all that it can run exactly, even at a loss
    #[arg(long, value_parser = placement(), default_value = "auto")]
    pub engine: Placement,
    /// Also use the engines of `outboard serve` at HOST[:PORT], shm[:NAME] or mpi
    #[arg(long, value_name = "ADDR", required_if_eq("engine", "remote"))]
    pub server: Option<Address>,
    /// A copy of the server's credential [default: outboard/credential in the config folder]
    #[arg(long, value_name = "FILE", requires = "server")]
    pub credential: Option<PathBuf>,
    #[command(flatten)]
    pub fpga: FpgaOptions,
    /// What operations count for in a call's score, as in div=20,load=2 [default: 1 each]
    #[arg(long, value_name = "OPERATION=N", value_delimiter = ',', value_parser = weight)]
    pub weights: Vec<(String, u64)>,
    /// Offload the calls whose score per byte moved is above X, in place of comparing estimated times
    #[arg(long, value_name = "X", value_parser = |text: &str| number(text, 0.0..=1e12))]
    pub threshold: Option<f64>,
}

#[derive(Args)]
pub struct ServeOptions {
    /// HOST[:PORT], shm[:NAME] for shared memory, or mpi
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1")]
    pub listen: Address,
    /// The credential for TCP, which is created if it is not there [default: outboard/credential in the config folder]
    #[arg(long, value_name = "FILE")]
    pub credential: Option<PathBuf>,
    /// Refuse clients beyond N at a time
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_clients: u16,
    #[command(flatten)]
    pub limits: ClientLimits,
}

/// What each client of a server may use.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct ClientLimits {
    /// Use N threads for each client [default: the cores that affinity and quotas allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
    /// The memory for each client's arrays, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = clap::value_parser!(u64).range(1..=MAX_MEBIBYTES))]
    pub max_memory: u64,
    /// The time for compiling one kernel
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub max_compile_time: Duration,
    /// The time for one launch
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub max_run_time: Duration,
}

impl ClientLimits {
    /// An engine on this machine has only the limits that keep a fault from lasting.
    pub const LOCAL: ClientLimits = ClientLimits {
        threads: None,
        max_memory: MAX_MEBIBYTES,
        max_compile_time: Duration::from_secs(600),
        max_run_time: Duration::from_secs(600),
    };
}

/// The values of `--engine`.
fn placement() -> impl TypedValueParser<Value = Placement> {
    let auto = PossibleValue::new(Placement::Auto.name()).help("For each call, the one that is expected to end first");
    let named = ENGINES.iter().filter_map(|row| Some(PossibleValue::new(row.name).help(row.help?)));
    PossibleValuesParser::new([auto].into_iter().chain(named)).map(|name| Placement::named(&name).unwrap_or_default())
}

fn weight(text: &str) -> Result<(String, u64), InvalidOption> {
    let (name, value) = text.split_once('=').ok_or(InvalidOption::WeightSyntax)?;
    let unknown = || InvalidOption::UnknownOperation(Weights::names().collect());
    let name = Weights::names().find(|own| *own == name.trim()).ok_or_else(unknown)?;
    let value = value.trim().parse().ok().filter(|value| *value <= MAX_WEIGHT);
    Ok((name.into(), value.ok_or(InvalidOption::WeightValue(MAX_WEIGHT))?))
}
