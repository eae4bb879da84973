//! The cores, behind the interface of any other engine but in this process.

use outboard_engine_api::{Device, SafeKernel};
use outboard_engine_cpu::Cpu;
use outboard_protocol::{Call, Definition, EngineInfo, LaunchOutcome};
use outboard_transport::{Connection, Error};
use std::io::{BufRead, Write};
use std::time::Instant;

pub struct InProcess {
    cpu: Cpu,
    about: EngineInfo,
}

impl InProcess {
    pub fn new(cpu: Cpu) -> InProcess {
        InProcess { about: cpu.about(), cpu }
    }
}

impl Connection for InProcess {
    fn about(&self) -> &EngineInfo {
        &self.about
    }

    fn define(&mut self, definition: &Definition) -> Result<u64, Error> {
        let kernel = SafeKernel::new(definition, &[]).map_err(Error::Refused)?;
        self.cpu.compile(kernel, definition).map_err(Error::Refused)
    }

    fn start(&mut self, call: &Call, mut input: &mut dyn BufRead) -> Result<LaunchOutcome, Error> {
        if let Some(bytes) = call.reserve {
            self.cpu.reserve(bytes).map_err(Error::Refused)?;
        }
        for range in &call.writes {
            self.cpu.write(*range, &mut input)?;
        }
        let started = Instant::now();
        if let Some(launch) = &call.launch {
            self.cpu.launch(launch).map_err(Error::Refused)?;
        }
        Ok(LaunchOutcome { nanos: started.elapsed().as_nanos() as u64, ..LaunchOutcome::default() })
    }

    fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error> {
        Ok(call.reads.iter().try_for_each(|range| self.cpu.read(*range, output))?)
    }
}
