//! Lifts, schedules and compiles one nest, on a thread of its own.

use super::library::{Library, Mapped};
use super::portable::portable;
use super::regions::place;
use super::room::check_room_to_compare;
use outboard_contract::{Guard, Plan, Site, Snapshot, Weights, encode, short};
use outboard_control_flow::{Module, Nest};
use outboard_dump::dump;
use outboard_engine_cpu::{Host, compile, compile_short, load_llvm, translate};
use outboard_flow::Traced;
use outboard_lift::{Declined, Lifted, Prepared, Request, Retry, lift};
use outboard_schedule::schedule;
use outboard_shared_memory::session::Session;
use outboard_worker_api::ledger::Listing;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::xxh3_64;

/// The lifter recurses along expressions.
pub const STACK_BYTES: usize = 256 << 20;
/// The agent answers at its next tick, so this long means that the program has stopped computing.
const FETCH_TIME: Duration = Duration::from_millis(250);
/// With fewer, the iteration that is left to the original costs too much, and an inner loop does better.
const LEAST_ITERATIONS: u64 = 4;
/// One iteration is the shortest launch, and signals wait for a launch.
const MAX_ITERATION_WORK: u64 = 1 << 32;
/// Operations per byte touched, below which a kernel is taken to be limited by memory.
const STREAMING: u64 = 12;

/// What LLVM takes for each byte of its text, roughly.
const COMPILE_NANOS: u64 = 750;

pub struct Job {
    pub library: Arc<Library>,
    pub nest: Arc<Nest>,
    pub site: Site,
    pub snapshots: Vec<Snapshot>,
    pub maps: Vec<Mapped>,
    pub is_cautious: bool,
    pub has_nans: bool,
    /// Whether the last snapshot had work enough, in too few iterations. The next is then judged before it is proved.
    pub was_late: bool,
    pub host: Host,
    pub least_work: u64,
    pub compiles: bool,
    /// How long compiling may take, if there is a limit.
    pub allowance: Option<Duration>,
    /// Set if the run has engines outside the program.
    pub weights: Option<Weights>,
    /// An FPGA takes sums and other nests with nothing to do in parallel, too.
    pub is_for_fpga: bool,
}

pub enum Verdict {
    Compiled {
        plan: Box<Plan>,
        streams: bool,
        listing: Listing,
        obstacle: Option<String>,
    },
    /// The kernel's text.
    Lifted(Traced),
    TooLate,
    /// It has work enough, in too few iterations.
    TooFew,
    TooSmall,
    /// Compiling would take about this long, which is over the allowance.
    TooCostly(Duration),
    Declined(String, Retry),
}

pub enum Event {
    /// Asks for the page at this address.
    Fetch(u64),
    /// The kernel will have these, and reads only within its arrays.
    Compiling {
        guard: Box<Guard>,
        outer_block: u64,
    },
    Done(Verdict),
}

/// Gives the job's events, and where to send the pages that it asks for.
pub fn start(job: Job, session: Arc<Session>) -> (mpsc::Receiver<Event>, mpsc::Sender<Vec<u8>>) {
    let ((tell, events), (pages, fetched)) = (mpsc::channel(), mpsc::channel::<Vec<u8>>());
    let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let announce = |event: Event| {
            let _ = tell.send(event);
            session.header().ring();
        };
        let mut answers = true;
        let mut fetch = |address: u64| {
            answers.then(|| announce(Event::Fetch(address)))?;
            let page = fetched.recv_timeout(FETCH_TIME).ok();
            answers = page.is_some();
            page.filter(|page| !page.is_empty())
        };
        let run = std::panic::AssertUnwindSafe(|| {
            job.run(&mut fetch, &announce).unwrap_or_else(|reason| Verdict::Declined(reason, Retry::Never))
        });
        let verdict = std::panic::catch_unwind(run).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Verdict::Declined(
                format!("Outboard failed on it, which is a bug: {}", message.unwrap_or("no message")),
                Retry::Never,
            )
        });
        match &verdict {
            Verdict::Declined(reason, _) => job.dump("log", || format!("declined: {reason}\n")),
            Verdict::TooLate | Verdict::TooFew | Verdict::TooSmall => {
                job.dump("log", || "too little is left of this call\n".into())
            }
            Verdict::TooCostly(cost) => job.dump("log", || format!("put off: compiling would take {cost:.1?}\n")),
            _ => {}
        }
        announce(Event::Done(if answers || !matches!(verdict, Verdict::Declined(..)) {
            verdict
        } else {
            Verdict::TooLate
        }));
    });
    (events, pages)
}

impl Job {
    fn dump(&self, ending: &str, text: impl FnOnce() -> String) {
        dump(&place(&self.library, self.nest.header).0, ending, text);
    }

    fn timed<T>(&self, stage: &str, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.dump("log", || format!("{stage}: {} ms\n", started.elapsed().as_millis()));
        result
    }

    fn lift(&self, module: &Module, fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>) -> Result<Lifted, Declined> {
        let locate = |address: u64| {
            let mapped = self.maps.iter().find(|mapped| mapped.range.contains(&address))?;
            mapped.library.as_ref().filter(|library| !library.is_system() && !library.is_agent())?;
            mapped.module().ok().map(|(module, base)| (module, address.wrapping_sub(base)))
        };
        let request = Request {
            module,
            nest: &self.nest,
            site: &self.site,
            locate: &locate,
            log: &|line| self.dump("attempts", line),
            cautious: self.is_cautious,
            has_nans: self.has_nans,
            // Other engines get the plain kernel, with the same arguments.
            stages: self.weights.is_none(),
            least_iterations: if self.was_late && self.least_work > 0 { LEAST_ITERATIONS } else { 0 },
        };
        self.timed("lift", || lift(&request, self.snapshots.clone(), fetch))
    }

    fn run(&self, fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>, announce: &dyn Fn(Event)) -> Result<Verdict, String> {
        let lifted = match self.lift(self.library.module()?, fetch) {
            Ok(lifted) => lifted,
            Err(Declined::TooLate) => return Ok(if self.was_late { Verdict::TooFew } else { Verdict::TooLate }),
            Err(Declined::Because(obstacle)) => {
                return Ok(Verdict::Declined(obstacle.reason.to_string(), obstacle.retry));
            }
        };
        let Lifted { kernel: mut plain, prepared, evidence, imports, typical, iterations, work, bytes, obstacle } =
            lifted;
        let Prepared { mut kernel, guard, preludes, nan_scan, stores } = prepared;
        plain.name = format!("nest_{:x}", self.nest.header);
        kernel.name.clone_from(&plain.name);
        self.dump("kernel", || nan_scan.iter().chain(&preludes).chain([&kernel]).map(ToString::to_string).collect());
        let has_plain_guard = !guard.skips_accesses && guard.stale_slots.is_empty();
        let is_bare = preludes.is_empty() && nan_scan.is_none() && stores.is_none() && has_plain_guard;
        let may_be_short =
            self.nest.is_legacy && is_bare && self.weights.as_ref().is_none_or(|_| work < self.least_work);
        let short = if may_be_short && self.least_work > 0 && work < short::MOST_WORK {
            self.timed("short", || compile_short(&kernel, &guard, &self.host))?
        } else {
            None
        };
        short.iter().for_each(|_| self.dump("schedule", || "with an entry for short calls\n".into()));
        if work < if short.is_some() { short::LEAST_WORK } else { self.least_work } {
            return Ok(Verdict::TooSmall);
        }
        if iterations < LEAST_ITERATIONS && self.least_work > 0 {
            return Ok(Verdict::TooFew);
        }
        if work / iterations > MAX_ITERATION_WORK {
            return Err("one of its iterations is so long that Ctrl-C and other signals would be held up".into());
        }
        check_room_to_compare(&kernel, &typical)?;
        if self.compiles {
            std::thread::spawn(load_llvm);
        }
        let schedule = self.timed("schedule", || schedule(&kernel, &typical, &self.host.target))?;
        self.dump("schedule", || schedule.show(&kernel));
        if !schedule.parallel && !schedule.blocked && self.least_work > 0 && !self.is_for_fpga {
            return Err("each of its iterations needs the result of the one before".into());
        }
        if !self.compiles {
            return Ok(Verdict::Lifted(Traced { sizes: typical, text: plain.to_string() }));
        }
        self.dump("ll", || translate(&kernel, &schedule, &self.host));
        let cost = || Duration::from_nanos(COMPILE_NANOS * translate(&kernel, &schedule, &self.host).len() as u64);
        if let Some(cost) = self.allowance.and_then(|allowance| Some(cost()).filter(|cost| *cost > allowance)) {
            return Ok(Verdict::TooCostly(cost));
        }
        if !guard.gathers && short.is_none() {
            announce(Event::Compiling { guard: Box::new(guard.clone()), outer_block: schedule.outer_block() });
        }
        let binary = self.timed("compile", || compile(&kernel, &schedule, &self.host))?;
        let build = |prelude| {
            let schedule = outboard_schedule::schedule(prelude, &typical, &self.host.target)?;
            self.dump("schedule", || schedule.show(prelude));
            compile(prelude, &schedule, &self.host)
        };
        let (site, preludes) = (self.site.clone(), preludes.iter().map(build).collect::<Result<_, _>>()?);
        let portable = self
            .weights
            .as_ref()
            .map(|weights| self.timed("access sets", || portable(&plain, &typical, false, weights, &[])));
        let nan_scan = nan_scan.as_ref().map(build).transpose()?;
        let (id, is_trusted) = (0, false);
        let plan = Plan {
            id,
            is_trusted,
            site,
            evidence,
            imports,
            guard,
            binary,
            preludes,
            nan_scan,
            written: self.timed("written", || outboard_poly::written(&kernel)),
            stores,
            short,
            portable,
        };
        Ok(Verdict::Compiled {
            plan: Box::new(Plan { id: xxh3_64(&encode(&plan)) as u32, ..plan }),
            obstacle: obstacle.map(|obstacle| obstacle.reason.to_string()),
            streams: work / bytes.max(1) < STREAMING,
            listing: Listing { kernel: kernel.to_string(), schedule: schedule.show(&kernel) },
        })
    }
}
