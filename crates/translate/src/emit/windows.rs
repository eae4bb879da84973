//! The code that checks an address against its window, and that finds the bytes there.

use super::assembler::{Label, address, general, in_context, in_window};
use super::emitter::Emitter;
use super::holdings::{Holding, Value};
use crate::analysis::liveness::Live;
use crate::decode::Operand;
use crate::interface::{Anchor, Bias, Class, Exit, Opening, SLACK, WindowId, WindowUse};
use crate::layout::{ARENA_BYTES, Context, TABLE_BASE, TABLE_COUNT, TABLE_LIMIT, Window};
use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, Register};
use std::mem::offset_of;

pub fn anchor_bits(anchor: Anchor) -> u32 {
    [anchor.base, anchor.index].into_iter().flatten().fold(0, |bits, number| bits | 1 << number)
}

pub fn addend_bits(addends: &[MemoryOperand]) -> u32 {
    let registers = addends.iter().flat_map(|own| [own.base, own.index]).filter(|own| *own != Register::None);
    registers.fold(0, |bits, own| bits | 1 << own.number())
}

fn register(number: Option<u8>) -> Register {
    number.map_or(Register::None, |number| general(number.into()))
}

impl Emitter {
    /// Checks the window's anchor plus `offset`. The flags must be dead, as for all checks.
    pub fn check(&mut self, window: WindowId, offset: i64, ends_stream: bool, live: Live) {
        let WindowUse { class, anchor, opening, .. } = self.windows[window];
        let memory = address(register(anchor.base), register(anchor.index), anchor.scale, offset);
        let exit = Exit::Miss { window, offset, ends_stream };
        if anchor.is_computed {
            let addends = self.addends[&window].clone();
            let needed = anchor_bits(anchor) | addend_bits(&addends);
            return self.borrowing(live, needed, |emitter, value| {
                match anchor_bits(anchor) {
                    0 => emitter.asm.constant(value, offset as u64),
                    _ => emitter.asm.lea(value, memory),
                }
                addends.iter().for_each(|own| emitter.asm.emit(Instruction::with2(Code::Add_r64_rm64, value, *own)));
                emitter.check_value(window, value, exit, memory, Live(live.0 | needed));
            });
        }
        let is_simple = anchor.base.is_some() && anchor.index.is_none() && offset == 0;
        if class == Class::Arena
            && opening == Opening::AtAccess
            && (!is_simple || self.free_register(live, anchor_bits(anchor)).is_some())
        {
            return self.borrowing(live, anchor_bits(anchor), |emitter, value| {
                emitter.check_in_arena(window, value, exit, memory)
            });
        }
        if is_simple && class != Class::Strided {
            return self.check_value(window, memory.base, exit, memory, Live(live.0 | anchor_bits(anchor)));
        }
        self.borrowing(live, anchor_bits(anchor), |emitter, value| {
            emitter.asm.lea(value, memory);
            emitter.check_value(window, value, exit, memory, Live(live.0 | anchor_bits(anchor)));
        });
    }

    /// Its size is known, so only its start is loaded. What passes a closed window is no address at all.
    fn check_in_arena(&mut self, window: WindowId, value: Register, exit: Exit, anchor: MemoryOperand) {
        let (reach, passed) = (self.windows[window].reach(), self.asm.label());
        let resumed = self.after_miss(window, passed);
        let miss = self.cold_exit(exit, Some(resumed));
        self.asm.lea(value, anchor);
        self.asm.emit(Instruction::with2(Code::Sub_r64_rm64, value, in_window(window, offset_of!(Window, low))));
        self.asm.emit(Instruction::with2(
            Code::Cmp_rm64_imm32,
            value,
            (ARENA_BYTES as i64 - (reach.end - reach.start)) as i32,
        ));
        self.asm.jump_if(ConditionCode::a, miss);
        self.asm.place(passed);
    }

    /// Where to go on at `passed` once a window has been opened, which may have moved any copy.
    fn after_miss(&mut self, window: WindowId, passed: Label) -> Label {
        let holdings = self.holdings.clone();
        if holdings.is_empty() || !self.is_redirected(window) {
            return passed;
        }
        self.out_of_line(move |emitter| {
            holdings.iter().for_each(|holding| holding.load_delta(&mut emitter.asm));
            emitter.asm.jump(passed);
        })
    }

    /// Tries what the window was open on before, and goes to `found` if one of those will do. A copy's spares have the
    /// window's own place too. A hull has grown since it was opened, so it changes places with its spare.
    fn try_spares(&mut self, window: WindowId, value: Register, live: Live, [found, miss]: [Label; 2]) -> Label {
        let [low, high, floor, ceiling] =
            [offset_of!(Window, low), offset_of!(Window, high), offset_of!(Window, floor), offset_of!(Window, ceiling)];
        let (usage, live) = (&self.windows[window], Live(live.0 | 1 << value.number()));
        let (is_hull, spares) = (usage.is_hull(), usage.spares.clone());
        let mut fields = vec![low, high];
        fields.extend([floor, ceiling].into_iter().filter(|_| is_hull || usage.opening != Opening::AtAccess));
        fields.extend([offset_of!(Window, delta), offset_of!(Window, is_marked)].into_iter().filter(|_| !is_hull));
        let [least, most] = if is_hull { [floor, ceiling] } else { [low, high] };
        self.out_of_line(move |emitter| {
            for spare in spares {
                let next = emitter.asm.label();
                for (field, outside) in [(least, ConditionCode::l), (most, ConditionCode::g)] {
                    emitter.asm.compare(value, in_window(spare, field));
                    emitter.asm.jump_if(outside, next);
                }
                let places = || fields.iter().map(|field| [window, spare].map(|own| in_window(own, *field)));
                emitter.borrowing(live, 0, |emitter, first| match is_hull {
                    false => places().for_each(|[own, theirs]| emitter.copy(own, theirs, 8, first)),
                    true => emitter.borrowing(live, 0, |emitter, second| {
                        for [own, theirs] in places() {
                            emitter.asm.load(first, own);
                            emitter.copy(own, theirs, 8, second);
                            emitter.asm.store(theirs, first);
                        }
                    }),
                });
                emitter.asm.jump(found);
                emitter.asm.place(next);
            }
            emitter.asm.jump(miss);
        })
    }

    fn check_value(&mut self, window: WindowId, value: Register, exit: Exit, anchor: MemoryOperand, live: Live) {
        let (field, usage) = (move |offset: usize| in_window(window, offset), &self.windows[window]);
        let (&WindowUse { class, has_slack, is_lean, .. }, step) = (usage, usage.step());
        let (has_spares, is_computed) = (!usage.spares.is_empty(), usage.anchor.is_computed);
        let ends_stream = matches!(exit, Exit::Miss { ends_stream: true, .. });
        let [low, high] = if ends_stream && !usage.is_hull() {
            [offset_of!(Window, floor), offset_of!(Window, ceiling)]
        } else {
            [offset_of!(Window, low), offset_of!(Window, high)]
        }
        .map(field);
        // A stream that goes up cannot end below where it began. A lean one is taken not to begin above its window.
        let [checks_low, checks_high] = match step {
            0 => [true; 2],
            _ if ends_stream => [step < 0, step > 0],
            _ => [step > 0 || !is_lean, step < 0 || !is_lean],
        };
        let (first, second, passed) = (self.asm.here(), self.asm.label(), self.asm.label());
        let resumed = self.after_miss(window, passed);
        let mut miss = self.out_of_line(move |emitter| {
            is_computed.then(|| emitter.asm.store(in_context(offset_of!(Context, target)), value));
            emitter.exit(exit, Some(resumed));
        });
        if has_spares && !ends_stream {
            miss = self.try_spares(window, value, live, [if class == Class::Hull { first } else { resumed }, miss]);
        }
        if class == Class::Strided {
            let reciprocal = field(offset_of!(Window, reciprocal));
            self.asm.emit(Instruction::with2(Code::Sub_r64_rm64, value, field(offset_of!(Window, origin))));
            self.asm.emit(Instruction::with2(Code::Imul_r64_rm64, value, reciprocal));
            self.asm.compare(value, reciprocal);
            self.asm.jump_if(ConditionCode::ae, miss);
            self.asm.lea(value, anchor);
        }
        let grows = matches!(class, Class::Hull | Class::Strided | Class::Observed);
        let side =
            |emitter: &mut Emitter, limit: usize, outside: ConditionCode, bound: MemoryOperand, slack: i64, back| {
                let grow = move |emitter: &mut Emitter| {
                    emitter.asm.compare(value, field(limit));
                    emitter.asm.jump_if(outside, miss);
                    // It may be the first to open the other side too.
                    if is_lean && !ends_stream {
                        let (other, beyond) = if step > 0 {
                            (offset_of!(Window, ceiling), ConditionCode::g)
                        } else {
                            (offset_of!(Window, floor), ConditionCode::l)
                        };
                        emitter.asm.compare(value, field(other));
                        emitter.asm.jump_if(beyond, miss);
                    }
                    emitter.asm.store(bound, value);
                    if has_slack && slack != 0 {
                        emitter.asm.emit(Instruction::with2(Code::Add_rm64_imm32, bound, slack as i32));
                    }
                    emitter.asm.jump(back);
                };
                let beyond = if grows { emitter.out_of_line(grow) } else { miss };
                emitter.asm.compare(value, bound);
                emitter.asm.jump_if(outside, beyond);
            };
        if checks_low {
            side(self, offset_of!(Window, floor), ConditionCode::l, low, if step < 0 { -SLACK } else { 0 }, second);
        }
        self.asm.place(second);
        if checks_high {
            side(self, offset_of!(Window, ceiling), ConditionCode::g, high, if step < 0 { 0 } else { SLACK }, passed);
        }
        self.asm.place(passed);
    }

    /// Where its loop is entered.
    pub fn check_table_base(&mut self, window: WindowId) {
        let passed = self.asm.label();
        let other = self.cold_exit(Exit::NewTable(window), Some(passed));
        self.asm.compare(register(self.windows[window].anchor.base), in_window(window, TABLE_BASE));
        self.asm.jump_if(ConditionCode::ne, other);
        self.asm.place(passed);
    }

    /// Before an access.
    pub fn check_access(&mut self, window: WindowId, live: Live) {
        if self.windows[window].opening != Opening::ForTable {
            return self.check(window, 0, false, live);
        }
        let (index, passed) = (register(self.windows[window].anchor.index), self.asm.label());
        let (count, resumed) = (in_window(window, TABLE_COUNT), self.after_miss(window, passed));
        let mut beyond = self.cold_exit(Exit::Miss { window, offset: 0, ends_stream: false }, Some(resumed));
        if self.windows[window].is_hull() {
            beyond = self.out_of_line(move |emitter| {
                emitter.asm.compare(index, in_window(window, TABLE_LIMIT));
                emitter.asm.jump_if(ConditionCode::ae, beyond);
                emitter.asm.store(count, index);
                emitter.asm.emit(Instruction::with2(Code::Add_rm64_imm8, count, 1));
                emitter.asm.jump(passed);
            });
        }
        self.asm.compare(index, count);
        self.asm.jump_if(ConditionCode::ae, beyond);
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
        (live, avoided): (Live, u32),
        work: impl FnOnce(&mut Emitter, MemoryOperand),
    ) {
        let &Operand { base, index, scale, .. } = operand;
        let origin = if let Bias::Absolute(start) = self.windows[window].bias { start as i64 } else { 0 };
        let displacement = operand.displacement.wrapping_sub(origin);
        let is_held = |own: &Register| {
            self.holdings.iter().any(|holding| holding.value == Value::Delta { window, with: Some(*own) })
        };
        let has_both = base != Register::None && index != Register::None;
        let with = [base, if scale == 1 { index } else { base }].into_iter().find(is_held).or(has_both.then_some(base));
        let value = Value::Delta { window, with };
        let load = |emitter: &mut Emitter, register| Holding { register, value }.load_delta(&mut emitter.asm);
        self.holding(value, (live, avoided), load, |emitter, delta| {
            let memory = match with {
                Some(included) if included != base => address(delta, base, 1, displacement),
                None if base != Register::None => address(base, delta, 1, displacement),
                _ => address(delta, index, scale, displacement),
            };
            work(emitter, memory)
        });
    }
}
