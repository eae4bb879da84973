//! Where in a run of instructions the checks of accesses through pointers go.

use super::emitter::Emitter;
use super::windows::anchor_bits;
use crate::analysis::liveness::Live;
use crate::decode::{Decoded, Operand};
use crate::graph::NodeId;
use crate::interface::{Anchor, Bias, Class, Member, Opening, Timing, WindowId, WindowUse};
use iced_x86::{MemoryOperand, Register};

/// Accesses from one anchor share a window if they lie within so many bytes.
const MAX_SHARED_REACH: u64 = 512;

/// How an instruction's memory operand is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It has none, or it is left as it is.
    Direct,
    /// The same address, which may have no register or the wrong one.
    Unchecked,
    At(MemoryOperand),
    Windowed(Class, Timing),
    /// Its window is checked elsewhere.
    Hoisted(WindowId),
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub node: NodeId,
    pub decoded: &'a Decoded,
    pub treatment: Treatment,
    /// Whether it runs so often that its hull should grow in large steps.
    pub wants_slack: bool,
    /// Whether it goes back and forth between arrays.
    pub wants_spares: bool,
    /// Whether it runs more than once in a chunk.
    pub repeats: bool,
    /// Whether its load usually finds what the chunk has written.
    pub finds_written: bool,
}

impl Item<'_> {
    pub fn new(node: NodeId, decoded: &Decoded, treatment: Treatment) -> Item<'_> {
        Item { node, decoded, treatment, wants_slack: false, wants_spares: false, repeats: false, finds_written: false }
    }
}

#[derive(Clone)]
enum Check {
    Window(WindowId),
    /// The marks of this item's load.
    Load(usize),
    /// All the marks of these items, whose addresses are fixed.
    Fixed(Vec<usize>),
}

/// Which of an access's marks are set before its own turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Early {
    Nothing,
    Load,
    All,
}

/// For a run of instructions without a branch.
pub struct Checks {
    pub windows: Vec<Option<WindowId>>,
    before: Vec<Vec<Check>>,
    pub early: Vec<Early>,
    /// For a store, the item whose load of the same bytes marks them as written too. That takes no work if they are already.
    pub marking_loads: Vec<Option<usize>>,
}

pub fn anchor_of(base: Register, index: Register, scale: u32) -> Anchor {
    let number = |register: Register| (register != Register::None).then(|| register.number() as u8);
    Anchor { base: number(base), index: number(index), scale, is_computed: false }
}

pub fn bias_of(operand: &Operand) -> Bias {
    match (operand.base, operand.index) {
        _ if operand.is_thread_local => Bias::ThreadPointer,
        (Register::RSP, _) => Bias::Stack,
        (Register::None, Register::None) => Bias::Absolute(operand.displacement as u64),
        _ => Bias::None,
    }
}

pub fn member_of(node: NodeId, operand: &Operand) -> Member {
    let displacement = if matches!(bias_of(operand), Bias::Absolute(_)) { 0 } else { operand.displacement };
    Member { node, displacement, len: operand.len, reads: operand.reads, writes: operand.writes }
}

pub fn operand_bits(operand: &Operand) -> u32 {
    anchor_bits(anchor_of(operand.base, operand.index, 1))
}

/// Whether a check for this anchor would come out the same before the item as after it.
fn spares(item: &Item, anchor: Anchor) -> bool {
    let decoded = item.decoded;
    decoded.written_registers() & anchor_bits(anchor) == 0 && !(decoded.is_bulk() || decoded.moves_stack())
}

struct Placer<'a> {
    emitter: &'a mut Emitter,
    items: &'a [Item<'a>],
    live: &'a [Live],
    checks: Checks,
    /// The windows whose checks still hold, each with where that is.
    open: Vec<(WindowId, usize)>,
    /// Where the latest marks of fixed accesses are, if more may join them.
    fixed: Option<usize>,
}

impl Placer<'_> {
    /// Whether the item's operand passes the test, and may be in one of the chunk's copies.
    fn is_in_copy(&self, position: usize, test: fn(&Operand) -> bool) -> bool {
        let class = match self.items[position].treatment {
            Treatment::Windowed(class, _) => class,
            Treatment::Hoisted(window) => self.emitter.windows[window].class,
            _ => return false,
        };
        (class.is_copy() || class == Class::Observed) && self.items[position].decoded.operand.as_ref().is_some_and(test)
    }

    /// The nearest place up to the item's own at which the flags are dead.
    fn place_for(&self, position: usize, can_pass: impl Fn(usize) -> bool) -> Option<usize> {
        let reachable = (0..position).rev().take_while(|earlier| can_pass(*earlier));
        [position].into_iter().chain(reachable).find(|place| !self.live[*place].has_flags())
    }

    /// Whether setting the item's marks before the other has run would be as good. A miss of an owned window sets them.
    fn may_mark_before(&self, position: usize, other: usize) -> bool {
        let [reads, writes]: [fn(&Operand) -> bool; 2] = [|own| own.reads, |own| own.writes];
        let is_owned = matches!(self.items[position].treatment, Treatment::Windowed(Class::Owned, _));
        !(self.is_in_copy(position, reads) && self.is_in_copy(other, writes)
            || is_owned && self.is_in_copy(position, writes) && self.is_in_copy(other, reads))
    }

    fn window_for(
        &mut self,
        position: usize,
        operand: &Operand,
        (class, timing): (Class, Timing),
        place: usize,
    ) -> WindowId {
        let (item, anchor) = (&self.items[position], anchor_of(operand.base, operand.index, operand.scale));
        let (bias, member) = (bias_of(operand), member_of(item.node, operand));
        let fits = |(window, since): &(WindowId, usize)| {
            let own = &self.emitter.windows[*window];
            let is_in_order =
                |other: usize| self.checks.windows[other] == Some(*window) || self.may_mark_before(position, other);
            (own.class, own.timing, own.anchor, own.bias, own.opening)
                == (class, timing, anchor, bias, Opening::AtAccess)
                && own.members[0].displacement.abs_diff(member.displacement) < MAX_SHARED_REACH
                && class != Class::Observed
                && (class != Class::Owned || (*since..position).all(is_in_order))
        };
        if let Some((window, _)) = self.open.iter().copied().find(fits) {
            self.emitter.windows[window].members.push(member);
            return window;
        }
        let usage = WindowUse::new(class, timing, anchor, bias, vec![member]);
        let usage = WindowUse { has_slack: item.wants_slack, ..usage };
        let window = self.emitter.add_window_with_spares(usage, item.wants_spares && timing == Timing::InChunk);
        self.open_at(window, place);
        window
    }

    fn open_at(&mut self, window: WindowId, place: usize) {
        self.checks.before[place].push(Check::Window(window));
        self.open.push((window, place));
    }

    /// False if the flags are in the way.
    fn add_fixed(&mut self, position: usize) -> bool {
        let is_joined = self.fixed.is_some();
        self.fixed = self.fixed.or_else(|| {
            self.place_for(position, |other| !self.parts_fixed(other) && !self.is_in_copy(other, |_| true))
        });
        let Some(checks) = self.fixed.map(|place| &mut self.checks.before[place]) else { return false };
        match checks.iter_mut().rfind(|check| is_joined && matches!(check, Check::Fixed(_))) {
            Some(Check::Fixed(members)) => members.push(position),
            _ => checks.push(Check::Fixed(vec![position])),
        }
        self.checks.early[position] = Early::All;
        true
    }

    /// Its bytes count as read from then on, so it does no harm that they count as written a little early.
    fn marking_load(&self, store: usize) -> Option<usize> {
        let (window, operand) = (self.checks.windows[store]?, self.items[store].decoded.operand?);
        let is_marked_here = |at: usize| self.checks.windows[at] == Some(window) && self.checks.early[at] != Early::All;
        (operand.writes && self.emitter.windows[window].class == Class::Marked && is_marked_here(store))
            .then_some(())?;
        let place = |own: &Operand| (own.base, own.index, own.scale, own.displacement, own.len, own.is_thread_local);
        let is_its_load = |at: &usize| {
            let is_same =
                self.items[*at].decoded.operand.is_some_and(|own| own.reads && place(&own) == place(&operand));
            is_same && is_marked_here(*at) && self.items[*at].finds_written
        };
        let anchor = anchor_of(operand.base, operand.index, 1);
        let earlier = (0..store).rev().take_while(|at| spares(&self.items[*at], anchor));
        [store].into_iter().chain(earlier).find(is_its_load)
    }

    fn parts_fixed(&self, position: usize) -> bool {
        !spares(&self.items[position], anchor_of(Register::RBP, Register::None, 1))
    }

    fn add(&mut self, position: usize, operand: &Operand) {
        let (item, anchor) = (&self.items[position], anchor_of(operand.base, operand.index, 1));
        let can_pass = |other: usize| spares(&self.items[other], anchor) && self.may_mark_before(position, other);
        let place = self.place_for(position, can_pass).unwrap_or(position);
        let window = match item.treatment {
            Treatment::Windowed(class, timing) => self.window_for(position, operand, (class, timing), place),
            Treatment::Hoisted(window) => window,
            _ => return,
        };
        self.checks.windows[position] = Some(window);
        let WindowUse { class, opening, .. } = self.emitter.windows[window];
        if opening == Opening::AtStart && item.repeats && self.add_fixed(position) {
            return;
        }
        self.fixed = self.fixed.filter(|_| !class.is_copy());
        if opening == Opening::ForTable && !self.open.iter().any(|(own, _)| *own == window) {
            self.open_at(window, place);
        }
        if (class == Class::Marked && operand.reads || class == Class::Observed) && self.live[position].has_flags() {
            let is_checked = self.open.iter().all(|(own, since)| *own != window || *since <= place);
            self.checks.before[if is_checked { place } else { position }].push(Check::Load(position));
            self.checks.early[position] = Early::Load;
        }
    }
}

impl Checks {
    /// `live` has what is live before each item.
    pub fn new(emitter: &mut Emitter, items: &[Item], live: &[Live]) -> Checks {
        let (windows, before, early) =
            (vec![None; items.len()], vec![Vec::new(); items.len()], vec![Early::Nothing; items.len()]);
        let checks = Checks { windows, before, early, marking_loads: Vec::new() };
        let mut placer = Placer { emitter, items, live, checks, open: Vec::new(), fixed: None };
        for (position, item) in items.iter().enumerate() {
            item.decoded.operand.iter().for_each(|operand| placer.add(position, operand));
            placer.open.retain(|(window, _)| spares(item, placer.emitter.windows[*window].anchor));
            placer.fixed = placer.fixed.filter(|_| !placer.parts_fixed(position));
        }
        let marking_loads = (0..items.len()).map(|store| placer.marking_load(store)).collect();
        Checks { marking_loads, ..placer.checks }
    }

    /// What comes before a marked load, or any observed access. The flags must be dead.
    pub fn note_access(
        &self,
        emitter: &mut Emitter,
        items: &[Item],
        position: usize,
        memory: MemoryOperand,
        live: Live,
    ) {
        let (Some(operand), Some(window)) = (items[position].decoded.operand, self.windows[position]) else { return };
        match Live(live.0 | operand_bits(&operand)) {
            _ if emitter.windows[window].class == Class::Observed => emitter.observe(window, memory, operand.reads),
            live if items[position].finds_written => {
                emitter.mark_load_of_written(memory, operand.len, live, self.marking_loads.contains(&Some(position)))
            }
            live => emitter.mark_load(memory, operand.len, live),
        }
    }

    pub fn write_before(&self, emitter: &mut Emitter, items: &[Item], position: usize, live: Live) {
        if self.before[position].is_empty() {
            return;
        }
        let access = |position: &usize| self.windows[*position].zip(items[*position].decoded.operand);
        emitter.keeping_flags(live, |emitter| {
            for check in &self.before[position] {
                match check {
                    Check::Window(window) => emitter.check_access(*window, live),
                    Check::Fixed(members) => emitter.mark_once(members.iter().filter_map(access).collect(), live),
                    Check::Load(load) => access(load).into_iter().for_each(|(window, operand)| {
                        emitter.redirected(window, &operand, (live, operand_bits(&operand)), |emitter, memory| {
                            self.note_access(emitter, items, *load, memory, live)
                        })
                    }),
                }
            }
        });
    }
}
