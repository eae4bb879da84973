//! Writes one of the program's instructions, with its operand moved to where the chunk has the bytes.

use super::assembler::{Label, address, at, in_context, plus, sized};
use super::checks::{Checks, Early, Item, Treatment, bias_of};
use super::emitter::Emitter;
use crate::analysis::liveness::Live;
use crate::decode::{Barrier, Decoded, Operand, Operation, RSP};
use crate::graph::NodeId;
use crate::interface::{Bias, Class, Exit, Stop};
use crate::layout::{Context, PROGRESS, Progress};
use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, OpKind, Register};
use std::mem::offset_of;

pub fn with_memory(mut instruction: Instruction, memory: MemoryOperand) -> Instruction {
    instruction.set_memory_base(memory.base);
    instruction.set_memory_index(memory.index);
    instruction.set_memory_index_scale(memory.scale);
    instruction.set_memory_displacement64(memory.displacement as u64);
    instruction.set_memory_displ_size(memory.displ_size);
    instruction.set_segment_prefix(memory.segment_prefix);
    instruction
}

/// The registers that cannot be borrowed around the instruction.
pub fn reserved_by(decoded: &Decoded) -> u32 {
    reserved_beside_address(decoded) | Decoded::general_bits(decoded.effects.address.iter().copied())
}

/// The same, once its operand has been replaced.
pub fn reserved_beside_address(decoded: &Decoded) -> u32 {
    let instruction = &decoded.instruction;
    let is_high_byte = |at: u32| {
        instruction.op_kind(at) == OpKind::Register
            && (Register::AH..=Register::BH).contains(&instruction.op_register(at))
    };
    let needing_prefix = if (0..instruction.op_count()).any(is_high_byte) { 0xff00 } else { 0 };
    let copied = decoded.effects.copies.iter().map(|(_, from)| from);
    let inputs = decoded.effects.reads.iter().chain(copied).copied();
    Decoded::general_bits(inputs.chain(decoded.effects.outputs())) | needing_prefix
}

pub fn target_field() -> MemoryOperand {
    in_context(offset_of!(Context, target))
}

impl Emitter {
    /// Calls `work` with the operand to use, if that is another. `live` is what is live before the item.
    pub fn with_operand(
        &mut self,
        checks: &Checks,
        items: &[Item],
        position: usize,
        live: Live,
        work: impl FnOnce(&mut Emitter, Option<MemoryOperand>),
    ) {
        let item = &items[position];
        let (Some(operand), reserved) = (item.decoded.operand, reserved_by(item.decoded)) else {
            return work(self, None);
        };
        match (item.treatment, checks.windows[position]) {
            (Treatment::At(memory), _) => {
                self.at_cell(memory, live, reserved, |emitter, memory| work(emitter, Some(memory)))
            }
            (Treatment::Unchecked, _) if bias_of(&operand) != Bias::None => {
                self.borrowing(live, reserved, |emitter, register| {
                    emitter.original_address(&operand, register);
                    work(emitter, Some(at(register, 0)));
                })
            }
            (_, Some(window)) if self.is_redirected(window) => {
                self.redirected(window, &operand, (live, reserved), |emitter, memory| {
                    let (class, early) = (emitter.windows[window].class, checks.early[position]);
                    if (class == Class::Marked && operand.reads || class == Class::Observed) && early == Early::Nothing
                    {
                        checks.note_access(emitter, items, position, memory, live);
                    }
                    let is_marked = early == Early::All || checks.marking_loads[position].is_some();
                    if matches!(class, Class::Marked | Class::Observed) && operand.writes && !is_marked {
                        emitter.mark_store(memory, operand.len);
                    }
                    work(emitter, Some(memory));
                })
            }
            _ => work(self, None),
        }
    }

    /// The address that the original would use. It leaves the flags alone.
    pub fn original_address(&mut self, operand: &Operand, register: Register) {
        let rest = address(operand.base, operand.index, operand.scale, operand.displacement);
        let field = match bias_of(operand) {
            Bias::None => return self.asm.lea(register, rest),
            Bias::Absolute(value) => return self.asm.constant(register, value),
            Bias::Stack => offset_of!(Context, to_original),
            Bias::ThreadPointer => offset_of!(Context, thread_pointer),
        };
        self.asm.load(register, in_context(field));
        if operand.base != Register::None {
            self.asm.lea(register, address(operand.base, register, 1, 0));
        }
        self.asm.lea(register, address(register, operand.index, operand.scale, operand.displacement));
    }

    /// For an instruction that falls through. `fixed_move` is how far it moves the stack pointer, if that is known.
    pub fn instruction(
        &mut self,
        item: &Item,
        memory: Option<MemoryOperand>,
        [before, after]: [Live; 2],
        fixed_move: Option<i64>,
    ) {
        let decoded = item.decoded;
        let instruction = memory.map_or(decoded.instruction, |memory| with_memory(decoded.instruction, memory));
        let live = Live(before.0 | after.0 & 0xffff);
        match (decoded.operation, fixed_move) {
            (Operation::Nothing, _) => {}
            (Operation::Leave, _) => {
                match fixed_move {
                    Some(bytes) => self.asm.move_stack(bytes),
                    None => self.borrowing(live, reserved_by(decoded), |emitter, register| {
                        emitter.asm.lea(register, at(Register::RBP, 0));
                        emitter.set_stack_pointer(item.node, register, after);
                    }),
                }
                self.asm.emit(Instruction::with1(Code::Pop_r64, Register::RBP));
            }
            // The flags that it would set come from an address, and no compiler uses them.
            (_, Some(bytes)) => self.asm.move_stack(bytes),
            _ if decoded.reads_stack_pointer || decoded.writes_stack_pointer => {
                self.borrowing(live, reserved_by(decoded), |emitter, register| {
                    emitter.asm.load(register, in_context(offset_of!(Context, to_original)));
                    emitter.asm.lea(register, address(Register::RSP, register, 1, 0));
                    emitter.asm.emit(Ok(without_stack_pointer(instruction, register)));
                    if decoded.writes_stack_pointer {
                        emitter.set_stack_pointer(item.node, register, after);
                    }
                })
            }
            _ if decoded.operand.is_none() && instruction.is_ip_rel_memory_operand() => {
                let (register, value) = (instruction.op0_register(), instruction.ip_rel_memory_address());
                match register.size() {
                    8 => self.asm.constant(register, value),
                    _ => self.asm.emit(Instruction::with2(Code::Mov_r32_imm32, register, value as u32)),
                }
            }
            _ => self.asm.emit(Ok(instruction)),
        }
    }

    /// From a register that holds the original's.
    fn set_stack_pointer(&mut self, node: NodeId, register: Register, after: Live) {
        self.keeping_flags(after, |emitter| {
            emitter.asm.emit(Instruction::with2(
                Code::Add_r64_rm64,
                register,
                in_context(offset_of!(Context, to_private)),
            ));
            emitter.check_stack_pointer(node, register);
        });
        self.asm.lea(Register::RSP, at(register, 0));
    }

    /// The flags must be dead.
    pub fn check_stack_pointer(&mut self, node: NodeId, register: Register) {
        let (above, passed) = (self.stop(Stop::Barrier(Barrier::Stack, node)), self.asm.label());
        let deeper = self.cold_exit(Exit::Deeper { register: register.number() as u8 }, Some(passed));
        self.asm.compare(register, in_context(offset_of!(Context, least_stack_pointer)));
        self.asm.jump_if(ConditionCode::b, deeper);
        self.asm.compare(register, in_context(offset_of!(Context, site_stack_pointer)));
        self.asm.jump_if(ConditionCode::a, above);
        self.asm.place(passed);
    }

    /// Keeps the target of an indirect jump or call, and gives where.
    pub fn keep_target(&mut self, decoded: &Decoded, memory: Option<MemoryOperand>, live: Live) -> MemoryOperand {
        match (decoded.operand, memory) {
            (_, Some(cell)) if cell.segment_prefix == Register::GS => return cell,
            (Some(own), None) if self.may_hold && own.base != Register::RSP => {
                return address(own.base, own.index, own.scale, own.displacement);
            }
            (None, _) => self.asm.store(target_field(), decoded.instruction.op0_register()),
            (Some(own), _) => self.borrowing(live, reserved_by(decoded), |emitter, register| {
                emitter.copy(
                    target_field(),
                    memory.unwrap_or(address(own.base, own.index, own.scale, own.displacement)),
                    8,
                    register,
                );
            }),
        }
        target_field()
    }

    pub fn jump_unless_equal(&mut self, memory: MemoryOperand, value: u64, otherwise: Label) {
        for (offset, half) in [(0, value as u32), (4, (value >> 32) as u32)] {
            self.asm.emit(Instruction::with2(Code::Cmp_rm32_imm32, plus(memory, offset), half));
            self.asm.jump_if(ConditionCode::ne, otherwise);
        }
    }

    /// Goes to the label of the address that `memory` holds.
    pub fn dispatch(&mut self, memory: MemoryOperand, targets: &mut [(u64, Label)], otherwise: Label) {
        /// Up to so many are tried in turn.
        const FEW: usize = 4;
        if targets.len() > FEW {
            targets.sort_unstable_by_key(|(target, _)| *target as u32);
            let (lower, (below, above)) = (self.asm.label(), targets.split_at_mut(targets.len() / 2));
            self.asm.emit(Instruction::with2(Code::Cmp_rm32_imm32, memory, above[0].0 as u32));
            self.asm.jump_if(ConditionCode::b, lower);
            self.dispatch(memory, above, otherwise);
            self.asm.place(lower);
            return self.dispatch(memory, below, otherwise);
        }
        for (target, label) in targets {
            let next = self.asm.label();
            self.jump_unless_equal(memory, *target, next);
            self.asm.jump(*label);
            self.asm.place(next);
        }
        self.asm.jump(otherwise);
    }

    pub fn compare_with_literal(&mut self, register: Register, value: u64) {
        let (literal, number) = (self.literal(value), register.number() as u8);
        self.asm.relative(&[0x48 | number >> 3 << 2, 0x3b, 0x05 | (number & 7) << 3], literal); // cmp register, [literal]
    }

    pub fn push_return_address(&mut self, call: &Decoded) {
        let literal = self.literal(call.next_address());
        self.asm.relative(&[0xff, 0x35], literal); // push [literal]
    }

    /// Takes the return address off the stack, and makes sure that it is the call's.
    pub fn pop_return_address(&mut self, node: NodeId, call: &Decoded, live: Live) {
        let other = self.stop(Stop::Barrier(Barrier::Stack, node));
        let Some(register) = self.free_register(live, 0) else {
            self.jump_unless_equal(at(Register::RSP, 0), call.next_address(), other);
            return self.asm.move_stack(8);
        };
        self.asm.emit(Instruction::with1(Code::Pop_r64, register));
        self.compare_with_literal(register, call.next_address());
        self.asm.jump_if(ConditionCode::ne, other);
    }

    /// A real call, whose return the processor can predict. The callee must begin with [`Emitter::enter_real_call`].
    pub fn real_call(&mut self, node: NodeId, call: &Decoded, callee: Label, live: Live) {
        self.check_stack_pointer(node, Register::RSP);
        self.push_return_address(call);
        self.asm.move_stack((-crate::layout::RETURN_STACK).into());
        self.asm.relative(&[0xe8], callee);
        self.asm.move_stack(crate::layout::RETURN_STACK.into());
        self.pop_return_address(node, call, live);
    }

    pub fn enter_real_call(&mut self) {
        self.asm.move_stack(i64::from(crate::layout::RETURN_STACK) + 8);
    }

    pub fn real_return(&mut self) {
        self.asm.move_stack(-i64::from(crate::layout::RETURN_STACK) - 8);
        self.asm.bytes(&[0xc3]);
    }

    /// Counts an iteration, and goes on at `start` unless that was the last.
    pub fn end_iteration(&mut self, start: Label, live: Live) {
        let iterations = at(Register::RSP, PROGRESS + offset_of!(Progress, iterations) as i64);
        self.borrowing(live, 0, |emitter, register| {
            emitter.asm.load(register, iterations);
            emitter.asm.lea(register, at(register, 1));
            emitter.asm.store(iterations, register);
            emitter.asm.compare(register, in_context(offset_of!(Context, limit)));
        });
        self.asm.jump_if(ConditionCode::b, start);
        self.exit(Exit::Finished, Some(start));
    }
}

fn without_stack_pointer(mut instruction: Instruction, stand_in: Register) -> Instruction {
    let is_stack = |register: Register| register.is_gpr() && register.full_register().number() == RSP as usize;
    for at in 0..instruction.op_count() {
        if instruction.op_kind(at) == OpKind::Register && is_stack(instruction.op_register(at)) {
            instruction.set_op_register(at, sized(stand_in, instruction.op_register(at).size()));
        }
    }
    if instruction.mnemonic() == iced_x86::Mnemonic::Lea && is_stack(instruction.memory_base()) {
        instruction.set_memory_base(sized(stand_in, instruction.memory_base().size()));
    }
    instruction
}
