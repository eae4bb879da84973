//! A network that is ready to run: each layer has an engine, and each step a kernel.

use crate::error::Error;
use crate::workload::Workload;
use outboard_engine_cpu::{Host, Vectors};
use outboard_onnx::{Argument, Lowering, Network, Program, Step, TensorId};
use outboard_planner::Engine;

pub struct Plan {
    pub network: Network,
    pub program: Program,
    /// One for each layer.
    pub engines: Vec<Engine>,
    pub batch: usize,
}

impl Plan {
    /// For the whole workload on these engines. With each tensor's greatest magnitude, the kernels use fixed point.
    pub fn new(
        workload: &Workload,
        engines: Vec<Engine>,
        magnitudes: Option<&[f32]>,
        host: &Host,
    ) -> Result<Plan, Error> {
        Plan::lower(workload.network.clone(), workload.batch, engines, magnitudes, host)
    }

    /// In floats on the cores, with these tensors as the outputs. Fixed point is calibrated and judged by this.
    pub fn in_floats(workload: &Workload, outputs: &[TensorId], host: &Host) -> Result<Plan, Error> {
        let network = Network { outputs: outputs.into(), ..workload.network.clone() };
        let engines = vec![Engine::Cpu; network.layers.len()];
        Plan::lower(network, workload.batch, engines, None, host)
    }

    fn lower(
        network: Network,
        batch: usize,
        engines: Vec<Engine>,
        magnitudes: Option<&[f32]>,
        host: &Host,
    ) -> Result<Plan, Error> {
        // Hardware streams one sample at a time.
        let single: Vec<bool> = engines.iter().map(|engine| *engine == Engine::Fpga).collect();
        // Every engine follows the processor in fusing multiplies with adds, so that placement changes no bit.
        let has_fma = host.vectors >= Vectors::Avx2;
        let program = Program::new(&network, Lowering { magnitudes, single: &single, has_fma })?;
        Ok(Plan { network, program, engines, batch })
    }

    pub fn engine_of(&self, step: &Step) -> Engine {
        self.engines[step.layers.start]
    }
}

/// The tensors that a step reads.
pub fn inputs(step: &Step) -> impl Iterator<Item = TensorId> {
    step.arguments.iter().filter_map(|argument| match argument {
        Argument::Input(tensor) => Some(*tensor),
        _ => None,
    })
}
