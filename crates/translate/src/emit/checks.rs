//! The checks of accesses through pointers, and where in a run of instructions they go.

use super::assembler::{address, by_size, general, in_window, pieces, plus, sized};
use super::emitter::Emitter;
use crate::analysis::liveness::Live;
use crate::decode::{Decoded, Operand};
use crate::graph::NodeId;
use crate::interface::{Anchor, Bias, Class, Exit, Member, SLACK, Timing, WindowId, WindowUse};
use crate::layout::{READ_MARKS, WRITE_MARKS, WRITTEN_EARLIER, Window};
use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, Register};
use std::mem::offset_of;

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

/// A register that an inner loop does not use, and that holds a window's delta meanwhile.
#[derive(Clone, Copy)]
pub struct Held {
    pub window: WindowId,
    pub register: Register,
    /// A register that the loop does not change, and that is added in.
    pub with: Option<Register>,
    /// Where its own value waits, if that is live.
    pub slot: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub node: NodeId,
    pub decoded: &'a Decoded,
    pub treatment: Treatment,
    pub held: Option<Held>,
    /// Whether it runs so often that its hull should grow in large steps.
    pub wants_slack: bool,
    /// Whether its load usually finds what the chunk has written.
    pub finds_written: bool,
}

impl Item<'_> {
    pub fn new(node: NodeId, decoded: &Decoded, treatment: Treatment) -> Item<'_> {
        Item { node, decoded, treatment, held: None, wants_slack: false, finds_written: false }
    }
}

#[derive(Clone, Copy)]
enum Check {
    Window(WindowId),
    /// The marks of this item's load.
    Load(usize),
}

/// For a run of instructions without a branch.
pub struct Checks {
    pub windows: Vec<Option<WindowId>>,
    before: Vec<Vec<Check>>,
    /// Whether each item's load is marked before its own turn.
    pub is_marked_early: Vec<bool>,
}

pub fn anchor_of(base: Register, index: Register, scale: u32) -> Anchor {
    let number = |register: Register| (register != Register::None).then(|| register.number() as u8);
    Anchor { base: number(base), index: number(index), scale }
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

pub fn anchor_bits(anchor: Anchor) -> u32 {
    [anchor.base, anchor.index].into_iter().flatten().fold(0, |bits, number| bits | 1 << number)
}

pub fn operand_bits(operand: &Operand) -> u32 {
    anchor_bits(anchor_of(operand.base, operand.index, 1))
}

/// Whether a check for this anchor would come out the same before the item as after it.
fn spares(item: &Item, anchor: Anchor) -> bool {
    let decoded = item.decoded;
    decoded.written_registers() & anchor_bits(anchor) == 0 && !(decoded.is_bulk() || decoded.moves_stack())
}

fn is_checked_store(item: &Item) -> bool {
    item.decoded.operand.is_some_and(|own| own.writes)
        && matches!(item.treatment, Treatment::Windowed(..) | Treatment::Hoisted(_))
}

impl Checks {
    /// `live` has what is live before each item.
    pub fn new(emitter: &mut Emitter, items: &[Item], live: &[Live]) -> Checks {
        let mut checks = Checks {
            windows: vec![None; items.len()],
            before: vec![Vec::new(); items.len()],
            is_marked_early: vec![false; items.len()],
        };
        let mut open: Vec<WindowId> = Vec::new();
        for (position, item) in items.iter().enumerate() {
            if let Treatment::Hoisted(window) = item.treatment {
                checks.windows[position] = Some(window);
                if emitter.windows[window].class == Class::Marked
                    && item.decoded.operand.is_some_and(|own| own.reads)
                    && live[position].has_flags()
                {
                    let anchor = item.decoded.operand.map(|own| anchor_of(own.base, own.index, 1));
                    let can_pass =
                        |other: &Item| anchor.is_some_and(|anchor| spares(other, anchor)) && !is_checked_store(other);
                    let mut reachable = (0..position).rev().take_while(|earlier| can_pass(&items[*earlier]));
                    checks.before[reachable.find(|place| !live[*place].has_flags()).unwrap_or(position)]
                        .push(Check::Load(position));
                    checks.is_marked_early[position] = true;
                }
            }
            if let (Treatment::Windowed(class, timing), Some(operand)) = (item.treatment, &item.decoded.operand) {
                let (anchor, bias, member) = (
                    anchor_of(operand.base, operand.index, operand.scale),
                    bias_of(operand),
                    member_of(item.node, operand),
                );
                let is_marked_load = class == Class::Marked && operand.reads || class == Class::Observed;
                let can_pass = |other: &Item| spares(other, anchor) && !(is_marked_load && is_checked_store(other));
                let reachable = (0..position).rev().take_while(|earlier| can_pass(&items[*earlier]));
                let place =
                    [position].into_iter().chain(reachable).find(|place| !live[*place].has_flags()).unwrap_or(position);
                let fits = |window: &&WindowId| {
                    let own = &emitter.windows[**window];
                    (own.class, own.timing, own.anchor, own.bias) == (class, timing, anchor, bias)
                        && class != Class::Observed
                        && own.members[0].displacement.abs_diff(member.displacement) < MAX_SHARED_REACH
                };
                let window = match open.iter().find(fits) {
                    Some(window) => {
                        emitter.windows[*window].members.push(member);
                        *window
                    }
                    None => {
                        let window = emitter.add_window(WindowUse {
                            has_slack: item.wants_slack,
                            ..WindowUse::new(class, timing, anchor, bias, vec![member])
                        });
                        checks.before[place].push(Check::Window(window));
                        open.push(window);
                        window
                    }
                };
                checks.windows[position] = Some(window);
                if is_marked_load && live[position].has_flags() {
                    let is_checked = |place: usize| {
                        checks.before[..=place]
                            .iter()
                            .flatten()
                            .any(|check| matches!(check, Check::Window(own) if *own == window))
                    };
                    let place = if is_checked(place) { place } else { position };
                    checks.before[place].push(Check::Load(position));
                    checks.is_marked_early[position] = true;
                }
            }
            open.retain(|window| spares(item, emitter.windows[*window].anchor));
        }
        checks
    }

    pub fn write_before(&self, emitter: &mut Emitter, items: &[Item], position: usize, live: Live) {
        if self.before[position].is_empty() {
            return;
        }
        emitter.keeping_flags(live, |emitter| {
            for check in &self.before[position] {
                match *check {
                    Check::Window(window) => emitter.check(window, 0, false, live),
                    Check::Load(load) => {
                        let Some((window, operand)) = self.windows[load].zip(items[load].decoded.operand) else {
                            continue;
                        };
                        emitter.redirected(
                            window,
                            &operand,
                            items[load].held,
                            (live, operand_bits(&operand)),
                            |emitter, memory| {
                                emitter.mark_load(window, &items[load], memory, live, operand_bits(&operand));
                            },
                        );
                    }
                }
            }
        });
    }
}

impl Emitter {
    /// Checks the window's anchor plus `offset`. The flags must be dead.
    pub fn check(&mut self, window: WindowId, offset: i64, ends_stream: bool, live: Live) {
        let WindowUse { class, anchor, .. } = self.windows[window];
        let register = |number: Option<u8>| number.map_or(Register::None, |number| general(number.into()));
        let memory = address(register(anchor.base), register(anchor.index), anchor.scale, offset);
        let exit = Exit::Miss { window, offset, ends_stream };
        if anchor.base.is_some() && anchor.index.is_none() && offset == 0 && class != Class::Strided {
            return self.check_value(window, memory.base, exit, memory);
        }
        self.borrowing(live, anchor_bits(anchor), |emitter, value| {
            emitter.asm.lea(value, memory);
            emitter.check_value(window, value, exit, memory);
        });
    }

    fn check_value(&mut self, window: WindowId, value: Register, exit: Exit, anchor: MemoryOperand) {
        let field = move |offset: usize| in_window(window, offset);
        let is_end_of_copy = matches!(exit, Exit::Miss { ends_stream: true, .. }) && !self.windows[window].is_hull();
        let [low, high] = if is_end_of_copy {
            [offset_of!(Window, floor), offset_of!(Window, ceiling)]
        } else {
            [offset_of!(Window, low), offset_of!(Window, high)]
        }
        .map(field);
        let (has_slack, step) = (self.windows[window].has_slack, self.windows[window].step());
        let (second, passed, class) = (self.asm.label(), self.asm.label(), self.windows[window].class);
        let miss = self.cold_exit(exit, Some(passed));
        if class == Class::Strided {
            let reciprocal = field(offset_of!(Window, reciprocal));
            self.asm.emit(Instruction::with2(Code::Sub_r64_rm64, value, field(offset_of!(Window, origin))));
            self.asm.emit(Instruction::with2(Code::Imul_r64_rm64, value, reciprocal));
            self.asm.compare(value, reciprocal);
            self.asm.jump_if(ConditionCode::ae, miss);
            self.asm.lea(value, anchor);
        }
        let grows = matches!(class, Class::Hull | Class::Strided | Class::Observed);
        let mut beyond = |limit: usize, outside: ConditionCode, bound: MemoryOperand, slack: i64, back| match grows {
            false => miss,
            true => self.out_of_line(move |emitter| {
                emitter.asm.compare(value, field(limit));
                emitter.asm.jump_if(outside, miss);
                emitter.asm.store(bound, value);
                if has_slack && slack != 0 {
                    emitter.asm.emit(Instruction::with2(Code::Add_rm64_imm32, bound, slack as i32));
                }
                emitter.asm.jump(back);
            }),
        };
        let below = beyond(offset_of!(Window, floor), ConditionCode::l, low, if step < 0 { -SLACK } else { 0 }, second);
        let above =
            beyond(offset_of!(Window, ceiling), ConditionCode::g, high, if step < 0 { 0 } else { SLACK }, passed);
        self.asm.compare(value, low);
        self.asm.jump_if(ConditionCode::l, below);
        self.asm.place(second);
        self.asm.compare(value, high);
        self.asm.jump_if(ConditionCode::g, above);
        self.asm.place(passed);
    }

    /// Whether the window's accesses go elsewhere than their own operands say.
    pub fn is_redirected(&self, window: WindowId) -> bool {
        let WindowUse { class, bias, .. } = self.windows[window];
        match class {
            Class::Hull | Class::Strided | Class::Arena => bias != Bias::None,
            Class::Stack => bias != Bias::Stack,
            Class::Marked | Class::Owned | Class::Observed => true,
        }
    }

    /// Calls `work` with where the operand's bytes really are. It leaves the flags alone.
    pub fn redirected(
        &mut self,
        window: WindowId,
        operand: &Operand,
        held: Option<Held>,
        (live, avoided): (Live, u32),
        work: impl FnOnce(&mut Emitter, MemoryOperand),
    ) {
        let displacement = operand
            .displacement
            .wrapping_sub(if let Bias::Absolute(start) = self.windows[window].bias { start as i64 } else { 0 });
        let (base, index) = match held.and_then(|held| held.with) {
            Some(included) if included == operand.base => (Register::None, operand.index),
            Some(_) => (operand.base, Register::None),
            None => (operand.base, operand.index),
        };
        let with = |delta: Register| match base {
            Register::None => address(delta, index, operand.scale, displacement),
            _ => address(base, delta, 1, displacement),
        };
        let has_both = base != Register::None && index != Register::None;
        match held {
            Some(held) if !has_both => work(self, with(held.register)),
            _ => self.borrowing(live, avoided, |emitter, register| {
                if held.is_none() {
                    emitter.asm.load(register, in_window(window, offset_of!(Window, delta)));
                }
                if has_both {
                    emitter.asm.lea(register, address(base, held.map_or(register, |held| held.register), 1, 0));
                }
                work(
                    emitter,
                    if has_both { address(register, index, operand.scale, displacement) } else { with(register) },
                );
            }),
        }
    }

    pub fn mark_store(&mut self, memory: MemoryOperand, len: u32) {
        pieces(len).for_each(|(offset, bytes)| self.asm.store_constant(plus(memory, WRITE_MARKS + offset), bytes, -1));
    }

    /// Marks the bytes that the chunk has not written. The flags must be dead.
    pub fn mark_load(&mut self, window: WindowId, item: &Item, memory: MemoryOperand, live: Live, avoided: u32) {
        let len = item.decoded.operand.map_or(0, |operand| operand.len);
        if self.windows[window].class == Class::Observed {
            return self.observe(window, memory, item.decoded.operand.is_some_and(|operand| operand.reads));
        }
        let mark = move |emitter: &mut Emitter| {
            emitter.borrowing(live, avoided, |emitter, register| {
                for (offset, bytes) in pieces(len) {
                    let unwritten = sized(register, bytes);
                    emitter.asm.load(unwritten, plus(memory, WRITE_MARKS + offset));
                    emitter.asm.emit(Instruction::with1(Code::Not_rm64, register));
                    let or = by_size([Code::Or_rm8_r8, Code::Or_rm16_r16, Code::Or_rm32_r32, Code::Or_rm64_r64], bytes);
                    emitter.asm.emit(Instruction::with2(or, plus(memory, READ_MARKS + offset), unwritten));
                }
            })
        };
        if !item.finds_written {
            return mark(self);
        }
        let done = self.asm.label();
        let unwritten = self.out_of_line(move |emitter| {
            mark(emitter);
            emitter.asm.jump(done);
        });
        for (offset, bytes) in pieces(len) {
            let compare =
                by_size([Code::Cmp_rm8_imm8, Code::Cmp_rm16_imm8, Code::Cmp_rm32_imm8, Code::Cmp_rm64_imm8], bytes);
            self.asm.emit(Instruction::with2(compare, plus(memory, WRITE_MARKS + offset), -1));
            self.asm.jump_if(ConditionCode::ne, unwritten);
        }
        self.asm.place(done);
    }

    fn observe(&mut self, window: WindowId, memory: MemoryOperand, is_load: bool) {
        let (done, [is_marked, saw_written, saw_unwritten]) = (
            self.asm.label(),
            [offset_of!(Window, is_marked), offset_of!(Window, saw_written), offset_of!(Window, saw_unwritten)]
                .map(|field| in_window(window, field)),
        );
        self.asm.emit(Instruction::with2(Code::Cmp_rm8_imm8, is_marked, 0));
        self.asm.jump_if(ConditionCode::e, done);
        let carried = if is_load { self.cold_exit(Exit::CarriedRead(window), Some(done)) } else { done };
        let unwritten = self.out_of_line(move |emitter| {
            emitter.asm.store_constant(saw_unwritten, 1, 1);
            emitter.asm.jump_if(ConditionCode::b, done);
            emitter.asm.store_constant(saw_written, 1, 1);
            emitter.asm.jump(carried);
        });
        self.asm.emit(Instruction::with2(Code::Cmp_rm8_imm8, plus(memory, WRITE_MARKS), u32::from(WRITTEN_EARLIER)));
        self.asm.jump_if(ConditionCode::be, unwritten);
        self.asm.store_constant(saw_written, 1, 1);
        self.asm.place(done);
    }
}
