//! Takes from a flow the loops and calls that become hardware, and tells the user what is predicted of them.

use crate::call_plan::CallPlanner;
use crate::costs::{Platform, show_nanos};
use crate::error::{InputError, KernelError};
use crate::fixed_sizes::kernel_with_sizes;
use crate::test_data;
use outboard_engine_fpga::{Custom, Resources};
use outboard_engines::load_customs;
use outboard_flow::{Flow, Loop};
use outboard_ir::Kernel;
use outboard_planner::{Engine, Offer, Placement};
use outboard_synth::KernelUnderTest;
use outboard_user_io::{complain, print};
use std::path::Path;

/// What is to become hardware.
pub struct Selection {
    pub kernels: Vec<KernelUnderTest>,
    /// The user's own Verilog, which the kernels call.
    pub customs: Vec<Custom>,
    /// The flow that runs the hardware, if the planner has chosen it.
    pub planned_flow: Option<Flow>,
}

impl Selection {
    pub fn of(kernels: Vec<KernelUnderTest>) -> Selection {
        Selection { kernels, customs: Vec::new(), planned_flow: None }
    }
}

/// The planner chooses among the calls only if the flow itself puts nothing on the FPGA.
pub fn select(file: &Path, text: &str, platform: &Platform) -> Result<Selection, InputError> {
    let flow = Flow::parse(text)?;
    let customs = load_customs(file, text, &flow).map_err(InputError::Verilog)?;
    let mut kernels = loop_kernels(&flow, platform)?;
    let mut planned_flow = None;
    if !flow.calls.is_empty() {
        let planner = CallPlanner::new(&flow, &customs, platform);
        let mut modules = planner.users_modules()?;
        if modules.is_empty() && kernels.is_empty() {
            modules = planner.best_modules()?;
            planned_flow = (!modules.is_empty()).then(|| planner.flow_with(&modules));
        }
        for module in &modules {
            print_module(&flow, &planner, module);
            kernels.push(planner.kernels.with_test_data(module.steps.clone(), file)?);
        }
        print_prediction(&planner, &modules);
    }
    Ok(Selection { kernels, customs, planned_flow })
}

/// The loops that the flow puts on the FPGA. A flow that has no such loop and no calls gives all the loops that it
/// leaves open and that can stream.
fn loop_kernels(flow: &Flow, platform: &Platform) -> Result<Vec<KernelUnderTest>, InputError> {
    let on_fpga = Placement::On(Engine::Fpga);
    let takes_all = flow.calls.is_empty() && flow.loops.iter().all(|nest| nest.run != on_fpga);
    let wanted = if takes_all { Placement::Auto } else { on_fpga };
    let mut kernels = Vec::new();
    for nest in flow.loops.iter().filter(|nest| nest.run == wanted && !(takes_all && nest.lifted.is_empty())) {
        match judge_loop(nest, platform).map_err(|source| InputError::Loop { at: nest.at.clone(), source }) {
            Ok(kernel) => kernels.push(test_data::with_random_data(kernel)?),
            Err(why) if takes_all => complain(why),
            Err(why) => return Err(why),
        }
    }
    if takes_all && kernels.is_empty() { Err(InputError::NothingForHardware) } else { Ok(kernels) }
}

/// Gives the loop's kernel, and prints the verdict on it.
fn judge_loop(nest: &Loop, platform: &Platform) -> Result<Kernel, KernelError> {
    let kernel = kernel_with_sizes(&nest.lifted, &nest.sizes)?;
    print(&format!("{}\n", platform.verdict(&kernel)?));
    Ok(kernel)
}

fn print_module(flow: &Flow, planner: &CallPlanner, module: &Offer) {
    let calls = &flow.calls[module.steps.clone()];
    let functions: Vec<String> = calls.iter().map(|call| call.function.escape_debug().to_string()).collect();
    let Resources { luts, dsps, block_rams, .. } = Resources::from_counts(module.resources);
    print(&format!(
        "Calls {} to {} ({}): {} in hardware, {} in software; about {luts} LUTs, {dsps} DSPs and {block_rams} block RAMs\n",
        module.steps.start + 1,
        module.steps.end,
        functions.join(", "),
        show_nanos(module.cost.nanos),
        show_nanos(planner.software_nanos(module.steps.clone())),
    ));
}

fn print_prediction(planner: &CallPlanner, modules: &[Offer]) {
    let in_software = planner.frame_nanos(&[]);
    if modules.is_empty() {
        print(&format!(
            "Off-loading calls does not pay within this budget: a frame takes {} in software. \
             Set `run = \"fpga\"` on those that you want anyway.\n",
            show_nanos(in_software)
        ));
        return;
    }
    let with_modules = planner.frame_nanos(modules);
    print(&format!(
        "Predicted: {} a frame ({:.1} a second), against {} in software.{}\n",
        show_nanos(with_modules),
        1e9 / with_modules as f64,
        show_nanos(in_software),
        if with_modules < in_software { "" } else { " Off-loading does not pay." }
    ));
}
