//! The watts that each engine is assumed to draw while it works.

use crate::rules::local_engine;
use outboard_flow::document::{self, DocumentError};
use outboard_planner::Engine;
use outboard_synth::Board;
use outboard_user_io::{InFile, read_with};
use serde::{Deserialize, Deserializer, de};
use std::collections::BTreeMap;
use std::path::PathBuf;

const FORMAT_VERSION: u32 = 1;
/// A safety limit, far above the four lines of a device file.
const MAX_BYTES: usize = 1 << 20;
const BUILT_IN: [&str; 2] = [include_str!("../../../devices/cpu.toml"), include_str!("../../../devices/gpu.toml")];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceFile {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(deserialize_with = "deserialize_engine")]
    engine: Engine,
    name: String,
    watts: f64,
}

fn deserialize_engine<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Engine, D::Error> {
    local_engine(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

#[derive(Debug, thiserror::Error)]
enum DeviceFileError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("its watts must be above 0")]
    Watts,
}

/// The device that stands for an engine in estimates of energy.
#[derive(Clone, Debug, PartialEq)]
pub struct AssumedDevice {
    pub name: String,
    pub watts: f64,
}

pub struct Power {
    /// The watts of the cores are those of one core.
    devices: BTreeMap<Engine, AssumedDevice>,
}

fn parse(text: &str) -> Result<DeviceFile, DeviceFileError> {
    let file: DeviceFile = document::read(text, FORMAT_VERSION, MAX_BYTES)?;
    if file.watts > 0.0 && file.watts.is_finite() { Ok(file) } else { Err(DeviceFileError::Watts) }
}

impl Power {
    /// Each of the user's files replaces what is built in for its engine.
    pub fn read(paths: &[PathBuf], board: &Board) -> Result<Power, InFile> {
        let mut files = Vec::from(BUILT_IN.map(|text| parse(text).expect("the built-in device files are tested")));
        for path in paths {
            files.push(read_with(path, parse)?);
        }
        let mut devices = BTreeMap::new();
        devices.insert(Engine::Fpga, AssumedDevice { name: board.name.clone(), watts: board.watts });
        for file in files {
            devices.insert(file.engine, AssumedDevice { name: file.name, watts: file.watts });
        }
        Ok(Power { devices })
    }

    pub fn of(&self, engine: Engine, is_simulated: bool, threads: usize) -> Option<AssumedDevice> {
        // A simulated GPU is timed on the processor, and so draws what that does. A simulated FPGA is timed by its own
        // clock cycles.
        if engine == Engine::Cpu || engine == Engine::Gpu && is_simulated {
            let core = self.devices.get(&Engine::Cpu)?;
            return Some(AssumedDevice { name: core.name.clone(), watts: core.watts * threads as f64 });
        }
        self.devices.get(&engine).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_simulated_gpu_draws_what_the_cores_do() {
        let board = Board::built_in("zedboard").unwrap();
        let power = Power::read(&[], &board).unwrap();
        let watts = |engine, is_simulated, threads| power.of(engine, is_simulated, threads).unwrap().watts;
        assert_eq!(watts(Engine::Cpu, false, 4), 4.0 * watts(Engine::Cpu, false, 1));
        assert_eq!(watts(Engine::Gpu, true, 4), watts(Engine::Cpu, false, 4));
        assert_eq!(watts(Engine::Gpu, false, 4), watts(Engine::Gpu, false, 1));
        assert_eq!(watts(Engine::Fpga, true, 4), board.watts);
    }

    #[test]
    fn a_file_is_for_an_engine_that_networks_run_on() {
        for engine in ["remote", "remote gpu", "auto", "gpo"] {
            let text = format!("version = 1\nengine = '{engine}'\nname = ''\nwatts = 1.0");
            let error = parse(&text).err().expect(engine).to_string();
            assert!(error.contains("the engines are cpu, gpu, fpga"), "{error}");
        }
    }

    #[test]
    fn watts_must_be_a_positive_number() {
        for watts in ["0.0", "-1.0", "inf", "nan"] {
            let text = format!("version = 1\nengine = 'cpu'\nname = ''\nwatts = {watts}");
            assert!(matches!(parse(&text), Err(DeviceFileError::Watts)), "{watts}");
        }
    }
}
