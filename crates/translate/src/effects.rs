//! Which bytes an instruction reads and writes.
//!
//! Scalar code leaves junk in the upper lanes of vectors, and copies it about. That must not count as a value that
//! iterations pass on, so scalar operations and copies are described byte by byte.

use crate::span::{Span, VECTOR_BYTES};
use iced_x86::{EncodingKind, Instruction, InstructionInfo, MemorySize, Mnemonic, OpAccess, OpKind, Register};
use smallvec::SmallVec;

type Spans = SmallVec<[Span; 3]>;

#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// Each of `writes` may depend on all of these.
    pub reads: Spans,
    pub writes: Spans,
    /// Each byte of the first span depends only on the same byte of the second.
    pub copies: SmallVec<[(Span, Span); 2]>,
    /// Bytes that get a constant.
    pub clears: Spans,
    /// The registers of the memory operand's address.
    pub address: Spans,
    /// Whether it may trap or raise a flag, so that its inputs matter even if its result does not.
    pub is_observable: bool,
}

pub fn is_read(access: OpAccess) -> bool {
    !matches!(access, OpAccess::None | OpAccess::NoMemAccess | OpAccess::Write)
}

pub fn is_written(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

/// The decoder does not say that a store with a vector for its mask may leave bytes as they are.
pub fn access_to(operand: u32, instruction: &Instruction, info: &InstructionInfo) -> OpAccess {
    use Mnemonic::*;
    let is_masked = matches!(instruction.mnemonic(), Vmaskmovps | Vmaskmovpd | Vpmaskmovd | Vpmaskmovq);
    if is_masked && operand == 0 && instruction.op0_kind() == OpKind::Memory {
        OpAccess::CondWrite
    } else {
        info.op_access(operand)
    }
}

/// Neighbouring flags are one span.
fn flags(bits: u32) -> impl Iterator<Item = Span> {
    let starts = (0..Span::FLAGS.len).filter(move |bit| (bits & !(bits << 1)) >> bit & 1 == 1);
    starts.map(move |bit| Span::FLAGS.part(bit..Span::FLAGS.len.min(bit + (bits >> bit).trailing_ones())))
}

impl Effects {
    pub fn of(instruction: &Instruction, info: &InstructionInfo, is_x87: bool) -> Effects {
        let operands = Operands { instruction, info };
        let mut effects = operands.precise().unwrap_or_else(|| operands.general());
        effects.reads.extend(flags(instruction.rflags_read()));
        effects.writes.extend(flags(instruction.rflags_modified()));
        if operands.has_memory() && instruction.mnemonic() != Mnemonic::Lea {
            effects
                .address
                .extend([instruction.memory_base(), instruction.memory_index()].map(Span::of).into_iter().flatten());
        }
        if is_x87 {
            effects.reads.push(Span::X87);
            effects.writes.push(Span::X87);
        }
        effects.is_observable |= is_x87
            || matches!(
                instruction.mnemonic(),
                Mnemonic::Div | Mnemonic::Idiv | Mnemonic::Ldmxcsr | Mnemonic::Vldmxcsr
            );
        effects
    }

    pub fn inputs(&self) -> impl Iterator<Item = Span> {
        self.reads.iter().chain(&self.address).copied().chain(self.copies.iter().map(|(_, from)| *from))
    }

    pub fn outputs(&self) -> impl Iterator<Item = Span> {
        self.writes.iter().chain(&self.clears).copied().chain(self.copies.iter().map(|(to, _)| *to))
    }
}

struct Operands<'a> {
    instruction: &'a Instruction,
    info: &'a InstructionInfo,
}

impl Operands<'_> {
    fn has_memory(&self) -> bool {
        self.instruction.op_kinds().any(|kind| kind == OpKind::Memory)
    }

    /// `None` for an immediate.
    fn span(&self, operand: u32) -> Option<Span> {
        match self.instruction.try_op_kind(operand).ok().filter(|_| operand < self.instruction.op_count())? {
            OpKind::Register => Span::of(self.instruction.op_register(operand)),
            OpKind::Memory => Some(Span::operand(self.instruction.memory_size().size() as u32)),
            _ => None,
        }
    }

    fn is_legacy(&self) -> bool {
        self.instruction.encoding() == EncodingKind::Legacy
    }

    fn general(&self) -> Effects {
        let mut effects = Effects::default();
        let registers =
            self.info.used_registers().iter().filter_map(|own| Some((Span::of(own.register())?, own.access())));
        let memory = (0..self.instruction.op_count()).filter(|at| self.instruction.op_kind(*at) == OpKind::Memory);
        for (span, access) in
            registers.chain(memory.filter_map(|at| Some((self.span(at)?, access_to(at, self.instruction, self.info)))))
        {
            effects.reads.extend(is_read(access).then_some(span));
            effects.writes.extend(is_written(access).then_some(span));
            effects.is_observable |= span.vector_number().is_some();
        }
        effects
    }

    /// The bytes above a result that its instruction clears.
    fn cleared_above(&self, result: Span) -> Option<Span> {
        match result.vector_number() {
            Some(_) => {
                (!self.is_legacy() && result.len < VECTOR_BYTES).then(|| result.whole().part(result.len..VECTOR_BYTES))
            }
            None => (result.is_register() && result.len == 4).then(|| result.whole().part(4..8)),
        }
    }

    fn precise(&self) -> Option<Effects> {
        use Mnemonic::*;
        let instruction = self.instruction;
        (instruction.op_mask() == Register::None && !instruction.is_broadcast()).then_some(())?;
        let (first, count) = (self.span(0)?, instruction.op_count());
        let last = self.span(count - 1);
        let left = if self.is_legacy() { Some(first) } else { self.span(1) };
        let is_same = last.is_some() && last == left && !self.has_memory();
        let mut effects = Effects::default();
        let low = |span: Span, len: u32| span.part(0..len.min(span.len));
        match instruction.mnemonic() {
            Vzeroupper => return None,
            Mov | Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu | Vmovaps | Vmovups | Vmovapd | Vmovupd
            | Vmovdqa | Vmovdqu | Vmovdqa32 | Vmovdqa64 | Vmovdqu8 | Vmovdqu16 | Vmovdqu32 | Vmovdqu64 => {
                effects.copies.push((first, last?));
            }
            Xor | Sbb | Pxor | Xorps | Xorpd | Vpxor | Vxorps | Vxorpd | Vpxord | Vpxorq | Pcmpeqb | Pcmpeqw
            | Pcmpeqd | Pcmpeqq | Vpcmpeqb | Vpcmpeqw | Vpcmpeqd | Vpcmpeqq
                if is_same && first.mask_number().is_none() =>
            {
                effects.writes.push(first);
            }
            Or if last.is_none() && instruction.immediate(1) as i64 == -1 && first.is_register() => {
                effects.writes.push(first)
            }
            And | Or | Xor | Pand | Pandn | Por | Pxor | Andps | Andnps | Orps | Xorps | Andpd | Andnpd | Orpd
            | Xorpd | Vpand | Vpandn | Vpor | Vpxor | Vandps | Vandnps | Vorps | Vxorps | Vandpd | Vandnpd | Vorpd
            | Vxorpd => {
                effects.reads.extend([left, last].into_iter().flatten());
                effects.copies.extend([left, last].iter().flatten().map(|from| (first, *from)));
            }
            Blendvps | Blendvpd | Vblendvps | Vblendvpd => {
                let lane = if matches!(instruction.mnemonic(), Blendvps | Vblendvps) { 4 } else { 8 };
                let chooser = if self.is_legacy() { Span::vector(0).part(0..16) } else { last? };
                let right = self.span(if self.is_legacy() { 1 } else { 2 })?;
                effects.copies.extend([(first, left?), (first, right)]);
                // Each byte depends on the last byte of its lane in the mask.
                let byte = |span: Span, at: u32| span.part(at..at + 1);
                effects.copies.extend((0..first.len).map(|at| (byte(first, at), byte(chooser, at | (lane - 1)))));
            }
            Movd | Movq | Vmovd | Vmovq | Movddup | Vmovddup | Vbroadcastss | Vbroadcastsd | Vpbroadcastb
            | Vpbroadcastw | Vpbroadcastd | Vpbroadcastq | Cvtps2pd | Vcvtps2pd | Cvtdq2pd | Vcvtdq2pd => {
                let len = Some(instruction.memory_size().size() as u32).filter(|len| *len > 0)?;
                effects.reads.push(low(last?, len));
                effects.writes.push(first);
                effects.is_observable = matches!(instruction.mnemonic(), Cvtps2pd | Vcvtps2pd);
            }
            Unpcklpd | Vunpcklpd | Punpcklqdq | Vpunpcklqdq | Movlhps | Vmovlhps | Movhps | Movhpd | Vmovhps
            | Vmovhpd
                if first.len == 16 =>
            {
                effects.copies.extend([(low(first, 8), low(left?, 8)), (first.part(8..16), low(last?, 8))]);
            }
            Unpcklps | Vunpcklps | Punpckldq | Vpunpckldq if first.len == 16 => {
                for (at, from) in [(0, left?), (4, last?)] {
                    effects.copies.extend(
                        [0, 4].map(|lane| (first.part(2 * lane + at..2 * lane + at + 4), from.part(lane..lane + 4))),
                    );
                }
            }
            Movlps | Movlpd | Movhlps if first.len == 16 => {
                effects.copies.push((low(first, 8), if self.has_memory() { last? } else { last?.part(8..16) }));
            }
            Cvtsi2ss | Vcvtsi2ss | Cvtsd2ss | Vcvtsd2ss => return self.scalar(4),
            Cvtsi2sd | Vcvtsi2sd | Cvtss2sd | Vcvtss2sd => return self.scalar(8),
            _ => return self.scalar_width().and_then(|width| self.scalar(width)),
        }
        effects.clears.extend(self.cleared_above(first));
        Some(effects)
    }

    fn scalar_width(&self) -> Option<u32> {
        use Mnemonic::*;
        let has_vector =
            (0..self.instruction.op_count()).any(|at| self.span(at).and_then(Span::vector_number).is_some());
        let is_odd = self.span(3).is_some()
            || matches!(
                self.instruction.mnemonic(),
                Movlpd
                    | Movhpd
                    | Vmovlpd
                    | Vmovhpd
                    | Insertps
                    | Vinsertps
                    | Extractps
                    | Vextractps
                    | Vcvtss2sh
                    | Vcvtsd2sh
            );
        match self.instruction.memory_size() {
            MemorySize::Float32 if has_vector && !is_odd => Some(4),
            MemorySize::Float64 if has_vector && !is_odd => Some(8),
            _ => None,
        }
    }

    /// An operation on the lowest lane, whose result has `width` bytes if it goes to a vector register.
    fn scalar(&self, width: u32) -> Option<Effects> {
        use Mnemonic::*;
        let mnemonic = self.instruction.mnemonic();
        let is_move = matches!(mnemonic, Movss | Movsd | Vmovss | Vmovsd);
        let is_unary = is_move
            || matches!(
                mnemonic,
                Sqrtss
                    | Sqrtsd
                    | Vsqrtss
                    | Vsqrtsd
                    | Roundss
                    | Roundsd
                    | Vroundss
                    | Vroundsd
                    | Vrndscaless
                    | Vrndscalesd
                    | Rcpss
                    | Vrcpss
                    | Rsqrtss
                    | Vrsqrtss
                    | Cvtsi2ss
                    | Vcvtsi2ss
                    | Cvtsi2sd
                    | Vcvtsi2sd
                    | Cvtsd2ss
                    | Vcvtsd2ss
                    | Cvtss2sd
                    | Vcvtss2sd
            );
        let source_width = self.instruction.memory_size().size() as u32;
        let lane = |span: Span| if span.vector_number().is_some() { span.part(0..source_width) } else { span };
        let (first, access) = (self.span(0)?, self.info.op_access(0));
        let mut sources: Spans = (1..self.instruction.op_count()).filter_map(|at| self.span(at)).collect();
        let mut effects = Effects { is_observable: !is_move, ..Effects::default() };
        if !is_written(access) {
            sources.push(first);
        } else if first.vector_number().is_none() {
            effects.writes.push(first);
            effects.clears.extend(self.cleared_above(first));
        } else {
            effects.writes.push(first.part(0..width));
            effects.clears.extend(self.cleared_above(first));
            if is_move && self.has_memory() {
                effects.clears.push(first.part(width..16));
            } else if !self.is_legacy() && !is_read(access) {
                effects.copies.push((first.part(width..16), sources.first()?.part(width..16)));
                sources.drain(..usize::from(is_unary));
            } else if !is_unary {
                sources.push(first);
            }
        }
        effects.reads.extend(sources.into_iter().map(lane));
        Some(effects)
    }
}
