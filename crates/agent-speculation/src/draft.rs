//! A plan in the making. A helper makes it while the original goes on, and first observes the loop if that is wanted.

use crate::sandbox::Sandbox;
use crate::seats;
use crate::source::Original;
use crate::study::{Look, Program, Study, Unobserved};
use crate::traps::{self, lock};
use outboard_agent_process::signals::lookout::{self, Lookout};
use outboard_agent_process::thread::helpers::team;
use outboard_os::{Mapping, now};
use outboard_translate::{Evidence, Obstacle, Plan};
use std::sync::{Arc, Mutex};

/// A plan for so many instructions is ready sooner than a helper would be missed. A judgement.
const FEW_NODES: usize = 160;
/// Room for the code of the largest graph.
const CODE_BYTES: usize = 16 << 20;
/// The lookout's sandbox gives its memory back after an observation that has copied more.
const KEPT_BYTES: u64 = 512 << 10;

static LOOKOUTS_SANDBOX: Mutex<Option<Sandbox>> = Mutex::new(None);

pub struct Made {
    pub plan: Plan,
    /// The plan's code is in its place there.
    pub code: Mapping,
    pub original: Original,
}

pub enum Unmade {
    /// No helper has come, or it was called off.
    Interrupted,
    Unobserved(Unobserved),
    Unplanned(Obstacle),
}

pub struct Drafted {
    pub study: Study,
    pub result: Result<Made, Unmade>,
    /// What observing and planning have taken.
    pub nanos: [u64; 2],
}

#[derive(Default)]
struct Desk {
    study: Option<Study>,
    drafted: Option<Drafted>,
}

pub struct Draft {
    desk: Arc<Mutex<Desk>>,
    process: u32,
    pub is_observing: bool,
}

fn make_plan(study: &mut Study) -> Result<Made, Unmade> {
    const UNAVAILABLE: Unmade = Unmade::Unobserved(Unobserved::Unavailable);
    let (Program { graph, aftermath, .. }, history) = (study.program.as_ref().ok_or(UNAVAILABLE)?, &study.history);
    let mut code = Mapping::near(0, CODE_BYTES).ok_or(UNAVAILABLE)?;
    let evidence = Evidence { graph, aftermath, anchors: history.anchors, history: &|home| history.of(home) };
    let plan = Plan::new(&evidence, &mut study.knowledge.lessons, code.address() as u64);
    let mut plan = plan.map_err(Unmade::Unplanned)?;
    let bytes = Some(std::mem::take(&mut plan.code)).filter(|bytes| bytes.len() <= code.size());
    code.seal_code(&bytes.ok_or(Unmade::Unplanned(Obstacle::Unwritable))?).ok_or(UNAVAILABLE)?;
    Ok(Made { plan, code, original: Original::new(graph.code()) })
}

fn observe_on_lookout(study: &mut Study, look: &Look, kernel_sites: &[u64]) -> Result<(), Unobserved> {
    let mut held = lock(&LOOKOUTS_SANDBOX);
    *held = held.take().or_else(|| seats::has_room_for(1).then(Sandbox::new)?);
    let (sandbox, mut source) = (held.as_mut().ok_or(Unobserved::Unavailable)?, study.source(&look.jumps)?);
    let observed = study.observe(look, &mut source, sandbox);
    if sandbox.overlay.used_bytes() > KEPT_BYTES {
        sandbox.machine.give_back();
    }
    observed.and_then(|()| study.complete(&mut source, kernel_sites))
}

impl Desk {
    fn work(&mut self, observe: impl FnOnce(&mut Study) -> Result<(), Unmade>) {
        let Some(mut study) = self.study.take() else { return };
        let started = now();
        let (observed, between) = (observe(&mut study), now());
        let result = observed.and_then(|()| make_plan(&mut study));
        self.drafted = Some(Drafted { study, result, nanos: [between - started, now() - between] });
    }
}

impl Draft {
    fn of(study: Study, is_observing: bool) -> Draft {
        let desk = Arc::new(Mutex::new(Desk { study: Some(study), drafted: None }));
        Draft { desk, process: std::process::id(), is_observing }
    }

    /// The study must be complete.
    pub fn new(study: Study, is_urgent: bool) -> Draft {
        let is_small = study.program.as_ref().is_none_or(|program| program.graph.nodes.len() <= FEW_NODES);
        let draft = Draft::of(study, false);
        if is_urgent || is_small {
            lock(&draft.desk).work(|_| Ok(()));
        }
        draft
    }

    /// `None` if a helper's faults cannot be caught just now.
    pub fn lookout() -> Option<Lookout> {
        Lookout::begin(traps::rescue)
    }

    pub fn after_look(study: Study, lookout: Lookout, mut look: Look, kernel_sites: Vec<u64>) -> Draft {
        let draft = Draft::of(study, true);
        let desk = draft.desk.clone();
        look.copy_stack();
        let observe = move |study: &mut Study| {
            lookout.run(|| match observe_on_lookout(study, &look, &kernel_sites) {
                _ if lookout::is_called_off() => Err(Unmade::Interrupted),
                observed => observed.map_err(Unmade::Unobserved),
            })
        };
        team().send_on_errand(move || lock(&desk).work(observe));
        draft
    }

    /// A forked child has the draft, but not the helper that was at work on it.
    pub fn is_orphaned(&self) -> bool {
        self.process != std::process::id()
    }

    pub fn is_with_helper(&self) -> bool {
        Arc::strong_count(&self.desk) > 1 && !self.is_orphaned()
    }

    /// If it is not ready and no helper has it, one is sent. An observation would come too late then.
    pub fn take(&self) -> Option<Drafted> {
        let is_left = !self.is_with_helper();
        let mut desk = self.desk.try_lock().ok()?;
        if self.is_observing && is_left {
            desk.work(|_| Err(Unmade::Interrupted));
        }
        let drafted = desk.drafted.take();
        drop(desk);
        if drafted.is_none() && is_left {
            let desk = self.desk.clone();
            team().send_on_errand(move || lock(&desk).work(|_| Ok(())));
        }
        drafted.inspect(|_| _ = self.is_observing.then(lookout::stand_down))
    }
}
