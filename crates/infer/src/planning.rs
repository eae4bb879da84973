//! Makes the plan that the options ask for.

use crate::engines::OpenEngines;
use crate::error::Error;
use crate::options::{NetworkOptions, Precision};
use crate::plan::Plan;
use crate::workload::Workload;
use crate::{calibration, placement, rules};
use outboard_planner::Engine;
use std::collections::BTreeMap;

/// This connects only the engines that it measures. The caller connects those of the plan.
pub fn plan(workload: &Workload, options: &NetworkOptions, engines: &mut OpenEngines) -> Result<Plan, Error> {
    let is_fixed_point = options.precision == Precision::Fix16;
    let ruled = rules::engines(&options.rules, &workload.network);
    if ruled.contains(&Some(Engine::Fpga)) && !is_fixed_point {
        return Err(Error::FpgaNeedsFixedPoint);
    }
    // Measuring starts the engines' processes, which is wasted if the rules leave no choice.
    let candidates = if ruled.contains(&None) { engines.measure_candidates() } else { BTreeMap::new() };
    let chosen = placement::choose_engines(&workload.network, &ruled, &candidates, options.precision.value_bytes());
    let magnitudes = is_fixed_point.then(|| calibration::magnitudes(workload, engines)).transpose()?;
    Plan::new(workload, chosen, magnitudes.as_deref(), &engines.host)
}
