//! The engines outside the program, as the launcher sees them. Each has a channel from the agents, and a relay.

mod fpga;
pub mod measure;
mod reach;
mod relay;

pub use fpga::{FpgaOptions, FpgaTerms, board};
pub use reach::{OWN_TERMS, Reach};

use crate::choices::Choices;
use crate::options::{Engines, Mode, Options};
use outboard_contract::Weights;
use outboard_planner::{Engine, Placement};
use outboard_protocol::About;
use outboard_shared_memory::session::Session;
use relay::Relay;
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What a relay has found out.
#[derive(Clone, Default)]
pub struct Log {
    pub name: String,
    pub about: Option<About>,
    /// By the kernel's key.
    pub refusals: HashMap<u64, String>,
    /// Why the engine could not be reached, or was lost, the first time.
    pub problem: Option<String>,
    /// Whether the user asked for this engine, and so wants to hear of its absence.
    pub is_expected: bool,
}

#[derive(Clone, Default)]
struct SharedLog(Arc<Mutex<Log>>);

impl SharedLog {
    fn get(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Outside {
    pub settings: Engines,
    reach: Arc<Reach>,
    waiting: Vec<Relay>,
    logs: Vec<(Engine, SharedLog)>,
}

impl Engines {
    pub fn placement_for(&self, placement: Placement) -> Placement {
        match placement {
            Placement::Auto | Placement::Original => self.placement,
            Placement::On(engine) => Placement::On(if self.has_server { engine.with_server() } else { engine }),
        }
    }
}

/// Loading OpenCL takes long, so `auto` looks for a GPU only where a driver has made its device files.
pub fn may_have_gpu() -> bool {
    let has_driver = ["/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/dri/renderD128"]
        .iter()
        .any(|path| std::path::Path::new(path).exists());
    has_driver && std::path::Path::new("/etc/OpenCL/vendors").exists() || std::env::var_os("OCL_ICD_VENDORS").is_some()
}

impl Outside {
    /// Connects to the engines that the user has named. It starts no thread.
    pub fn new(options: &Options, mode: &Mode, choices: &Choices) -> Result<Outside, String> {
        let mut settings = Engines {
            placement: Placement::Auto,
            has_server: options.server.is_some(),
            has_fpga: false,
            weights: None,
        };
        settings.placement = settings.placement_for(options.engine);
        let placed = choices
            .flow
            .iter()
            .flat_map(|flow| flow.calls.iter().map(|call| call.run).chain(flow.loops.iter().map(|nest| nest.run)));
        let placements: Vec<Placement> =
            placed.map(|placement| settings.placement_for(placement)).chain([settings.placement]).collect();
        settings.has_fpga = *mode == Mode::Accelerate && placements.contains(&Placement::On(Engine::Fpga));
        if !settings.has_fpga
            && *mode == Mode::Accelerate
            && (options.fpga.board.is_some() || options.fpga.link.is_some())
        {
            return Err(
                "--board and --link are for the FPGA: add --engine fpga, or a flow that places work there".into()
            );
        }
        let fpga = settings.has_fpga.then(|| options.fpga.terms()).transpose()?;
        let reach = Arc::new(Reach::new(options)?.with_fpga(fpga.map(|terms| terms.with_customs(&choices.customs))));
        let mut waiting = Vec::new();
        for venue in Engine::offloaded().filter(|_| *mode == Mode::Accelerate) {
            let is_named = placements.contains(&Placement::On(venue));
            // An MPI rank has one stream, and so one engine.
            let is_there = match venue {
                Engine::Gpu => may_have_gpu(),
                Engine::Server => {
                    settings.has_server && !(reach.is_mpi() && placements.contains(&Placement::On(Engine::ServerGpu)))
                }
                Engine::ServerGpu => settings.has_server && !reach.is_mpi(),
                Engine::Cpu | Engine::Fpga => false,
            };
            let is_candidate = settings.placement == Placement::Auto && is_there;
            if is_named || is_candidate {
                let (log, name) = (SharedLog::default(), reach.name(venue));
                *log.get() =
                    Log { name: name.clone(), is_expected: is_named || venue == Engine::Server, ..Log::default() };
                let mut relay = Relay::new(venue, reach.clone(), log, is_candidate, !options.no_cache);
                is_named.then(|| relay.connect()).transpose().map_err(|why| format!("{name} cannot be used: {why}"))?;
                waiting.push(relay);
            }
        }
        settings.weights = (!waiting.is_empty()).then(|| Weights(options.weights.clone()));
        let logs = waiting.iter().map(|relay| (relay.venue, relay.log.clone())).collect();
        Ok(Outside { settings, reach, waiting, logs })
    }

    pub fn announce(&self, session: &Session, options: &Options) {
        let header = session.header();
        self.waiting
            .iter()
            .for_each(|relay| header.candidates[relay.venue as usize].store(relay.is_candidate, Relaxed));
        header.threshold.store(options.threshold.map_or(0, |threshold| (threshold * 1024.0) as u64 + 1), Relaxed);
        header.silence_millis.store(self.reach.patience.as_millis() as u64, Relaxed);
    }

    pub fn start(&mut self, session: &Session) {
        for relay in self.waiting.drain(..) {
            if let Some(channel) = session.channel(relay.venue) {
                let _ = std::thread::Builder::new()
                    .stack_size(crate::worker::STACK_BYTES)
                    .spawn(move || relay.run(channel));
            }
        }
    }

    pub fn logs(&self) -> Vec<(Engine, Log)> {
        self.logs.iter().map(|(venue, log)| (*venue, log.get().clone())).collect()
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        self.reach.leave();
    }
}
