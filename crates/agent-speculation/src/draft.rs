//! A plan in the making. A large one is made by a helper while the original goes on, so that it costs no time.

use crate::history::History;
use crate::observation::Watcher;
use crate::source::Original;
use crate::traps::lock;
use outboard_agent_process::thread::helpers::team;
use outboard_os::{Mapping, now};
use outboard_translate::{Aftermath, Evidence, Graph, Lessons, Obstacle, Plan};
use std::sync::{Arc, Mutex};

/// A plan for so many instructions is ready sooner than a helper would be missed. A judgement.
const FEW_NODES: usize = 160;

/// The loop's code, as far as it has been seen.
pub struct Program {
    pub graph: Graph,
    pub aftermath: Aftermath,
    pub watcher: Option<Watcher>,
}

pub struct Materials {
    pub program: Program,
    pub history: History,
    pub lessons: Lessons,
    /// Where the plan's code is to lie.
    pub code: Mapping,
}

pub struct Drafted {
    pub materials: Materials,
    /// Its code is in its place.
    pub plan: Result<Plan, Obstacle>,
    pub original: Original,
    pub nanos: u64,
}

#[derive(Default)]
struct Desk {
    materials: Option<Materials>,
    drafted: Option<Drafted>,
}

pub struct Draft {
    desk: Arc<Mutex<Desk>>,
    process: u32,
}

impl Desk {
    fn work(&mut self) {
        let Some(mut materials) = self.materials.take() else { return };
        let (started, Materials { program, history, lessons, code }) = (now(), &mut materials);
        let (graph, aftermath, anchors) = (&program.graph, &program.aftermath, history.anchors);
        let evidence = Evidence { graph, aftermath, anchors, history: &|home| history.of(home) };
        let plan = Plan::new(&evidence, lessons, code.address() as u64).and_then(|mut plan| {
            let bytes = Some(std::mem::take(&mut plan.code)).filter(|bytes| bytes.len() <= code.size());
            bytes.and_then(|bytes| code.seal_code(&bytes)).map(|()| plan).ok_or(Obstacle::Unwritable)
        });
        let original = Original::new(graph.code());
        self.drafted = Some(Drafted { materials, plan, original, nanos: now() - started });
    }
}

impl Draft {
    pub fn new(materials: Materials, is_urgent: bool) -> Draft {
        let is_small = materials.program.graph.nodes.len() <= FEW_NODES;
        let mut desk = Desk { materials: Some(materials), drafted: None };
        if is_urgent || is_small {
            desk.work();
        }
        Draft { desk: Arc::new(Mutex::new(desk)), process: std::process::id() }
    }

    /// A forked child has the draft, but not the helper that was at work on it.
    pub fn is_orphaned(&self) -> bool {
        self.process != std::process::id()
    }

    /// If it is not ready and no helper has it, one is sent.
    pub fn take(&self) -> Option<Drafted> {
        let drafted = self.desk.try_lock().ok()?.drafted.take();
        if drafted.is_none() && Arc::strong_count(&self.desk) == 1 {
            let desk = self.desk.clone();
            team().send_on_errand(move || lock(&desk).work());
        }
        drafted
    }
}
