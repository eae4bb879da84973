//! The engines outside the program, as the launcher sees them. Each has a channel from the agents, and a relay.

use crate::connector::Connector;
use crate::drivers;
use crate::engine_process::STACK_BYTES;
use crate::error::Error;
use crate::options::EngineOptions;
use crate::relay::{Relay, SharedLog};
use outboard_contract::Weights;
use outboard_engine_fpga::Custom;
use outboard_flow::Flow;
use outboard_planner::{Driver, Engine, Host, Placement};
use outboard_report::EngineLog;
use outboard_shared_memory::session::Session;
use outboard_worker_api::{Engines, Mode};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub struct Offloading {
    pub settings: Engines,
    connector: Arc<Connector>,
    /// Those that have not been started.
    relays: Vec<Relay>,
    logs: Vec<SharedLog>,
}

/// The engines that the user has named, in options or in a flow.
fn named_engines(settings: &Engines, flow: Option<&Flow>) -> Vec<Engine> {
    let of_calls = flow.iter().flat_map(|flow| &flow.calls).map(|call| call.run);
    let of_loops = flow.iter().flat_map(|flow| &flow.loops).map(|nest| nest.run);
    let placements = of_calls.chain(of_loops).chain([Placement::Auto]);
    placements.filter_map(|placement| settings.placement_for(placement).engine()).collect()
}

impl Offloading {
    /// Connects to the engines that the user has named. It starts no thread.
    pub fn new(
        options: &EngineOptions,
        mode: &Mode,
        flow: Option<&Flow>,
        customs: &[Custom],
        uses_cache: bool,
    ) -> Result<Offloading, Error> {
        let has_server = options.server.is_some();
        let mut settings = Engines { placement: Placement::Auto, has_server, has_fpga: false, weights: None };
        settings.placement = settings.placement_for(options.engine);
        let accelerates = *mode == Mode::Accelerate;
        let named = named_engines(&settings, flow);
        settings.has_fpga = accelerates && named.contains(&Engine::Fpga);
        if accelerates && !settings.has_fpga && options.fpga.is_given() {
            return Err(Error::FpgaOptionsUnused);
        }
        let fpga = settings.has_fpga.then(|| options.fpga.settings(customs)).transpose()?;
        let connector = Arc::new(Connector::new(options, fpga)?);

        let is_on_server = |engine: &Engine| engine.description().host == Host::Server;
        let mut relays = Vec::new();
        for engine in Engine::offloaded().filter(|_| accelerates) {
            let driver = engine.description().driver;
            let is_servers_cores = is_on_server(&engine) && driver == Driver::Cores;
            let may_be_there = match is_on_server(&engine) {
                // The one connection goes to the cores, unless the user has named another of the server's engines.
                true if connector.takes_one_connection() => {
                    is_servers_cores && named.iter().filter(|other| is_on_server(other)).all(|other| *other == engine)
                }
                true => has_server,
                false => drivers::is_worth_trying(driver),
            };
            let is_candidate = settings.placement == Placement::Auto && may_be_there;
            let is_named = named.contains(&engine);
            if is_named || is_candidate {
                let log = EngineLog::new(engine, connector.title(engine), is_named || is_servers_cores);
                let mut relay = Relay::new(connector.clone(), log, is_candidate, uses_cache);
                if is_named {
                    let unusable = |source| Error::Unusable { engine: connector.title(engine), source };
                    relay.connect().map_err(unusable)?;
                }
                relays.push(relay);
            }
        }
        settings.weights = (!relays.is_empty()).then(|| Weights(options.weights.clone()));
        let logs = relays.iter().map(|relay| relay.log.clone()).collect();
        Ok(Offloading { settings, connector, relays, logs })
    }

    /// Tells the agents which engines they may choose, and how.
    pub fn announce(&self, session: &Session, options: &EngineOptions) {
        let header = session.header();
        for relay in &self.relays {
            header.candidates[relay.engine as usize].store(relay.is_candidate, Relaxed);
        }
        header.threshold.store(options.threshold.map_or(0, |threshold| (threshold * 1024.0) as u64 + 1), Relaxed);
        header.silence_millis.store(self.connector.timeout.as_millis() as u64, Relaxed);
    }

    /// Gives each relay a thread.
    pub fn start(&mut self, session: &Session) {
        for relay in self.relays.drain(..) {
            if let Some(channel) = session.channel(relay.engine) {
                let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || relay.run(channel));
            }
        }
    }

    pub fn logs(&self) -> Vec<EngineLog> {
        self.logs.iter().map(|log| log.get().clone()).collect()
    }
}

impl Drop for Offloading {
    fn drop(&mut self) {
        self.connector.disconnect();
    }
}
