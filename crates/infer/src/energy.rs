//! The watts that each engine is assumed to draw while it works.

use outboard_flow::document;
use outboard_planner::Engine;
use outboard_synth::Board;
use outboard_user_io::read_text;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: usize = 1 << 20;
const BUILT_IN: [&str; 2] = [include_str!("../../../devices/cpu.toml"), include_str!("../../../devices/gpu.toml")];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceFile {
    #[serde(rename = "version")]
    _version: u32,
    engine: Engine,
    name: String,
    watts: f64,
}

pub struct Power(BTreeMap<Engine, DeviceFile>);

fn parse(text: &str) -> Result<DeviceFile, String> {
    let file: DeviceFile = document::read(text, FORMAT_VERSION, MAX_BYTES)?;
    if file.watts > 0.0 && file.watts.is_finite() { Ok(file) } else { Err("its watts must be above 0".into()) }
}

impl Power {
    /// Each of the user's files replaces the built-in one for its engine.
    pub fn read(paths: &[PathBuf], board: &Board) -> Result<Power, String> {
        let own = paths.iter().map(|path| {
            read_text(path)
                .map_err(String::from)
                .and_then(|text| parse(&text))
                .map_err(|why| format!("{}: {why}", path.display()))
        });
        let fpga =
            DeviceFile { _version: FORMAT_VERSION, engine: Engine::Fpga, name: board.name.clone(), watts: board.watts };
        let files = BUILT_IN.into_iter().map(parse).chain([Ok(fpga)]).chain(own);
        files.map(|file| file.map(|file| (file.engine, file))).collect::<Result<_, _>>().map(Power)
    }

    /// The watts, and whose they are. A GPU that is simulated is timed on the processor, and so draws what that does.
    pub fn of(&self, place: Engine, is_simulated: bool, threads: usize) -> Option<(f64, &str)> {
        let file = self.0.get(&if place == Engine::Gpu && is_simulated { Engine::Cpu } else { place })?;
        Some((file.watts * if file.engine == Engine::Cpu { threads as f64 } else { 1.0 }, &file.name))
    }
}
