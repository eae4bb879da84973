//! The engines of one inference. The cores work in this process, and any other engine in its own.

use super::options::Setup;
use outboard_engine_api::{Device, Proved};
use outboard_engine_cpu::{Cpu, Host};
use outboard_engines::drivers::{self, DriverSettings};
use outboard_engines::measure::{self, Wanted};
use outboard_engines::{Connector, FpgaSettings};
use outboard_planner::{Engine, Rates};
use outboard_protocol::{About, Call, Definition, Done};
use outboard_transport::{Connection, Error};
use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

const MAX_MEMORY: u64 = 16 << 30;

struct Cores {
    cpu: Cpu,
    about: About,
}

impl Connection for Cores {
    fn about(&self) -> &About {
        &self.about
    }

    fn define(&mut self, definition: &Definition) -> Result<u64, Error> {
        Proved::new(definition, &[]).and_then(|kernel| self.cpu.compile(kernel, definition)).map_err(Error::Refused)
    }

    fn start(&mut self, call: &Call, mut input: &mut dyn BufRead) -> Result<Done, Error> {
        call.reserve.map(|bytes| self.cpu.reserve(bytes)).transpose().map_err(Error::Refused)?;
        call.writes.iter().try_for_each(|run| self.cpu.write(*run, &mut input))?;
        let (started, mut done) = (Instant::now(), Done::default());
        call.launch.as_ref().map(|launch| self.cpu.launch(launch)).transpose().map_err(Error::Refused)?;
        done.nanos = started.elapsed().as_nanos() as u64;
        Ok(done)
    }

    fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error> {
        Ok(call.reads.iter().try_for_each(|run| self.cpu.read(*run, output))?)
    }
}

pub struct Station {
    pub name: String,
    pub about: About,
    engine: Mutex<Box<dyn Connection>>,
    defined: Mutex<HashSet<u64>>,
}

pub struct Stations {
    pub host: Host,
    connector: Connector,
    open: BTreeMap<Engine, Station>,
    uses_cache: bool,
}

impl Station {
    fn new(name: String, engine: Box<dyn Connection>) -> Station {
        Station { name, about: engine.about().clone(), engine: Mutex::new(engine), defined: Mutex::default() }
    }

    pub fn engine(&self) -> MutexGuard<'_, Box<dyn Connection>> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn failure(&self, why: Error) -> String {
        format!("{} failed: {why}", self.name)
    }

    /// Gives the kernel's key. Layers that differ only in their weights share a kernel.
    pub fn define(&self, text: &str) -> Result<u64, Error> {
        let key = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        if self.defined.lock().unwrap_or_else(PoisonError::into_inner).insert(key) {
            self.engine().define(&Definition {
                key,
                text: text.into(),
                typical: Vec::new(),
                ..Definition::default()
            })?;
        }
        Ok(key)
    }
}

impl Stations {
    pub fn new(setup: &Setup, fpga: Option<FpgaSettings>) -> Result<Stations, String> {
        let host = drivers::host(setup.threads)?;
        let settings = DriverSettings {
            threads: setup.threads,
            memory_bytes: MAX_MEMORY,
            uses_cache: !setup.no_cache,
            fpga: None,
        };
        let cpu = drivers::cores(&settings)?;
        let cores = Station::new("the CPU".into(), Box::new(Cores { about: cpu.about(), cpu }));
        Ok(Stations {
            host,
            connector: Connector::local(fpga)?,
            open: [(Engine::Cpu, cores)].into(),
            uses_cache: !setup.no_cache,
        })
    }

    pub fn connect(&mut self, place: Engine) -> Result<(), String> {
        if self.open.contains_key(&place) {
            return Ok(());
        }
        let name = self.connector.title(place);
        let engine = self.connector.connect(place, None).map_err(|why| format!("{name} cannot be used: {why}"))?;
        self.open.insert(place, Station::new(name, engine));
        Ok(())
    }

    /// For an engine that is connected.
    pub fn at(&self, place: Engine) -> &Station {
        &self.open[&place]
    }

    /// The cores, and a GPU if there is a real one. The times of a simulated one would mislead the planner.
    pub fn offers(&mut self) -> BTreeMap<Engine, Rates> {
        let has_gpu = drivers::is_worth_trying(Engine::Gpu.description().driver)
            && self.connect(Engine::Gpu).is_ok()
            && !self.at(Engine::Gpu).about.simulated;
        let measured = has_gpu.then(|| [Engine::Cpu, Engine::Gpu].map(|place| Some((place, self.speeds(place)?))));
        measured.and_then(|both| both.into_iter().collect()).unwrap_or([(Engine::Cpu, Rates::default())].into())
    }

    fn speeds(&self, place: Engine) -> Option<Rates> {
        let (station, wanted) =
            (self.at(place), Wanted { link: place != Engine::Cpu, computing: true, is_strict: false });
        let rates = measure::rates(&mut **station.engine(), &station.name, wanted, self.uses_cache);
        rates.ok().filter(|rates| rates.nanos_per_work > 0)
    }
}

impl Drop for Stations {
    fn drop(&mut self) {
        self.connector.disconnect();
    }
}

#[cfg(test)]
mod tests {
    use super::super::job::Job;
    use super::super::{lenet, pipeline};
    use super::*;
    use std::time::Duration;

    /// Calls its hook whenever a batch arrives.
    struct Watched(Box<dyn Connection>, Box<dyn FnMut() + Send>);

    impl Connection for Watched {
        fn about(&self) -> &About {
            self.0.about()
        }

        fn define(&mut self, definition: &Definition) -> Result<u64, Error> {
            self.0.define(definition)
        }

        fn start(&mut self, call: &Call, input: &mut dyn BufRead) -> Result<Done, Error> {
            if call.launch.is_some() && !call.writes.is_empty() {
                self.1();
            }
            self.0.start(call, input)
        }

        fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error> {
            self.0.finish(call, output)
        }
    }

    #[test]
    fn one_engine_takes_the_next_batch_while_another_has_this_one() {
        let options = lenet(&["--place=cpu,Softmax=gpu", "--batch=250"]);
        let job = Job::open(&options.model, &options.inputs, &options.setup).unwrap();
        let (mut stations, mut delivered) = (Stations::new(&options.setup, None).unwrap(), 0);
        let (began, beginnings) = std::sync::mpsc::channel();
        let mut awaited = 0..2;
        let hooks: [Box<dyn FnMut() + Send>; 2] = [
            Box::new(move || began.send(()).unwrap()),
            Box::new(move || awaited.by_ref().for_each(|_| beginnings.recv_timeout(Duration::from_secs(60)).unwrap())),
        ];
        for (place, hook) in [Engine::Cpu, Engine::Gpu].into_iter().zip(hooks) {
            let cores = Stations::new(&options.setup, None).unwrap().open.remove(&Engine::Cpu).unwrap().engine;
            let watched = Watched(cores.into_inner().unwrap(), hook);
            stations.open.insert(place, Station::new(place.name().into(), Box::new(watched)));
        }
        let plan = job.planned(&options.setup, &mut stations).unwrap();
        pipeline::run(&plan, &stations, (&job.samples, 500), &mut |samples, _| delivered += samples).unwrap();
        assert_eq!(delivered, 500);
    }
}
