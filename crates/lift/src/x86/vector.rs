//! Vector and scalar floating-point instructions that compute.

use super::lanes::BLOCK;
use super::shuffle::lane_size;
use super::{Cpu, Flags, name_of, offset_of};
use crate::Lifting;
use crate::prove::Relation;
use crate::prove::value::{Kind, Val, integer_type};
use iced_x86::Register;
use outboard_ir::{Op, Type};

/// A floating-point name's stem, its type, and whether it works on the first lane only.
fn float_form(name: &str) -> Option<(&str, Type, bool)> {
    let (stem, ending) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let form = ["pd", "ps", "sd", "ss"].iter().position(|known| *known == ending).filter(|_| !name.starts_with('p'))?;
    Some((stem, [Type::F64, Type::F32][form % 2], form >= 2))
}

impl Cpu<'_, '_> {
    pub(super) fn vector(&mut self) -> Lifting<()> {
        let full_name = name_of(self.instruction);
        let name = full_name.strip_prefix('v').unwrap_or(&full_name);
        if name == "zeroupper" {
            (0..16).for_each(|n| self.clear_above_first_block(offset_of(Register::XMM0 + n)));
            return Ok(());
        }
        if self.instruction.memory_index().is_vector_register() {
            return Err(self.unsupported());
        }
        if self.moves(name)? {
            return Ok(());
        }
        if let Some(lanes) = self.bitwise(name)? {
            return self.set_lanes(&lanes);
        }
        match (name.strip_prefix("cvt"), float_form(name)) {
            (Some(conversion), _) => self.convert(conversion),
            (_, Some((stem, ty, scalar))) => self.floating(stem, ty, scalar),
            _ => self.integer(name).and_then(|lanes| self.set_lanes(&lanes)),
        }
    }

    fn sources_are_one_register(&self) -> bool {
        let first = self.first_source();
        self.is_vector(first + 1) && self.instruction.op_register(first) == self.instruction.op_register(first + 1)
    }

    fn raw_float(&mut self, op: Op, ty: Type, result: Type, args: &[Val]) -> Val {
        // Converting a small integer is exact, so it needs no mask.
        let is_exact = (ty, result) == (Type::I32, Type::F64);
        let when = self.state.predicate.mask(&mut self.prover.values).filter(|_| !is_exact);
        let size = if result == Type::Bool { 0 } else { result.bytes() };
        self.prover.values.make(size, Kind::Op { op, ty, result, args: args.to_vec(), when })
    }

    fn float(&mut self, op: Op, ty: Type, result: Type, args: &[Val]) -> Val {
        let value = self.raw_float(op, ty, result, args);
        // Lanes that the compiler does not need hold zeros, and small integers convert exactly.
        let idle = op != Op::Div && args.iter().all(|arg| self.prover.values.bits(*arg) == Some(0));
        if !idle && (ty, result) != (Type::I32, Type::F64) {
            self.prover.trace.effects.push(value);
        }
        value
    }

    fn bitwise(&mut self, name: &str) -> Lifting<Option<Vec<Val>>> {
        let stem = float_form(name).map_or(name.trim_start_matches('p').trim_end_matches(['q']), |form| form.0);
        let op = match stem {
            "and" | "andd" | "andn" | "andnd" => Op::And,
            "or" | "ord" => Op::Or,
            "xor" | "xord" => Op::Xor,
            "blendv" | "blendvb" => return self.blend(if stem == "blendv" { lane_size(name) } else { 1 }).map(Some),
            _ => return Ok(None),
        };
        if op == Op::Xor && self.sources_are_one_register() {
            return Ok(Some(Vec::new()));
        }
        let size = if self.instruction.is_broadcast() { self.instruction.memory_size().element_size() } else { 8 };
        let (a, b) = self.sources(size)?;
        let values = &mut self.prover.values;
        let each = a.into_iter().zip(b).map(|(a, b)| {
            let a = if stem.starts_with("andn") { values.not(a) } else { a };
            values.op(op, &[a, b])
        });
        Ok(Some(each.collect()))
    }

    fn blend(&mut self, least: usize) -> Lifting<Vec<Val>> {
        let mask =
            if self.is_legacy() { offset_of(Register::XMM0) } else { offset_of(self.instruction.op3_register()) };
        // A comparison of wide lanes may drive a blend of bytes.
        let is_mask = |cpu: &mut Self, size: usize| {
            (0..cpu.size(0)).step_by(size).all(|at| {
                let lane = cpu.prover.read(cpu.state, mask + at as i64, size);
                cpu.prover.values.widened_truth(lane, Op::SignExtend).is_some()
            })
        };
        let size = [8, 4, 2].into_iter().find(|size| *size > least && is_mask(self, *size)).unwrap_or(least);
        let ((no, yes), zero) = (self.sources(size)?, self.constant(size, 0));
        let each = (0..no.len()).map(|at| {
            let lane = self.prover.read(self.state, mask + (at * size) as i64, size);
            let truth = self.prover.compare(Relation::Less, lane, zero, &self.state.domain, false)?;
            Ok(self.prover.values.select(truth, yes[at], no[at]))
        });
        each.collect()
    }

    fn floating(&mut self, stem: &str, ty: Type, scalar: bool) -> Lifting<()> {
        let (size, first) = (ty.bytes(), self.first_source());
        let count = if scalar { 1 } else { self.size(0) / size };
        if matches!(stem, "comi" | "ucomi") {
            return self.compare_floats(ty, stem == "comi");
        }
        let fused = stem.starts_with("fm") || stem.starts_with("fnm");
        let lanes = if fused {
            self.fused(stem, ty, count)?
        } else if matches!(stem, "sqrt" | "round" | "rndscale") {
            let op = match self.immediate() {
                None => Op::Sqrt,
                Some(mode @ 8..12) => [Op::RoundEven, Op::Floor, Op::Ceil, Op::Trunc][mode - 8],
                Some(_) => return Err(self.unsupported()),
            };
            let lanes = self.lanes(if scalar { first + 1 } else { 1 }, size, count)?;
            lanes.into_iter().map(|lane| self.float(op, ty, ty, &[lane])).collect()
        } else {
            let (a, b) = (self.lanes(first, size, count)?, self.lanes(first + 1, size, count)?);
            (0..count).map(|at| self.float_lane(stem, ty, at, &a, &b)).collect::<Lifting<_>>()?
        };
        if scalar { self.set_lane(0, lanes[0], if fused { 0 } else { first }) } else { self.set_lanes(&lanes) }
    }

    fn float_lane(&mut self, stem: &str, ty: Type, at: usize, a: &[Val], b: &[Val]) -> Lifting<Val> {
        let op = match stem {
            "add" | "hadd" => Op::Add,
            "sub" | "hsub" => Op::Sub,
            "addsub" => [Op::Sub, Op::Add][at % 2],
            "mul" => Op::Mul,
            "div" => Op::Div,
            "min" => Op::Min,
            "max" => Op::Max,
            "cmp" => return self.compare_lane(ty, a[at], b[at]),
            _ => return Err(self.unsupported()),
        };
        if !stem.starts_with('h') {
            return Ok(self.float(op, ty, ty, &[a[at], b[at]]));
        }
        let per_block = BLOCK / ty.bytes();
        let source = if at % per_block < per_block / 2 { a } else { b };
        Ok(self.float(op, ty, ty, &source[at / per_block * per_block + 2 * at % per_block..][..2]))
    }

    fn fused(&mut self, stem: &str, ty: Type, count: usize) -> Lifting<Vec<Val>> {
        let (kind, order) = stem.split_at(stem.len() - 3);
        if !["132", "213", "231"].contains(&order) {
            return Err(self.unsupported());
        }
        let operands = order.bytes().map(|digit| self.lanes(u32::from(digit - b'1'), ty.bytes(), count));
        let operands = operands.collect::<Lifting<Vec<_>>>()?;
        let each = (0..count).map(|at| {
            let signs = outboard_ir::FusedSigns {
                negates_product: kind.starts_with("fn"),
                negates_addend: kind == ["fmaddsub", "fmsubadd"][at % 2] || matches!(kind, "fmsub" | "fnmsub"),
            };
            self.float(signs.op(), ty, ty, &[0, 1, 2].map(|operand| operands[operand][at]))
        });
        Ok(each.collect())
    }

    /// Whether `a < b`, `a <= b`, `b < a` and `b <= a`. Any of them raises what the instruction raises.
    fn orderings(&mut self, ty: Type, signals: bool, a: Val, b: Val) -> [Val; 4] {
        let (less, at_most) = if signals { (Op::Lt, Op::Le) } else { (Op::LtQuiet, Op::LeQuiet) };
        let witness = self.float(less, ty, Type::Bool, &[a, b]);
        [(less, [a, b]), (at_most, [a, b]), (less, [b, a]), (at_most, [b, a])].map(|(op, args)| {
            let truth = self.raw_float(op, ty, Type::Bool, &args);
            self.prover.values.same_effect.insert(truth, witness);
            truth
        })
    }

    fn compare_floats(&mut self, ty: Type, signals: bool) -> Lifting<()> {
        let (a, b) = (self.operand(0, ty.bytes())?, self.operand(1, ty.bytes())?);
        self.state.flags = Flags::Float(self.orderings(ty, signals, a, b));
        Ok(())
    }

    fn compare_lane(&mut self, ty: Type, a: Val, b: Val) -> Lifting<Val> {
        let code = self.immediate().unwrap_or(0) % if self.is_legacy() { 8 } else { 32 };
        let signals = matches!(code % 4, 1 | 2) != (code >= 16);
        let [less, at_most, greater, at_least] = self.orderings(ty, signals, a, b);
        let values = &mut self.prover.values;
        let (truth, negated) = match code % 4 + 4 * (code / 8 % 2) {
            0 => (values.op(Op::And, &[at_most, at_least]), false),
            1 => (less, false),
            2 => (at_most, false),
            3 => (values.op(Op::Or, &[at_most, at_least]), true),
            4 => (values.op(Op::Or, &[less, greater]), true),
            5 => (at_least, true),
            6 => (greater, true),
            _ => (values.constant(0, 0), false),
        };
        let truth = if negated != (code & 4 != 0) { values.not(truth) } else { truth };
        Ok(values.extend(Op::SignExtend, truth, ty.bytes()))
    }

    fn convert(&mut self, name: &str) -> Lifting<()> {
        let last = self.instruction.op_count() - 1;
        let (from, to) = name.trim_start_matches('t').split_once('2').unwrap_or_default();
        let type_of = |part: &str, operand: u32| match part {
            "sd" | "pd" => Some(Type::F64),
            "ss" | "ps" => Some(Type::F32),
            "dq" => Some(Type::I32),
            "qq" => Some(Type::I64),
            "si" => Type::integer(self.size(operand)),
            _ => None,
        };
        let (ty, result) = type_of(from, last).zip(type_of(to, 0)).ok_or_else(|| self.unsupported())?;
        if !result.is_float() && !name.starts_with('t') || self.instruction.is_broadcast() {
            return Err(self.unsupported());
        }
        let count =
            if from.starts_with('s') { 1 } else { (self.size(0) / result.bytes()).min(self.size(last) / ty.bytes()) };
        let op = if result.is_float() { Op::ToFloat } else { Op::ToInt };
        let lanes = self.lanes(last, ty.bytes(), count)?;
        let lanes: Vec<Val> = lanes.into_iter().map(|lane| self.float(op, ty, result, &[lane])).collect();
        match to {
            "si" => self.set_operand(0, lanes[0]),
            "sd" | "ss" => self.set_lane(0, lanes[0], self.first_source()),
            _ => self.set_lanes(&lanes),
        }
    }

    fn integer(&mut self, name: &str) -> Lifting<Vec<Val>> {
        let (stem, size) = (&name[..name.len() - 1], lane_size(name));
        if let Some(sizes) = name.strip_prefix("pmovsx").or(name.strip_prefix("pmovzx")) {
            let op = if name.starts_with("pmovs") { Op::SignExtend } else { Op::ZeroExtend };
            let lanes = self.lanes(1, lane_size(&sizes[..1]), self.size(0) / size)?;
            return Ok(lanes.into_iter().map(|lane| self.prover.values.extend(op, lane, size)).collect());
        }
        let op = match stem {
            "padd" => Op::Add,
            "psub" => Op::Sub,
            "pmull" => Op::Mul,
            "pmulh" => Op::MulHigh,
            "pmulhu" => Op::MulHighUnsigned,
            "pmins" => Op::Min,
            "pmaxs" => Op::Max,
            "pminu" => Op::MinUnsigned,
            "pmaxu" => Op::MaxUnsigned,
            "pcmpeq" if self.sources_are_one_register() => {
                return Ok(vec![self.constant(8, u64::MAX); self.size(0) / 8]);
            }
            "pcmpeq" => Op::Eq,
            "pcmpgt" => Op::Lt,
            "pabs" => {
                return Ok(self.whole(1, size)?.into_iter().map(|a| self.prover.values.op(Op::Abs, &[a])).collect());
            }
            "pmulud" | "pmuld" if size == 8 => return self.widening_product(stem == "pmuld"),
            "psll" | "psrl" | "psra" => return self.shift_lanes(stem, size),
            _ => return Err(self.unsupported()),
        };
        let (a, b) = self.sources(size)?;
        let each = a.into_iter().zip(b).map(|(a, b)| {
            if !op.is_comparison() {
                return self.arithmetic(op, a, b);
            }
            let truth = self.prover.values.op(op, &[b, a]);
            Ok(self.prover.values.extend(Op::SignExtend, truth, size))
        });
        each.collect()
    }

    /// Gives the halves as two values, since SSE2 multiplies 32-bit lanes this way and drops the upper ones.
    fn widening_product(&mut self, signed: bool) -> Lifting<Vec<Val>> {
        let (a, b) = self.sources(4)?;
        let ops = [Op::Mul, if signed { Op::MulHigh } else { Op::MulHighUnsigned }];
        Ok((0..a.len()).map(|at| self.prover.values.op(ops[at % 2], &[a[at & !1], b[at & !1]])).collect())
    }

    fn shift_lanes(&mut self, stem: &str, size: usize) -> Lifting<Vec<Val>> {
        let count = self.immediate().ok_or_else(|| self.unsupported())? as u64;
        let (bits, zero) = (u64::from(integer_type(size).bits()), self.constant(size, 0));
        let lanes = self.whole(self.first_source(), size)?;
        let each = lanes.into_iter().map(|lane| match stem {
            "psra" => self.with_constant(Op::Sar, lane, count.min(bits - 1)),
            _ if count >= bits => Ok(zero),
            "psrl" if count == 32 => {
                let halves = vec![self.prover.values.extract(lane, 4, 4), self.constant(4, 0)];
                Ok(self.prover.values.concat(halves))
            }
            "psrl" => self.with_constant(Op::Shr, lane, count),
            _ => self.with_constant(Op::Shl, lane, count),
        });
        each.collect()
    }
}
