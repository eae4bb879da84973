//! The log of what a chunk puts off, and the code that runs it at the commit.
//!
//! A record begins with the address of the code that replays it. That code has the stack pointer at the record, and
//! keeps late values in their own registers and cells.

use super::assembler::{Label, at, general, in_context, in_state, plus};
use super::checks::{Checks, Item, Treatment};
use super::emitter::{Emitter, vector_move};
use super::holdings::Value;
use super::instruction::{reserved_by, with_memory};
use super::x87;
use crate::analysis::body::Body;
use crate::analysis::deferral::{Deferral, Memory, Step};
use crate::analysis::liveness::Live;
use crate::decode::{CALLEE_SAVED, Decoded, Operation, RSP};
use crate::graph::NodeId;
use crate::interface::{Class, Stop, Timing};
use crate::layout::Context;
use crate::span::Span;
use crate::x87::StackStep;
use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, Register};
use std::mem::offset_of;

const HEADER_BYTES: i64 = 8;

/// What the replay does for a record, with where in the record each logged value is.
enum Action {
    Take(Span, i64),
    Run { node: NodeId, step: Step, condition: i64, operand: i64 },
    Stash { slot: usize, is_back: bool },
    BuildX87(StackStep, i64),
    SetX87Control(i64),
    TakeDownX87(StackStep),
}

/// How a replay makes its stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    InPlace,
    /// In place, and each leaves the old value in the log, after its address.
    Undoable,
    Aside,
}

pub struct Record {
    pub code: Label,
    pub len: i64,
    /// Where the addresses of undoable stores are, and their lengths.
    pub undoable: Vec<(i64, u32)>,
    stores: Stores,
    actions: Vec<Action>,
}

/// The bytes that are logged for a span. Those of a register begin with its first.
fn logged(span: Span) -> Span {
    match span.vector_number() {
        Some(_) => span.whole().part(0..(span.end() - span.whole().start).next_power_of_two().max(8)),
        None => span.whole(),
    }
}

pub fn stash(emitter: &mut Emitter, slot: usize, is_back: bool) {
    for (at, number) in CALLEE_SAVED.into_iter().enumerate() {
        let memory = in_context(offset_of!(Context, stashes) + 8 * (slot * CALLEE_SAVED.len() + at));
        if is_back { emitter.asm.load(general(number), memory) } else { emitter.asm.store(memory, general(number)) }
    }
}

impl Stores {
    /// An iteration that reads the sticky flags is right only if the replay raises none, which shows too late.
    pub fn of(body: &Body, deferral: &Deferral) -> Stores {
        match deferral.may_fail() {
            true => Stores::Aside,
            false if deferral.has_floats(body) && body.nodes().any(|node| body.decoded(node).uses_float_flags) => {
                Stores::Undoable
            }
            false => Stores::InPlace,
        }
    }
}

impl Record {
    pub fn new(emitter: &mut Emitter, stores: Stores) -> Record {
        Record { code: emitter.asm.label(), len: HEADER_BYTES, undoable: Vec::new(), stores, actions: Vec::new() }
    }

    fn reserve(&mut self, bytes: u32) -> i64 {
        self.len += i64::from(bytes.next_multiple_of(8));
        self.len - i64::from(bytes.next_multiple_of(8))
    }

    /// Lends `work` a register that points to the record, which `field` has. If that `is_last`, the record is then
    /// complete.
    pub fn writing(
        &mut self,
        emitter: &mut Emitter,
        field: MemoryOperand,
        (live, avoided): (Live, u32),
        is_last: bool,
        work: impl FnOnce(&mut Record, &mut Emitter, Register),
    ) {
        let load = |emitter: &mut Emitter, log| {
            emitter.at_cell(field, live, avoided, |emitter, field| emitter.asm.load(log, field))
        };
        emitter.holding(Value::Log, (live, avoided), load, |emitter, log| {
            work(self, emitter, log);
            if is_last {
                emitter.asm.store_address_of(at(log, 0), self.code);
                emitter.asm.lea(log, at(log, self.len));
                emitter.at_cell(field, live, avoided, |emitter, field| emitter.asm.store(field, log));
            }
        });
    }

    /// `cell` says where the chunk has a cell.
    pub fn hand_over(
        &mut self,
        emitter: &mut Emitter,
        log: Register,
        span: Span,
        live: Live,
        cell: impl Fn(Span) -> MemoryOperand,
    ) {
        let span = logged(span);
        let offset = self.reserve(span.len);
        match (span.general_number(), span.vector_number()) {
            (Some(number), _) => emitter.asm.store(at(log, offset), general(number)),
            (_, Some(number)) => {
                emitter.asm.emit(vector_move(number, span.len, at(log, offset), false, emitter.vectors.bytes > 16))
            }
            _ => emitter.at_cell(cell(span), live, 0, |emitter, memory| {
                emitter.borrowing(live, 0, |emitter, through| emitter.copy(at(log, offset), memory, span.len, through));
            }),
        }
        self.actions.push(Action::Take(span, offset));
    }

    /// Logs the rest of what a step needs, after its registers and cells. `memory` is where the chunk has its operand.
    pub fn add_step(
        &mut self,
        emitter: &mut Emitter,
        log: Register,
        item: &Item,
        step: &Step,
        memory: Option<MemoryOperand>,
        live: Live,
    ) {
        let (decoded, mut condition, mut operand) = (item.decoded, 0, 0);
        let is_branch = matches!(decoded.operation, Operation::Branch(_));
        if let Some(code) = step.condition.or(is_branch.then(|| decoded.instruction.condition_code())) {
            condition = self.reserve(1);
            emitter.asm.set_if(code, at(log, condition));
        }
        match (step.memory, decoded.operand) {
            (Memory::Logged, Some(own)) => {
                operand = self.reserve(own.len);
                let from =
                    memory.unwrap_or(super::assembler::address(own.base, own.index, own.scale, own.displacement));
                emitter.borrowing(live, reserved_by(decoded), |emitter, through| {
                    emitter.copy(at(log, operand), from, own.len, through)
                });
            }
            (Memory::AtLoggedAddress, Some(own)) => {
                operand = self.reserve(8);
                if own.writes && self.stores == Stores::Undoable {
                    self.undoable.push((operand, own.len));
                    self.reserve(own.len);
                }
                emitter.borrowing(live, reserved_by(decoded), |emitter, register| {
                    emitter.original_address(&own, register);
                    emitter.asm.store(at(log, operand), register);
                });
            }
            _ => {}
        }
        if step.logs_control {
            let offset = self.reserve(2);
            emitter.asm.emit(Instruction::with1(Code::Fnstcw_m2byte, at(log, offset)));
            self.actions.push(Action::SetX87Control(offset));
        }
        let action = Action::Run { node: item.node, step: step.clone(), condition, operand };
        match step.x87 {
            Some(stack) => self.add_on_x87(emitter, log, stack, Some(action)),
            None => self.actions.push(action),
        }
    }

    pub fn hand_over_x87(&mut self, emitter: &mut Emitter, log: Register, stack: StackStep) {
        self.add_on_x87(emitter, log, stack, None);
    }

    fn add_on_x87(&mut self, emitter: &mut Emitter, log: Register, stack: StackStep, action: Option<Action>) {
        let offset = self.reserve(x87::log_bytes(&stack));
        x87::write_log(&mut emitter.asm, &stack, at(log, offset));
        self.actions
            .extend([Action::BuildX87(stack, offset)].into_iter().chain(action).chain([Action::TakeDownX87(stack)]));
    }

    pub fn add_stash(&mut self, slot: usize, is_back: bool) {
        self.actions.push(Action::Stash { slot, is_back });
    }

    pub fn write_replay(&self, emitter: &mut Emitter, body: &Body) {
        emitter.asm.place(self.code);
        for action in &self.actions {
            match action {
                Action::Take(span, offset) => {
                    let memory = at(Register::RSP, *offset);
                    match (span.general_number(), span.vector_number()) {
                        (Some(number), _) => emitter.asm.load(general(number), memory),
                        (_, Some(number)) => {
                            emitter.asm.emit(vector_move(number, span.len, memory, true, emitter.vectors.bytes > 16))
                        }
                        _ => emitter.borrowing(Live::EVERYTHING, 0, |emitter, through| {
                            emitter.copy(in_state(span.start), memory, span.len, through)
                        }),
                    }
                }
                Action::Stash { slot, is_back } => stash(emitter, *slot, *is_back),
                Action::Run { node, step, condition, operand } => {
                    run(emitter, body, (*node, step), [*condition, *operand], self.stores);
                    // An exception that the loop has unmasked would come only with the next instruction.
                    step.logs_control.then(|| emitter.asm.emit(Ok(Instruction::with(Code::Wait))));
                }
                Action::BuildX87(stack, offset) => x87::build(&mut emitter.asm, stack, at(Register::RSP, *offset)),
                Action::SetX87Control(offset) => {
                    emitter.asm.emit(Instruction::with1(Code::Fldcw_m2byte, at(Register::RSP, *offset)))
                }
                Action::TakeDownX87(stack) => x87::take_down(&mut emitter.asm, stack),
            }
        }
        emitter.asm.move_stack(self.len);
        next_record(emitter);
    }
}

pub fn next_record(emitter: &mut Emitter) {
    emitter.asm.emit(Instruction::with1(Code::Jmp_rm64, at(Register::RSP, 0)));
}

fn run(
    emitter: &mut Emitter,
    body: &Body,
    (node, step): (NodeId, &Step),
    [condition, operand]: [i64; 2],
    stores: Stores,
) {
    let (mut decoded, [condition, logged]): (Decoded, _) =
        (body.decoded(node).clone(), [condition, operand].map(|offset| at(Register::RSP, offset)));
    let late_flags = if step.has_late_flags { Live::EVERYTHING.0 << 16 } else { 0 };
    let live = Live(step.late_registers | reserved_by(&decoded) | 1 << RSP | late_flags);
    if let Operation::Branch(_) = decoded.operation {
        let (taken, agreed, wrong) = (emitter.asm.label(), emitter.asm.label(), emitter.stop(Stop::Misguessed(node)));
        emitter.asm.jump_if(decoded.instruction.condition_code(), taken);
        for (expected, label) in [(0, None), (1, Some(taken))] {
            label.into_iter().for_each(|label| emitter.asm.place(label));
            emitter.keeping_flags(if step.keeps_flags { live } else { Live::NOTHING }, |emitter| {
                emitter.asm.emit(Instruction::with2(Code::Cmp_rm8_imm8, condition, expected));
                emitter.asm.jump_if(ConditionCode::ne, wrong);
            });
            if label.is_none() {
                emitter.asm.jump(agreed);
            }
        }
        return emitter.asm.place(agreed);
    }
    let finish = |emitter: &mut Emitter, mut instruction: Instruction| {
        if step.condition.is_some() {
            // This sets the carry flag, and so "below", if the condition held.
            emitter.asm.emit(Instruction::with2(Code::Add_rm8_imm8, condition, -1));
            instruction.set_code(on_carry(instruction.code()));
        }
        emitter.asm.emit(Ok(instruction));
    };
    let original = decoded.instruction;
    let access = |emitter: &mut Emitter, decoded: &Decoded| {
        let treatment = if stores == Stores::Aside {
            Treatment::Windowed(Class::Marked, Timing::AtCommit)
        } else {
            Treatment::Direct
        };
        let items = [Item::new(node, decoded, treatment)];
        let checks = Checks::new(emitter, &items, &[live]);
        checks.write_before(emitter, &items, 0, live);
        emitter.with_operand(&checks, &items, 0, live, |emitter, memory| {
            finish(emitter, memory.map_or(decoded.instruction, |memory| with_memory(original, memory)))
        });
    };
    match (step.memory, decoded.operand) {
        (Memory::Logged, Some(own)) if own.len > 8 => {
            // It may have to be aligned.
            let aligned = in_context(offset_of!(Context, operand));
            emitter.borrowing(live, 0, |emitter, through| emitter.copy(aligned, logged, own.len, through));
            finish(emitter, with_memory(original, aligned));
        }
        (Memory::Logged, _) => finish(emitter, with_memory(original, logged)),
        (Memory::AtLoggedAddress, Some(own)) => emitter.borrowing(live, reserved_by(&decoded), |emitter, register| {
            emitter.asm.load(register, logged);
            if own.writes && stores == Stores::Undoable {
                emitter.borrowing(live, 0, |emitter, through| {
                    emitter.copy(plus(logged, 8), at(register, 0), own.len, through)
                });
            }
            decoded.instruction = with_memory(original, at(register, 0));
            decoded.operand = Some(crate::decode::Operand {
                base: register,
                index: Register::None,
                scale: 1,
                displacement: 0,
                is_thread_local: false,
                ..own
            });
            access(emitter, &decoded);
        }),
        (Memory::AtLateAddress, _) => access(emitter, &decoded),
        _ => finish(
            emitter,
            body.cells.cell_of(node).map_or(original, |cell| with_memory(original, in_state(cell.start))),
        ),
    }
}

/// The same instruction, with "below" for its condition.
fn on_carry(code: Code) -> Code {
    match code.condition_code() {
        ConditionCode::None => code,
        _ if (Code::Seto_rm8..=Code::Setg_rm8).contains(&code) => Code::Setb_rm8,
        _ => [Code::Cmovb_r16_rm16, Code::Cmovb_r32_rm32, Code::Cmovb_r64_rm64]
            [(code as usize - Code::Cmovo_r16_rm16 as usize) % 3],
    }
}
