//! What has been seen and learnt of a loop. Observations add to it, and plans are made from it.

use crate::history::History;
use crate::learning::Knowledge;
use crate::observation::{self, Observed, Watcher};
use crate::sandbox::Sandbox;
use crate::setback::Setback;
use crate::source::{Jump, Source};
use crate::state::Thread;
use outboard_agent_process::memory;
use outboard_os::now;
use outboard_translate::interface::Stop;
use outboard_translate::{Aftermath, Graph, NodeId, Operation, Scope};

// The numbers in this file are judgements, of what each comment says.

/// A first observation sees this many iterations if there is time.
const OBSERVED_ITERATIONS: u64 = 3;
/// A call that ends within so much observed time is too short to learn from.
const SHORT_CALL_NANOS: u64 = 300_000;
/// So much of the stack has the loop's own frame and the arguments that its callers pass by reference.
const COPIED_STACK_BYTES: usize = 64 << 10;
const RED_ZONE: u64 = 128;

/// The loop's code, as far as it has been seen.
pub struct Program {
    pub graph: Graph,
    pub aftermath: Aftermath,
    watcher: Option<Watcher>,
}

pub struct Study {
    pub scope: Scope,
    pub program: Option<Program>,
    pub knowledge: Knowledge,
    pub history: History,
    /// What an iteration has taken in the latest observation.
    pub nanos_each: u64,
}

/// An observation that is to be made.
pub struct Look {
    pub thread: Thread,
    pub jumps: Vec<Jump>,
    /// It may take the first, and should take the second.
    pub most_nanos: u64,
    pub wanted_nanos: u64,
    pub is_first: bool,
    /// Whether the first iteration has all that is to be seen.
    pub is_for_path: bool,
    pub takes_short_calls: bool,
    /// Set if the original goes on meanwhile, to where the top of its stack is and what that holds.
    pub stack: Option<(u64, Vec<u8>)>,
}

/// Why an observation has shown too little for a plan.
#[derive(Clone, Copy)]
pub enum Unobserved {
    Unavailable,
    /// The time went on finding code, which the next observation need not do again.
    UnseenCode,
    /// The call ended after so many iterations.
    Ended(u64),
    Failed(Setback),
}

impl Look {
    /// Lets the original go on. It changes its frames at once, and most else that the loop depends on only slowly.
    pub fn copy_stack(&mut self) {
        let start = self.thread.anchors().stack_pointer - RED_ZONE;
        self.stack = Some((start, memory::copy(start as usize, COPIED_STACK_BYTES)));
    }
}

impl Study {
    pub fn new(scope: Scope) -> Study {
        Study { scope, program: None, knowledge: Knowledge::default(), history: History::default(), nanos_each: 0 }
    }

    pub fn source<'a>(&self, jumps: &'a [Jump]) -> Result<Source<'a>, Unobserved> {
        Source::new(jumps, self.knowledge.has_real_allocator).ok_or(Unobserved::Unavailable)
    }

    pub fn observe(&mut self, look: &Look, source: &mut Source, sandbox: &mut Sandbox) -> Result<(), Unobserved> {
        let deadline = now() + look.most_nanos;
        let program = self.program.get_or_insert_with(|| {
            let mut graph = Graph::new(self.scope.clone(), source);
            Program { aftermath: Aftermath::new(&mut graph, source), graph, watcher: None }
        });
        let request = observation::Request {
            thread: &look.thread,
            stack: look.stack.as_ref().map(|(start, bytes)| (*start, &bytes[..])),
            iterations: if look.is_first || look.stack.is_some() && !look.is_for_path {
                OBSERVED_ITERATIONS
            } else {
                1
            },
            nanos: look.wanted_nanos,
            deadline,
            suspects: &std::mem::take(&mut self.knowledge.suspects),
        };
        let observed = loop {
            program.use_real_routines(&mut self.knowledge, source);
            program.watcher = program.watcher.take().or_else(|| Watcher::new(&mut program.graph, source));
            let watcher = program.watcher.as_mut().ok_or(Unobserved::Unavailable)?;
            let observed =
                watcher.observe(&mut program.graph, source, sandbox, &request).ok_or(Unobserved::Unavailable)?;
            let is_owner = |node: NodeId| sandbox.arena.owners().any(|owner| owner == node);
            match observed.ending {
                _ if observed.depends_on_addresses
                    || source.has_met_usable_size && !self.knowledge.has_real_allocator =>
                {
                    self.knowledge.has_real_allocator = true
                }
                Some(Setback::LastingBlock(node)) => {
                    self.knowledge.real_routines.extend(sandbox.arena.owners().filter(|_| is_owner(node)).chain([node]))
                }
                _ => break observed,
            }
        };
        let Observed { iterations, nanos, finding_nanos, ending, history, changing_x87, .. } = observed;
        self.knowledge.lessons.changing_x87 |= changing_x87;
        let is_short_call = nanos < SHORT_CALL_NANOS && !look.takes_short_calls;
        match ending.filter(|_| look.is_first) {
            Some(Setback::Abandoned) if iterations < OBSERVED_ITERATIONS && 2 * finding_nanos > nanos => {
                return Err(Unobserved::UnseenCode);
            }
            Some(Setback::Stopped(Stop::LoopEnds)) if iterations == 0 || is_short_call => {
                return Err(Unobserved::Ended(iterations));
            }
            Some(setback) if iterations == 0 => return Err(Unobserved::Failed(setback)),
            _ => {}
        }
        if history.moments.len() >= self.history.moments.len().min(OBSERVED_ITERATIONS as usize + 1) {
            self.history = history;
        }
        self.nanos_each = nanos.checked_div(iterations).unwrap_or(self.nanos_each);
        Ok(())
    }

    /// Adds what a plan needs and observations do not show.
    pub fn complete(&mut self, source: &mut Source, kernel_sites: &[u64]) -> Result<(), Unobserved> {
        let graph = &mut self.program.as_mut().ok_or(Unobserved::Unavailable)?.graph;
        graph.add_detours(source);
        self.knowledge.fence_off(graph);
        for node in &mut graph.nodes[1..] {
            node.profile.has_kernel = kernel_sites.contains(&node.decoded.address()) && !node.profile.has_idle_kernel;
        }
        Ok(())
    }
}

impl Program {
    /// The observer's code has the old ones, and must be written again.
    fn use_real_routines(&mut self, knowledge: &mut Knowledge, source: &mut Source) {
        source.has_real_allocator = knowledge.has_real_allocator;
        let allocates = |node: &NodeId| matches!(self.graph.nodes[*node].decoded.operation, Operation::Routine(routine) if routine.allocates());
        let all = (0..self.graph.nodes.len()).filter(|_| knowledge.has_real_allocator);
        let nodes: Vec<NodeId> = knowledge.real_routines.drain(..).chain(all).filter(allocates).collect();
        for node in nodes {
            self.graph.use_real_routine(node, source);
            (self.watcher, knowledge.runs_allocator) = (None, true);
        }
    }
}
