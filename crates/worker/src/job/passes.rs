//! Each pass of a job: a call into another crate, with its dump and its time.

use super::input::{Job, Program};
use super::log::Log;
use super::worth;
use crate::compiling::{portable, why_not_compiled};
use outboard_contract::{AccessSets, Binary, Guard, Portable};
use outboard_engine_cpu::{compile, compile_short, load_llvm, translate};
use outboard_ir::Kernel;
use outboard_lift::{Declined, Lifted, Obstacle, Request, Retry, lift};
use outboard_os::thread_time;
use outboard_policy::Failure;
use outboard_reason::{LiftReason, Reason};
use outboard_schedule::{Schedule, Workload, schedule};
use std::time::Duration;

pub struct Passes<'a> {
    job: &'a Job,
    log: Log,
}

impl<'a> Passes<'a> {
    pub fn new(job: &'a Job) -> Passes<'a> {
        Passes { job, log: Log::new(job) }
    }

    pub fn lift(&self, program: &mut dyn Program) -> Result<Lifted, Failure> {
        let (job, caution) = (self.job, self.job.attempt.caution);
        let locate = |address: u64| {
            let mapped = job.maps.at(address)?;
            mapped.library.as_ref().filter(|library| !library.is_system() && !library.is_agent())?;
            mapped.module().ok().map(|(module, base)| (module, address.wrapping_sub(base)))
        };
        let request = Request {
            module: job.library.module()?,
            nest: &job.nest,
            site: &job.site,
            locate: &locate,
            log: &|line| self.log.dump("attempts", line),
            time_limit: job.attempt.proof_time,
            cautious: caution.has_escaped,
            has_nans: caution.has_nans,
            // Other engines get the plain kernel, with the same arguments.
            stages: job.weights.is_none(),
            least_iterations: if caution.had_few_iterations { worth::least_iterations(job) } else { 0 },
        };
        let result =
            self.log.timed("lift", || lift(&request, job.attempt.snapshots.clone(), &mut |at| program.fetch(at)));
        let mut lifted = result.map_err(|declined| match declined {
            _ if job.proof.is_called_off() => Failure::TooCostly(Duration::from_nanos(2 * thread_time())),
            Declined::TooLate if caution.had_few_iterations => Failure::TooFewIterations,
            Declined::TooLate => Failure::TooLate,
            Declined::Because(obstacle) if matches!(obstacle.reason, LiftReason::ProofTimedOut { .. }) => {
                Failure::OutOfTime(self.explain(obstacle))
            }
            Declined::Because(obstacle) => match obstacle.retry {
                Retry::Never => Failure::Declined(self.explain(obstacle)),
                Retry::AtAnotherSite => Failure::AtThisSite(self.explain(obstacle)),
                Retry::InAnotherCall => Failure::InThisCall(self.explain(obstacle)),
            },
        })?;
        lifted.kernel.name = format!("nest_{:x}", job.nest.header);
        let prepared = &mut lifted.prepared;
        prepared.kernel.name.clone_from(&lifted.kernel.name);
        let kernels = prepared.nan_scan.iter().chain(&prepared.preludes).chain([&prepared.kernel]);
        self.log.dump("kernel", || kernels.map(ToString::to_string).collect());
        Ok(lifted)
    }

    /// Names the instruction at fault by its module, since its address means nothing after the run.
    pub fn explain(&self, obstacle: Obstacle) -> Reason {
        let located = obstacle.instruction.and_then(|address| self.job.maps.locate(address).ok());
        Reason { instruction: located.map(|at| at.library.name_of(at.offset)), ..obstacle.reason.into() }
    }

    /// The guard and the kernel as one function, for a single loop that is called very often.
    pub fn compile_short_entry(&self, lifted: &Lifted) -> Result<Option<Binary>, Reason> {
        if !worth::suits_short_entry(self.job, lifted) {
            return Ok(None);
        }
        let (kernel, guard) = (&lifted.prepared.kernel, &lifted.prepared.guard);
        let short =
            self.log.timed("short", || compile_short(kernel, guard, &self.job.host)).map_err(why_not_compiled)?;
        if short.is_some() {
            self.log.dump("schedule", || "with an entry for short calls\n".into());
        }
        Ok(short)
    }

    /// Loading takes about as long as scheduling, and can go on beside it.
    pub fn start_loading_llvm(&self) {
        if !self.job.is_trace {
            std::thread::spawn(load_llvm);
        }
    }

    pub fn schedule(&self, kernel: &Kernel, sizes: &[i64]) -> Result<Schedule, Reason> {
        let workload = Workload::Nest { typical: sizes };
        let schedule = self.log.timed("schedule", || schedule(kernel, workload, &self.job.host.machine))?;
        self.log.dump("schedule", || schedule.show(kernel));
        Ok(schedule)
    }

    /// A recording holds only the arrays, so it is of no use to a kernel that gathers from elsewhere.
    pub fn record_original(&self, program: &mut dyn Program, guard: &Guard, schedule: &Schedule, is_short: bool) {
        if !guard.gathers && !is_short {
            program.record_original(guard, schedule.outer_block(), self.job.attempt.is_major);
        }
    }

    pub fn compile(&self, kernel: &Kernel, schedule: &Schedule) -> Result<Binary, Reason> {
        self.log.dump("ll", || translate(kernel, schedule, &self.job.host));
        self.log.timed("compile", || compile(kernel, schedule, &self.job.host)).map_err(why_not_compiled)
    }

    /// Schedules and compiles one of the small kernels that run before the main one.
    pub fn build(&self, kernel: &Kernel, sizes: &[i64]) -> Result<Binary, Reason> {
        compile(kernel, &self.schedule(kernel, sizes)?, &self.job.host).map_err(why_not_compiled)
    }

    /// Only if the run has engines outside the program.
    pub fn make_portable(&self, kernel: &Kernel, sizes: &[i64]) -> Option<Result<Portable, Reason>> {
        let weights = self.job.weights.as_ref()?;
        Some(self.log.timed("access sets", || portable(kernel, sizes, false, weights, &[])))
    }

    pub fn find_written_cells(&self, kernel: &Kernel) -> AccessSets {
        self.log.timed("written", || outboard_poly::written(kernel))
    }
}
