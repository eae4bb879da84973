//! The report of an inference, as JSON and as a table.

use crate::clock::Clock;
use outboard_planner::Engine;
use outboard_user_io::printable;
use outboard_user_io::units::measured;
use serde::{Deserialize, Serialize};
use std::fmt::Write;

pub use crate::run::FORMAT_VERSION;

/// A model's names may be of any length.
const MAX_NAME: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct NetworkReport {
    pub version: u32,
    #[serde(default)]
    pub model: String,
    pub inputs: usize,
    pub batch: usize,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed_point: Option<Deviation>,
    pub estimated_joules_per_input: Option<f64>,
    pub engines: Vec<EngineUse>,
    pub regions: Vec<Layer>,
}

#[derive(Serialize, Deserialize)]
pub struct EngineUse {
    pub engine: Engine,
    pub device: String,
    pub simulated: bool,
    pub busy_seconds: f64,
    pub assumed_watts: Option<f64>,
    pub assumed_device: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Layer {
    pub kind: String,
    #[serde(rename = "where")]
    pub name: String,
    pub nodes: Vec<String>,
    pub operators: Vec<String>,
    /// The positions of the regions whose results it reads.
    #[serde(default)]
    pub reads: Vec<usize>,
    pub share: f64,
    pub status: String,
    pub engine: Engine,
    pub simulated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fraction_bits: Option<i32>,
    pub launches: u64,
    pub seconds: f64,
    pub transfer_seconds: f64,
    pub bytes_moved: u64,
    #[serde(flatten)]
    pub clock: Option<Clock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
}

/// Fixed point against float.
#[derive(Serialize, Deserialize)]
pub struct Deviation {
    pub max_error: f64,
    pub rms_error: f64,
    pub changed_predictions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub float_accuracy: Option<f64>,
}

impl NetworkReport {
    pub fn table(&self) -> String {
        let each =
            |value: f64, unit: &str| if value > 0.0 { measured(value / self.inputs as f64, unit) } else { "-".into() };
        let label = |is_simulated: bool| if is_simulated { " (simulated)" } else { "" };
        let row = |region: &Layer| {
            [
                printable(&format!("{:.MAX_NAME$}", region.name)),
                region.operators.join("+"),
                format!("{}{}", region.engine.name(), label(region.simulated)),
                each(region.clock.map_or(region.seconds, |clock| clock.clock_seconds), "s"),
                each(region.clock.map_or(region.transfer_seconds, |_| 0.0), "s"),
                each(region.bytes_moved as f64, "B"),
            ]
        };
        let head = ["layer", "operators", "engine", "time/input", "link", "moved"].map(String::from);
        let rows: Vec<[String; 6]> = [head].into_iter().chain(self.regions.iter().map(row)).collect();
        let mut text = String::new();
        for row in &rows {
            for (column, cell) in row.iter().enumerate() {
                let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
                let _ = if column < 3 { write!(text, "  {cell:width$}") } else { write!(text, "  {cell:>width$}") };
            }
            text.push('\n');
        }
        for EngineUse { engine, device, simulated, .. } in &self.engines {
            let _ = writeln!(text, "outboard: {} is {device}{}", engine.name(), label(*simulated));
        }
        if let Some(Deviation { max_error, rms_error, changed_predictions: changed, .. }) = self.fixed_point {
            let _ = writeln!(
                text,
                "outboard: fix16 against float: greatest error {max_error:.1e}, RMS {rms_error:.1e}, {changed} of {} predictions changed",
                self.inputs
            );
        }
        let energy =
            self.estimated_joules_per_input.map(|joules| format!(" and {} (an estimate)", measured(joules, "J")));
        let (time, plural) = (measured(self.seconds, "s"), if self.inputs == 1 { "" } else { "s" });
        let (inputs, per_input, energy) = (self.inputs, each(self.seconds, "s"), energy.unwrap_or_default());
        let simulated = label(self.engines.iter().any(|engine| engine.simulated));
        text + &format!("outboard: {inputs} input{plural} in {time}{simulated}; each took {per_input}{energy}\n")
    }
}
