//! One process as the worker sees it. It passes the agent's messages to its loops and its calls, and theirs back.

use crate::calls::Calls;
use crate::context::{Context, write_to_ledger};
use crate::crowd::Crowd;
use crate::job::{Event, Job};
use crate::loaded::LoadedModules;
use crate::loops::Loops;
use crate::maps::Maps;
use outboard_contract::hook::Order;
use outboard_contract::{Sample, TICK_NANOS, ToAgent, ToWorker, decode, encode};
use outboard_flow::Flow;
use outboard_os::{THREAD_NAME, usable_cores};
use outboard_policy::LoopId;
use outboard_shared_memory::session::Mailbox;
use outboard_worker_api::ledger::{Account, Line, Scheduling};
use outboard_worker_api::uses::Uses;
use procfs::process::Task;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

const PAGE: usize = 4096;
/// A library that is loaded beside generated code is found after at most so many samples. A judgement.
const MAX_UNMAPPED_SAMPLES: usize = 32;

pub struct Process {
    /// Counts the processes of the run.
    pub number: usize,
    pub pid: u32,
    pub mailbox: Arc<Mailbox>,
    program: String,
    maps: Maps,
    loaded: LoadedModules,
    loops: Loops,
    calls: Calls,
    /// Samples outside the known maps, which wait for new ones.
    unmapped_samples: Vec<Sample>,
    /// How many of those it takes to ask. The program pays for each answer, and code that it generates is never in one.
    samples_before_maps: usize,
    scheduling: Scheduling,
    crowd: Crowd,
}

/// Whether the program has started any of its own.
fn has_threads(pid: u32) -> bool {
    let is_helper = |task: &Task| task.stat().is_ok_and(|stat| stat.comm.as_bytes() == THREAD_NAME.to_bytes());
    let tasks = procfs::process::Process::new(pid as i32).and_then(|process| process.tasks());
    tasks.into_iter().flatten().flatten().any(|task| task.tid != task.pid && !is_helper(&task))
}

impl Process {
    pub fn new(context: &Context, number: usize, pid: u32, mailbox: Arc<Mailbox>) -> Process {
        let mut process = Process {
            number,
            pid,
            mailbox,
            program: String::new(),
            maps: Maps::default(),
            loaded: LoadedModules::default(),
            loops: Loops::new(context, pid),
            calls: Calls::default(),
            unmapped_samples: Vec::new(),
            samples_before_maps: 1,
            scheduling: Scheduling::default(),
            crowd: Crowd::new(usable_cores() as u64),
        };
        process.look_at();
        process
    }

    /// Takes in the agent's messages, and gives the pages of memory among them.
    pub fn hear(&mut self, context: &mut Context) -> Vec<Vec<u8>> {
        let mut pages = Vec::new();
        while !self.mailbox.to_worker.is_empty() {
            self.mailbox.busy.store(true, SeqCst);
            let Some(message) = self.mailbox.to_worker.receive().and_then(|bytes| decode(&bytes)) else { break };
            match message {
                ToWorker::Maps { program, maps } => self.remap(context, &program, &maps),
                ToWorker::Samples(samples) => {
                    context.ticks += samples.iter().map(|sample| u64::from(sample.weight)).sum::<u64>();
                    samples.iter().for_each(|sample| self.crowd.sampled(sample.thread));
                    samples.into_iter().for_each(|sample| self.sampled(context, sample));
                }
                ToWorker::Memory { bytes, .. } => pages.push(bytes),
                ToWorker::Snapshot { site, snapshot, refusal } => self.loops.snapshot_arrived(site, snapshot, refusal),
                ToWorker::GaveUp { site, reason } => self.loops.gave_up(site, reason),
                ToWorker::Judged { site, judgement } => self.loops.judged(site, judgement),
                ToWorker::Checked { site, news } => {
                    self.loops.checked(context, &self.maps, site, news);
                    self.publish(context);
                }
                ToWorker::Timed { site, rates } => self.loops.timed(context, site, rates),
                ToWorker::Called(record) => self.calls.hear(context, &self.maps, record),
                ToWorker::Dropped { counters, reason } => self.calls.dropped(counters, reason.into()),
            }
            self.send_for_loops(context);
        }
        self.loops.advance_survey(context, &self.maps, || has_threads(self.pid));
        if context.choices.exclusions.has_unmatched() {
            self.loaded.look_at(self.pid);
        }
        pages
    }

    /// False once the process has ended.
    pub fn look_at(&mut self) -> bool {
        let Ok(process) = procfs::process::Process::new(self.pid as i32) else { return false };
        if let Ok(times) = process.schedstat() {
            let scheduling = Scheduling { ran_nanos: times.sum_exec_runtime, waited_nanos: times.run_delay };
            self.crowd.scheduled(&self.scheduling, &scheduling);
            self.scheduling = scheduling;
        }
        true
    }

    pub fn has_outstayed(&self, context: &Context, nest: LoopId, took: Duration) -> bool {
        !context.is_trace() && self.loops.has_outstayed(nest, took)
    }

    /// A job has taken so long, and has not ended.
    pub fn note_progress(&mut self, context: &mut Context, nest: LoopId, took: Duration) {
        self.loops.note_progress(context, nest, took);
    }

    /// `took` is the processor time of the job so far.
    pub fn hear_job(&mut self, context: &mut Context, nest: LoopId, event: Event, took: Duration) {
        match event {
            Event::Fetch(address) => self.send(&ToAgent::Read { address, len: PAGE }),
            Event::Compiling { guard, outer_block, is_major } => {
                self.loops.record_original(context, nest, guard, outer_block, is_major);
                self.send_for_loops(context);
            }
            Event::Done(result) => {
                self.loops.conclude(context, &self.maps, nest, result, took);
                self.send_for_loops(context);
                self.publish(context);
            }
        }
    }

    /// The loop to compile now, if any.
    pub fn choose_loop(&mut self, context: &mut Context) -> Option<LoopId> {
        let chosen = self.loops.choose(context, self.calls.hooked(), self.crowd.fills_cores());
        self.send_for_loops(context);
        chosen
    }

    pub fn begin(&mut self, context: &mut Context, nest: LoopId) -> Job {
        let job = self.loops.begin(context, &self.maps, nest, has_threads(self.pid));
        self.send_for_loops(context);
        job
    }

    /// Passes on what is ready for the hooks, and says whether more is being made.
    pub fn advance_calls(&mut self, context: &mut Context) -> bool {
        let is_building = self.calls.advance(context);
        let orders = self.calls.take_orders();
        let has_news =
            orders.iter().any(|order| matches!(order, Order::Chain(_) | Order::Pipeline(_) | Order::Overlap { .. }));
        orders.into_iter().for_each(|order| self.send(&ToAgent::Calls(order)));
        if has_news {
            self.publish(context);
        }
        is_building
    }

    /// Writes the last account of the process.
    pub fn close(&mut self, context: &Context) {
        std::mem::take(&mut self.unmapped_samples).into_iter().for_each(|sample| self.count(context, sample));
        self.loops.finish_survey(context, &self.maps);
        self.calls.close(context);
        let flow = context.settings.is_detailed.then(|| {
            let mut flow = self.calls.flow(context);
            self.loops.add_to_flow(&mut flow);
            Box::new(flow)
        });
        self.write_account(context, flow, true);
    }

    fn publish(&self, context: &Context) {
        self.write_account(context, None, false);
    }

    fn write_account(&self, context: &Context, flow: Option<Box<Flow>>, with_sources: bool) {
        let items = [self.loops.items(with_sources), self.calls.items()].concat();
        let exclusions = &context.choices.exclusions;
        let modules = if exclusions.has_unmatched() { self.loaded.paths.clone() } else { Default::default() };
        let uses = Uses { exclusions: exclusions.matched(), modules, stages: self.calls.stage_fates(context) };
        let (pid, program) = (self.pid, self.program.clone());
        let account =
            Account { pid, program, ticks: self.loops.ticks(), scheduling: self.scheduling, items, flow, uses };
        write_to_ledger(&Line::Process(self.number, account));
    }

    fn send(&self, message: &ToAgent) {
        self.mailbox.to_agent.send(&encode(message));
    }

    fn send_for_loops(&mut self, context: &mut Context) {
        self.loops.take_messages(context).iter().for_each(|message| self.send(message));
    }

    fn remap(&mut self, context: &mut Context, program: &[u8], maps: &[u8]) {
        self.program = String::from_utf8_lossy(program.rsplit(|byte| *byte == b'/').next().unwrap_or_default()).into();
        let before = std::mem::replace(&mut self.maps, context.libraries.read_maps(maps));
        self.loaded.add(&self.maps);
        before.missing_from(&self.maps).for_each(|gone| self.loops.unmapped(gone));
        self.maps.missing_from(&before).for_each(|fresh| self.loops.mapped(context, &self.maps, fresh));
        self.calls.remap(context, &self.maps);
        let was_in_vain = self.maps.missing_from(&before).next().is_none()
            && self.unmapped_samples.iter().any(|sample| self.maps.at(sample.address).is_none());
        self.samples_before_maps =
            if was_in_vain { (4 * self.samples_before_maps).min(MAX_UNMAPPED_SAMPLES) } else { 1 };
        std::mem::take(&mut self.unmapped_samples).into_iter().for_each(|sample| self.count(context, sample));
    }

    fn sampled(&mut self, context: &Context, sample: Sample) {
        if self.maps.at(sample.address).is_some() {
            return self.count(context, sample);
        }
        self.unmapped_samples.push(sample);
        if self.unmapped_samples.len() == self.samples_before_maps {
            self.send(&ToAgent::SendMaps);
        }
    }

    /// A sample counts for the loops around it, unless the hooks have measured that time already.
    fn count(&mut self, context: &Context, sample: Sample) {
        let library = self.maps.at(sample.address).and_then(|mapped| mapped.library.as_deref());
        let nanos = u64::from(sample.weight) * TICK_NANOS;
        if !library.is_some_and(|library| self.calls.absorbs(context, library, nanos)) {
            self.loops.sampled(context, &self.maps, sample);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    #[test]
    fn helpers_are_not_taken_for_threads_of_the_program() {
        const SCRIPT: &str = "import sys, threading
def name(): open(f'/proc/self/task/{threading.get_native_id()}/comm', 'w').write(sys.argv[1]); print(flush=True); input()
threading.Thread(target=name).start()";
        for (name, is_own) in [(THREAD_NAME.to_str().unwrap(), false), ("solver", true)] {
            let mut python = Command::new("/usr/bin/python3");
            let mut child =
                python.args(["-c", SCRIPT, name]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
            let found = has_threads(child.id());
            child.kill().and_then(|()| child.wait()).unwrap();
            assert_eq!(found, is_own);
        }
    }
}
