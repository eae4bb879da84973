//! Every encoding that the lifter accepts, with its meaning. Whatever is not named here is declined.
//!
//! `tests/encodings` finds each entry by itself and compares it with the processor.

use super::meaning::{Float as F, Format, General as G, Meaning, Move as M, Packed as P, Shuffle as S};
use Meaning::{Branch, Call, Convert, Float, General, Jump, Move, Nothing, Packed, Return, Shuffle, String};
use iced_x86::Code;
use outboard_ir::Op;
use outboard_ir::Type::{F32, F64, I32, I64};

const SS: Format = Format { ty: F32, scalar: true };
const SD: Format = Format { ty: F64, scalar: true };
const PS: Format = Format { ty: F32, scalar: false };
const PD: Format = Format { ty: F64, scalar: false };

const MADD: [Op; 2] = [Op::Fma; 2];
const MSUB: [Op; 2] = [Op::Fms; 2];
const NMADD: [Op; 2] = [Op::Fnma; 2];
const NMSUB: [Op; 2] = [Op::Fnms; 2];
const MADDSUB: [Op; 2] = [Op::Fms, Op::Fma];
const MSUBADD: [Op; 2] = [Op::Fma, Op::Fms];

macro_rules! table {
    ($($meaning:expr => $($code:ident)+;)+) => {
        #[deny(unreachable_patterns)]
        pub fn look_up(code: Code) -> Option<Meaning> {
            Some(match code {
                $($(Code::$code)|+ => $meaning,)+
                _ => return None,
            })
        }
    };
}

table! {
    // Control flow, and hints
    Nothing => Nopw Nopd Nopq Prefetchw_m8 Prefetchnta_m8 Prefetcht0_m8 Prefetcht1_m8 Prefetcht2_m8 Endbr64 Nop_rm16
        Nop_rm32 Nop_rm64;
    Jump => Jmp_rel32_64 Jmp_rel8_64 Jmp_rm64;
    Branch => Jb_rel8_64 Jae_rel8_64 Je_rel8_64 Jne_rel8_64 Jbe_rel8_64 Ja_rel8_64 Js_rel8_64 Jns_rel8_64 Jp_rel8_64
        Jnp_rel8_64 Jl_rel8_64 Jge_rel8_64 Jle_rel8_64 Jg_rel8_64 Jb_rel32_64 Jae_rel32_64 Je_rel32_64 Jne_rel32_64
        Jbe_rel32_64 Ja_rel32_64 Js_rel32_64 Jns_rel32_64 Jp_rel32_64 Jnp_rel32_64 Jl_rel32_64 Jge_rel32_64
        Jle_rel32_64 Jg_rel32_64;
    Call => Call_rel32_64 Call_rm64;
    Return => Retnq;

    // General registers
    General(G::Move) => Mov_rm8_r8 Mov_rm16_r16 Mov_rm32_r32 Mov_rm64_r64 Mov_r8_rm8 Mov_r16_rm16 Mov_r32_rm32
        Mov_r64_rm64 Mov_AL_moffs8 Mov_AX_moffs16 Mov_EAX_moffs32 Mov_RAX_moffs64 Mov_moffs8_AL Mov_moffs16_AX
        Mov_moffs32_EAX Mov_moffs64_RAX Mov_r8_imm8 Mov_r16_imm16 Mov_r32_imm32 Mov_r64_imm64 Mov_rm8_imm8
        Mov_rm16_imm16 Mov_rm32_imm32 Mov_rm64_imm32 Movnti_m32_r32 Movnti_m64_r64;
    General(G::Extend(Op::ZeroExtend)) => Movzx_r16_rm8 Movzx_r32_rm8 Movzx_r64_rm8 Movzx_r16_rm16 Movzx_r32_rm16
        Movzx_r64_rm16;
    General(G::Extend(Op::SignExtend)) => Movsxd_r16_rm16 Movsxd_r32_rm32 Movsxd_r64_rm32 Movsx_r16_rm8 Movsx_r32_rm8
        Movsx_r64_rm8 Movsx_r16_rm16 Movsx_r32_rm16 Movsx_r64_rm16;
    General(G::Address) => Lea_r16_m Lea_r32_m Lea_r64_m;
    General(G::Binary(Op::Add)) => Add_rm8_r8 Add_rm16_r16 Add_rm32_r32 Add_rm64_r64 Add_r8_rm8 Add_r16_rm16
        Add_r32_rm32 Add_r64_rm64 Add_AL_imm8 Add_AX_imm16 Add_EAX_imm32 Add_RAX_imm32 Add_rm8_imm8 Add_rm16_imm16
        Add_rm32_imm32 Add_rm64_imm32 Add_rm16_imm8 Add_rm32_imm8 Add_rm64_imm8;
    General(G::Binary(Op::Sub)) => Sub_rm8_r8 Sub_rm16_r16 Sub_rm32_r32 Sub_rm64_r64 Sub_r8_rm8 Sub_r16_rm16
        Sub_r32_rm32 Sub_r64_rm64 Sub_AL_imm8 Sub_AX_imm16 Sub_EAX_imm32 Sub_RAX_imm32 Sub_rm8_imm8 Sub_rm16_imm16
        Sub_rm32_imm32 Sub_rm64_imm32 Sub_rm16_imm8 Sub_rm32_imm8 Sub_rm64_imm8;
    General(G::Binary(Op::And)) => And_rm8_r8 And_rm16_r16 And_rm32_r32 And_rm64_r64 And_r8_rm8 And_r16_rm16
        And_r32_rm32 And_r64_rm64 And_AL_imm8 And_AX_imm16 And_EAX_imm32 And_RAX_imm32 And_rm8_imm8 And_rm16_imm16
        And_rm32_imm32 And_rm64_imm32 And_rm16_imm8 And_rm32_imm8 And_rm64_imm8;
    General(G::Binary(Op::Or)) => Or_rm8_r8 Or_rm16_r16 Or_rm32_r32 Or_rm64_r64 Or_r8_rm8 Or_r16_rm16 Or_r32_rm32
        Or_r64_rm64 Or_AL_imm8 Or_AX_imm16 Or_EAX_imm32 Or_RAX_imm32 Or_rm8_imm8 Or_rm16_imm16 Or_rm32_imm32
        Or_rm64_imm32 Or_rm16_imm8 Or_rm32_imm8 Or_rm64_imm8;
    General(G::Binary(Op::Xor)) => Xor_rm8_r8 Xor_rm16_r16 Xor_rm32_r32 Xor_rm64_r64 Xor_r8_rm8 Xor_r16_rm16
        Xor_r32_rm32 Xor_r64_rm64 Xor_AL_imm8 Xor_AX_imm16 Xor_EAX_imm32 Xor_RAX_imm32 Xor_rm8_imm8 Xor_rm16_imm16
        Xor_rm32_imm32 Xor_rm64_imm32 Xor_rm16_imm8 Xor_rm32_imm8 Xor_rm64_imm8;
    General(G::Compare) => Cmp_rm8_r8 Cmp_rm16_r16 Cmp_rm32_r32 Cmp_rm64_r64 Cmp_r8_rm8 Cmp_r16_rm16 Cmp_r32_rm32
        Cmp_r64_rm64 Cmp_AL_imm8 Cmp_AX_imm16 Cmp_EAX_imm32 Cmp_RAX_imm32 Cmp_rm8_imm8 Cmp_rm16_imm16 Cmp_rm32_imm32
        Cmp_rm64_imm32 Cmp_rm16_imm8 Cmp_rm32_imm8 Cmp_rm64_imm8;
    General(G::Test) => Test_rm8_r8 Test_rm16_r16 Test_rm32_r32 Test_rm64_r64 Test_AL_imm8 Test_AX_imm16 Test_EAX_imm32
        Test_RAX_imm32 Test_rm8_imm8 Test_rm16_imm16 Test_rm32_imm32 Test_rm64_imm32;
    General(G::Step(1)) => Inc_rm8 Inc_rm16 Inc_rm32 Inc_rm64;
    General(G::Step(-1)) => Dec_rm8 Dec_rm16 Dec_rm32 Dec_rm64;
    General(G::Negate) => Neg_rm8 Neg_rm16 Neg_rm32 Neg_rm64;
    General(G::Not) => Not_rm8 Not_rm16 Not_rm32 Not_rm64;
    General(G::AndNot) => VEX_Andn_r32_r32_rm32 VEX_Andn_r64_r64_rm64;
    General(G::WithCarry(Op::Add)) => Adc_rm8_r8 Adc_rm16_r16 Adc_rm32_r32 Adc_rm64_r64 Adc_r8_rm8 Adc_r16_rm16
        Adc_r32_rm32 Adc_r64_rm64 Adc_AL_imm8 Adc_AX_imm16 Adc_EAX_imm32 Adc_RAX_imm32 Adc_rm8_imm8 Adc_rm16_imm16
        Adc_rm32_imm32 Adc_rm64_imm32 Adc_rm16_imm8 Adc_rm32_imm8 Adc_rm64_imm8;
    General(G::WithCarry(Op::Sub)) => Sbb_rm8_r8 Sbb_rm16_r16 Sbb_rm32_r32 Sbb_rm64_r64 Sbb_r8_rm8 Sbb_r16_rm16
        Sbb_r32_rm32 Sbb_r64_rm64 Sbb_AL_imm8 Sbb_AX_imm16 Sbb_EAX_imm32 Sbb_RAX_imm32 Sbb_rm8_imm8 Sbb_rm16_imm16
        Sbb_rm32_imm32 Sbb_rm64_imm32 Sbb_rm16_imm8 Sbb_rm32_imm8 Sbb_rm64_imm8;
    General(G::Multiply) => Imul_r16_rm16_imm16 Imul_r32_rm32_imm32 Imul_r64_rm64_imm32 Imul_r16_rm16_imm8
        Imul_r32_rm32_imm8 Imul_r64_rm64_imm8 Imul_r16_rm16 Imul_r32_rm32 Imul_r64_rm64;
    General(G::WideMultiply(Op::MulHigh)) => Imul_rm32 Imul_rm64;
    General(G::WideMultiply(Op::MulHighUnsigned)) => Mul_rm32 Mul_rm64;
    General(G::Divide) => Idiv_rm32 Idiv_rm64;
    General(G::Shift(Op::Shl)) => Shl_rm8_imm8 Sal_rm8_imm8 Shl_rm16_imm8 Shl_rm32_imm8 Shl_rm64_imm8 Sal_rm16_imm8
        Sal_rm32_imm8 Sal_rm64_imm8 Shl_rm8_1 Sal_rm8_1 Shl_rm16_1 Shl_rm32_1 Shl_rm64_1 Sal_rm16_1 Sal_rm32_1
        Sal_rm64_1 Shl_rm8_CL Sal_rm8_CL Shl_rm16_CL Shl_rm32_CL Shl_rm64_CL Sal_rm16_CL Sal_rm32_CL Sal_rm64_CL
        VEX_Shlx_r32_rm32_r32 VEX_Shlx_r64_rm64_r64;
    General(G::Shift(Op::Shr)) => Shr_rm8_imm8 Shr_rm16_imm8 Shr_rm32_imm8 Shr_rm64_imm8 Shr_rm8_1 Shr_rm16_1
        Shr_rm32_1 Shr_rm64_1 Shr_rm8_CL Shr_rm16_CL Shr_rm32_CL Shr_rm64_CL VEX_Shrx_r32_rm32_r32
        VEX_Shrx_r64_rm64_r64;
    General(G::Shift(Op::Sar)) => Sar_rm8_imm8 Sar_rm16_imm8 Sar_rm32_imm8 Sar_rm64_imm8 Sar_rm8_1 Sar_rm16_1
        Sar_rm32_1 Sar_rm64_1 Sar_rm8_CL Sar_rm16_CL Sar_rm32_CL Sar_rm64_CL VEX_Sarx_r32_rm32_r32
        VEX_Sarx_r64_rm64_r64;
    General(G::Rotate { left: true }) => Rol_rm8_imm8 Rol_rm16_imm8 Rol_rm32_imm8 Rol_rm64_imm8 Rol_rm8_1 Rol_rm16_1
        Rol_rm32_1 Rol_rm64_1;
    General(G::Rotate { left: false }) => Ror_rm8_imm8 Ror_rm16_imm8 Ror_rm32_imm8 Ror_rm64_imm8 Ror_rm8_1 Ror_rm16_1
        Ror_rm32_1 Ror_rm64_1 VEX_Rorx_r32_rm32_imm8 VEX_Rorx_r64_rm64_imm8;
    General(G::Set) => Setb_rm8 Setae_rm8 Sete_rm8 Setne_rm8 Setbe_rm8 Seta_rm8 Sets_rm8 Setns_rm8 Setp_rm8 Setnp_rm8
        Setl_rm8 Setge_rm8 Setle_rm8 Setg_rm8;
    General(G::Choose) => Cmovb_r16_rm16 Cmovb_r32_rm32 Cmovb_r64_rm64 Cmovae_r16_rm16 Cmovae_r32_rm32 Cmovae_r64_rm64
        Cmove_r16_rm16 Cmove_r32_rm32 Cmove_r64_rm64 Cmovne_r16_rm16 Cmovne_r32_rm32 Cmovne_r64_rm64 Cmovbe_r16_rm16
        Cmovbe_r32_rm32 Cmovbe_r64_rm64 Cmova_r16_rm16 Cmova_r32_rm32 Cmova_r64_rm64 Cmovs_r16_rm16 Cmovs_r32_rm32
        Cmovs_r64_rm64 Cmovns_r16_rm16 Cmovns_r32_rm32 Cmovns_r64_rm64 Cmovp_r16_rm16 Cmovp_r32_rm32 Cmovp_r64_rm64
        Cmovnp_r16_rm16 Cmovnp_r32_rm32 Cmovnp_r64_rm64 Cmovl_r16_rm16 Cmovl_r32_rm32 Cmovl_r64_rm64 Cmovge_r16_rm16
        Cmovge_r32_rm32 Cmovge_r64_rm64 Cmovle_r16_rm16 Cmovle_r32_rm32 Cmovle_r64_rm64 Cmovg_r16_rm16 Cmovg_r32_rm32
        Cmovg_r64_rm64;
    General(G::Exchange) => Xchg_rm8_r8 Xchg_rm16_r16 Xchg_rm32_r32 Xchg_rm64_r64 Xchg_r16_AX Xchg_r32_EAX Xchg_r64_RAX;
    General(G::Push) => Push_r64 Pushq_imm32 Pushq_imm8 Push_rm64;
    General(G::Pop) => Pop_r64 Pop_rm64;
    General(G::Leave) => Leaveq;
    General(G::WidenAccumulator(4)) => Cwde;
    General(G::WidenAccumulator(8)) => Cdqe;
    General(G::SpreadSign(4)) => Cdq;
    General(G::SpreadSign(8)) => Cqo;
    String => Movsb_m8_m8 Movsw_m16_m16 Movsd_m32_m32 Movsq_m64_m64 Stosb_m8_AL Stosw_m16_AX Stosd_m32_EAX
        Stosq_m64_RAX;

    // Vector moves
    Move(M::Whole { aligned: true }) => Movaps_xmm_xmmm128 VEX_Vmovaps_xmm_xmmm128 VEX_Vmovaps_ymm_ymmm256
        EVEX_Vmovaps_xmm_k1z_xmmm128 EVEX_Vmovaps_ymm_k1z_ymmm256 EVEX_Vmovaps_zmm_k1z_zmmm512 Movaps_xmmm128_xmm
        VEX_Vmovaps_xmmm128_xmm VEX_Vmovaps_ymmm256_ymm EVEX_Vmovaps_xmmm128_k1z_xmm EVEX_Vmovaps_ymmm256_k1z_ymm
        EVEX_Vmovaps_zmmm512_k1z_zmm Movapd_xmm_xmmm128 VEX_Vmovapd_xmm_xmmm128 VEX_Vmovapd_ymm_ymmm256
        EVEX_Vmovapd_xmm_k1z_xmmm128 EVEX_Vmovapd_ymm_k1z_ymmm256 EVEX_Vmovapd_zmm_k1z_zmmm512 Movapd_xmmm128_xmm
        VEX_Vmovapd_xmmm128_xmm VEX_Vmovapd_ymmm256_ymm EVEX_Vmovapd_xmmm128_k1z_xmm EVEX_Vmovapd_ymmm256_k1z_ymm
        EVEX_Vmovapd_zmmm512_k1z_zmm Movdqa_xmm_xmmm128 VEX_Vmovdqa_xmm_xmmm128 VEX_Vmovdqa_ymm_ymmm256
        Movdqa_xmmm128_xmm VEX_Vmovdqa_xmmm128_xmm VEX_Vmovdqa_ymmm256_ymm EVEX_Vmovdqa32_xmm_k1z_xmmm128
        EVEX_Vmovdqa32_ymm_k1z_ymmm256 EVEX_Vmovdqa32_zmm_k1z_zmmm512 EVEX_Vmovdqa32_xmmm128_k1z_xmm
        EVEX_Vmovdqa32_ymmm256_k1z_ymm EVEX_Vmovdqa32_zmmm512_k1z_zmm EVEX_Vmovdqa64_xmm_k1z_xmmm128
        EVEX_Vmovdqa64_ymm_k1z_ymmm256 EVEX_Vmovdqa64_zmm_k1z_zmmm512 EVEX_Vmovdqa64_xmmm128_k1z_xmm
        EVEX_Vmovdqa64_ymmm256_k1z_ymm EVEX_Vmovdqa64_zmmm512_k1z_zmm Movntps_m128_xmm VEX_Vmovntps_m128_xmm
        VEX_Vmovntps_m256_ymm EVEX_Vmovntps_m128_xmm EVEX_Vmovntps_m256_ymm EVEX_Vmovntps_m512_zmm Movntpd_m128_xmm
        VEX_Vmovntpd_m128_xmm VEX_Vmovntpd_m256_ymm EVEX_Vmovntpd_m128_xmm EVEX_Vmovntpd_m256_ymm
        EVEX_Vmovntpd_m512_zmm Movntdq_m128_xmm VEX_Vmovntdq_m128_xmm VEX_Vmovntdq_m256_ymm EVEX_Vmovntdq_m128_xmm
        EVEX_Vmovntdq_m256_ymm EVEX_Vmovntdq_m512_zmm Movntdqa_xmm_m128 VEX_Vmovntdqa_xmm_m128 VEX_Vmovntdqa_ymm_m256
        EVEX_Vmovntdqa_xmm_m128 EVEX_Vmovntdqa_ymm_m256 EVEX_Vmovntdqa_zmm_m512;
    Move(M::Whole { aligned: false }) => Movups_xmm_xmmm128 VEX_Vmovups_xmm_xmmm128 VEX_Vmovups_ymm_ymmm256
        EVEX_Vmovups_xmm_k1z_xmmm128 EVEX_Vmovups_ymm_k1z_ymmm256 EVEX_Vmovups_zmm_k1z_zmmm512 Movups_xmmm128_xmm
        VEX_Vmovups_xmmm128_xmm VEX_Vmovups_ymmm256_ymm EVEX_Vmovups_xmmm128_k1z_xmm EVEX_Vmovups_ymmm256_k1z_ymm
        EVEX_Vmovups_zmmm512_k1z_zmm Movupd_xmm_xmmm128 VEX_Vmovupd_xmm_xmmm128 VEX_Vmovupd_ymm_ymmm256
        EVEX_Vmovupd_xmm_k1z_xmmm128 EVEX_Vmovupd_ymm_k1z_ymmm256 EVEX_Vmovupd_zmm_k1z_zmmm512 Movupd_xmmm128_xmm
        VEX_Vmovupd_xmmm128_xmm VEX_Vmovupd_ymmm256_ymm EVEX_Vmovupd_xmmm128_k1z_xmm EVEX_Vmovupd_ymmm256_k1z_ymm
        EVEX_Vmovupd_zmmm512_k1z_zmm Movdqu_xmm_xmmm128 VEX_Vmovdqu_xmm_xmmm128 VEX_Vmovdqu_ymm_ymmm256
        Movdqu_xmmm128_xmm VEX_Vmovdqu_xmmm128_xmm VEX_Vmovdqu_ymmm256_ymm EVEX_Vmovdqu8_xmm_k1z_xmmm128
        EVEX_Vmovdqu8_ymm_k1z_ymmm256 EVEX_Vmovdqu8_zmm_k1z_zmmm512 EVEX_Vmovdqu8_xmmm128_k1z_xmm
        EVEX_Vmovdqu8_ymmm256_k1z_ymm EVEX_Vmovdqu8_zmmm512_k1z_zmm EVEX_Vmovdqu16_xmm_k1z_xmmm128
        EVEX_Vmovdqu16_ymm_k1z_ymmm256 EVEX_Vmovdqu16_zmm_k1z_zmmm512 EVEX_Vmovdqu16_xmmm128_k1z_xmm
        EVEX_Vmovdqu16_ymmm256_k1z_ymm EVEX_Vmovdqu16_zmmm512_k1z_zmm EVEX_Vmovdqu32_xmm_k1z_xmmm128
        EVEX_Vmovdqu32_ymm_k1z_ymmm256 EVEX_Vmovdqu32_zmm_k1z_zmmm512 EVEX_Vmovdqu32_xmmm128_k1z_xmm
        EVEX_Vmovdqu32_ymmm256_k1z_ymm EVEX_Vmovdqu32_zmmm512_k1z_zmm EVEX_Vmovdqu64_xmm_k1z_xmmm128
        EVEX_Vmovdqu64_ymm_k1z_ymmm256 EVEX_Vmovdqu64_zmm_k1z_zmmm512 EVEX_Vmovdqu64_xmmm128_k1z_xmm
        EVEX_Vmovdqu64_ymmm256_k1z_ymm EVEX_Vmovdqu64_zmmm512_k1z_zmm Lddqu_xmm_m128 VEX_Vlddqu_xmm_m128
        VEX_Vlddqu_ymm_m256;
    Move(M::Scalar(4)) => Movss_xmm_xmmm32 VEX_Vmovss_xmm_xmm_xmm VEX_Vmovss_xmm_m32 EVEX_Vmovss_xmm_k1z_xmm_xmm
        EVEX_Vmovss_xmm_k1z_m32 Movss_xmmm32_xmm VEX_Vmovss_xmm_xmm_xmm_0F11 VEX_Vmovss_m32_xmm
        EVEX_Vmovss_xmm_k1z_xmm_xmm_0F11 EVEX_Vmovss_m32_k1_xmm;
    Move(M::Scalar(8)) => Movsd_xmm_xmmm64 VEX_Vmovsd_xmm_xmm_xmm VEX_Vmovsd_xmm_m64 EVEX_Vmovsd_xmm_k1z_xmm_xmm
        EVEX_Vmovsd_xmm_k1z_m64 Movsd_xmmm64_xmm VEX_Vmovsd_xmm_xmm_xmm_0F11 VEX_Vmovsd_m64_xmm
        EVEX_Vmovsd_xmm_k1z_xmm_xmm_0F11 EVEX_Vmovsd_m64_k1_xmm;
    Move(M::Low(4)) => Movd_xmm_rm32 VEX_Vmovd_xmm_rm32 EVEX_Vmovd_xmm_rm32 Movd_rm32_xmm VEX_Vmovd_rm32_xmm
        EVEX_Vmovd_rm32_xmm;
    Move(M::Low(8)) => Movq_xmm_rm64 VEX_Vmovq_xmm_rm64 EVEX_Vmovq_xmm_rm64 Movq_rm64_xmm VEX_Vmovq_rm64_xmm
        EVEX_Vmovq_rm64_xmm Movq_xmm_xmmm64 VEX_Vmovq_xmm_xmmm64 EVEX_Vmovq_xmm_xmmm64 Movq_xmmm64_xmm
        VEX_Vmovq_xmmm64_xmm EVEX_Vmovq_xmmm64_xmm;
    Move(M::Half(0)) => Movlps_xmm_m64 VEX_Vmovlps_xmm_xmm_m64 EVEX_Vmovlps_xmm_xmm_m64 Movlps_m64_xmm
        VEX_Vmovlps_m64_xmm EVEX_Vmovlps_m64_xmm Movlpd_xmm_m64 VEX_Vmovlpd_xmm_xmm_m64 EVEX_Vmovlpd_xmm_xmm_m64
        Movlpd_m64_xmm VEX_Vmovlpd_m64_xmm EVEX_Vmovlpd_m64_xmm;
    Move(M::Half(1)) => Movhps_xmm_m64 VEX_Vmovhps_xmm_xmm_m64 EVEX_Vmovhps_xmm_xmm_m64 Movhps_m64_xmm
        VEX_Vmovhps_m64_xmm EVEX_Vmovhps_m64_xmm Movhpd_xmm_m64 VEX_Vmovhpd_xmm_xmm_m64 EVEX_Vmovhpd_xmm_xmm_m64
        Movhpd_m64_xmm VEX_Vmovhpd_m64_xmm EVEX_Vmovhpd_m64_xmm Movlhps_xmm_xmm VEX_Vmovlhps_xmm_xmm_xmm
        EVEX_Vmovlhps_xmm_xmm_xmm;
    Move(M::HighToLow) => Movhlps_xmm_xmm VEX_Vmovhlps_xmm_xmm_xmm EVEX_Vmovhlps_xmm_xmm_xmm;
    Move(M::Insert(1)) => Pinsrb_xmm_r32m8_imm8 Pinsrb_xmm_r64m8_imm8 VEX_Vpinsrb_xmm_xmm_r32m8_imm8
        VEX_Vpinsrb_xmm_xmm_r64m8_imm8 EVEX_Vpinsrb_xmm_xmm_r32m8_imm8 EVEX_Vpinsrb_xmm_xmm_r64m8_imm8;
    Move(M::Insert(2)) => Pinsrw_xmm_r32m16_imm8 Pinsrw_xmm_r64m16_imm8 VEX_Vpinsrw_xmm_xmm_r32m16_imm8
        VEX_Vpinsrw_xmm_xmm_r64m16_imm8 EVEX_Vpinsrw_xmm_xmm_r32m16_imm8 EVEX_Vpinsrw_xmm_xmm_r64m16_imm8;
    Move(M::Insert(4)) => Pinsrd_xmm_rm32_imm8 VEX_Vpinsrd_xmm_xmm_rm32_imm8 EVEX_Vpinsrd_xmm_xmm_rm32_imm8;
    Move(M::Insert(8)) => Pinsrq_xmm_rm64_imm8 VEX_Vpinsrq_xmm_xmm_rm64_imm8 EVEX_Vpinsrq_xmm_xmm_rm64_imm8;
    Move(M::Extract(1)) => Pextrb_r32m8_xmm_imm8 Pextrb_r64m8_xmm_imm8 VEX_Vpextrb_r32m8_xmm_imm8
        VEX_Vpextrb_r64m8_xmm_imm8 EVEX_Vpextrb_r32m8_xmm_imm8 EVEX_Vpextrb_r64m8_xmm_imm8;
    Move(M::Extract(2)) => Pextrw_r32_xmm_imm8 Pextrw_r64_xmm_imm8 VEX_Vpextrw_r32_xmm_imm8 VEX_Vpextrw_r64_xmm_imm8
        EVEX_Vpextrw_r32_xmm_imm8 EVEX_Vpextrw_r64_xmm_imm8 Pextrw_r32m16_xmm_imm8 Pextrw_r64m16_xmm_imm8
        VEX_Vpextrw_r32m16_xmm_imm8 VEX_Vpextrw_r64m16_xmm_imm8 EVEX_Vpextrw_r32m16_xmm_imm8
        EVEX_Vpextrw_r64m16_xmm_imm8;
    Move(M::Extract(4)) => Pextrd_rm32_xmm_imm8 VEX_Vpextrd_rm32_xmm_imm8 EVEX_Vpextrd_rm32_xmm_imm8
        Extractps_rm32_xmm_imm8 Extractps_r64m32_xmm_imm8 VEX_Vextractps_rm32_xmm_imm8 VEX_Vextractps_r64m32_xmm_imm8
        EVEX_Vextractps_rm32_xmm_imm8 EVEX_Vextractps_r64m32_xmm_imm8;
    Move(M::Extract(8)) => Pextrq_rm64_xmm_imm8 VEX_Vpextrq_rm64_xmm_imm8 EVEX_Vpextrq_rm64_xmm_imm8;
    Move(M::Signs(1)) => Pmovmskb_r32_xmm Pmovmskb_r64_xmm VEX_Vpmovmskb_r32_xmm VEX_Vpmovmskb_r64_xmm
        VEX_Vpmovmskb_r32_ymm VEX_Vpmovmskb_r64_ymm;
    Move(M::Signs(4)) => Movmskps_r32_xmm Movmskps_r64_xmm VEX_Vmovmskps_r32_xmm VEX_Vmovmskps_r64_xmm
        VEX_Vmovmskps_r32_ymm VEX_Vmovmskps_r64_ymm;
    Move(M::Signs(8)) => Movmskpd_r32_xmm Movmskpd_r64_xmm VEX_Vmovmskpd_r32_xmm VEX_Vmovmskpd_r64_xmm
        VEX_Vmovmskpd_r32_ymm VEX_Vmovmskpd_r64_ymm;
    Move(M::ZeroUpper) => VEX_Vzeroupper;

    // Shuffles
    Shuffle(S::DuplicateEven, 4) => Movsldup_xmm_xmmm128 VEX_Vmovsldup_xmm_xmmm128 VEX_Vmovsldup_ymm_ymmm256
        EVEX_Vmovsldup_xmm_k1z_xmmm128 EVEX_Vmovsldup_ymm_k1z_ymmm256 EVEX_Vmovsldup_zmm_k1z_zmmm512;
    Shuffle(S::DuplicateEven, 8) => Movddup_xmm_xmmm64 VEX_Vmovddup_xmm_xmmm64 VEX_Vmovddup_ymm_ymmm256
        EVEX_Vmovddup_xmm_k1z_xmmm64 EVEX_Vmovddup_ymm_k1z_ymmm256 EVEX_Vmovddup_zmm_k1z_zmmm512;
    Shuffle(S::DuplicateOdd, 4) => Movshdup_xmm_xmmm128 VEX_Vmovshdup_xmm_xmmm128 VEX_Vmovshdup_ymm_ymmm256
        EVEX_Vmovshdup_xmm_k1z_xmmm128 EVEX_Vmovshdup_ymm_k1z_ymmm256 EVEX_Vmovshdup_zmm_k1z_zmmm512;
    Shuffle(S::Broadcast, 1) => VEX_Vpbroadcastb_xmm_xmmm8 VEX_Vpbroadcastb_ymm_xmmm8 EVEX_Vpbroadcastb_xmm_k1z_xmmm8
        EVEX_Vpbroadcastb_ymm_k1z_xmmm8 EVEX_Vpbroadcastb_zmm_k1z_xmmm8 EVEX_Vpbroadcastb_xmm_k1z_r32
        EVEX_Vpbroadcastb_ymm_k1z_r32 EVEX_Vpbroadcastb_zmm_k1z_r32;
    Shuffle(S::Broadcast, 2) => VEX_Vpbroadcastw_xmm_xmmm16 VEX_Vpbroadcastw_ymm_xmmm16
        EVEX_Vpbroadcastw_xmm_k1z_xmmm16 EVEX_Vpbroadcastw_ymm_k1z_xmmm16 EVEX_Vpbroadcastw_zmm_k1z_xmmm16
        EVEX_Vpbroadcastw_xmm_k1z_r32 EVEX_Vpbroadcastw_ymm_k1z_r32 EVEX_Vpbroadcastw_zmm_k1z_r32;
    Shuffle(S::Broadcast, 4) => VEX_Vpbroadcastd_xmm_xmmm32 VEX_Vpbroadcastd_ymm_xmmm32
        EVEX_Vpbroadcastd_xmm_k1z_xmmm32 EVEX_Vpbroadcastd_ymm_k1z_xmmm32 EVEX_Vpbroadcastd_zmm_k1z_xmmm32
        EVEX_Vpbroadcastd_xmm_k1z_r32 EVEX_Vpbroadcastd_ymm_k1z_r32 EVEX_Vpbroadcastd_zmm_k1z_r32
        VEX_Vbroadcastss_xmm_m32 VEX_Vbroadcastss_ymm_m32 EVEX_Vbroadcastss_xmm_k1z_xmmm32
        EVEX_Vbroadcastss_ymm_k1z_xmmm32 EVEX_Vbroadcastss_zmm_k1z_xmmm32 VEX_Vbroadcastss_xmm_xmm
        VEX_Vbroadcastss_ymm_xmm;
    Shuffle(S::Broadcast, 8) => VEX_Vpbroadcastq_xmm_xmmm64 VEX_Vpbroadcastq_ymm_xmmm64
        EVEX_Vpbroadcastq_xmm_k1z_xmmm64 EVEX_Vpbroadcastq_ymm_k1z_xmmm64 EVEX_Vpbroadcastq_zmm_k1z_xmmm64
        EVEX_Vpbroadcastq_xmm_k1z_r64 EVEX_Vpbroadcastq_ymm_k1z_r64 EVEX_Vpbroadcastq_zmm_k1z_r64
        VEX_Vbroadcastsd_ymm_m64 EVEX_Vbroadcastsd_ymm_k1z_xmmm64 EVEX_Vbroadcastsd_zmm_k1z_xmmm64
        VEX_Vbroadcastsd_ymm_xmm EVEX_Vbroadcastf32x2_ymm_k1z_xmmm64 EVEX_Vbroadcastf32x2_zmm_k1z_xmmm64
        EVEX_Vbroadcasti32x2_xmm_k1z_xmmm64 EVEX_Vbroadcasti32x2_ymm_k1z_xmmm64 EVEX_Vbroadcasti32x2_zmm_k1z_xmmm64;
    Shuffle(S::BroadcastBlocks, 8) => VEX_Vbroadcastf128_ymm_m128 EVEX_Vbroadcastf32x4_ymm_k1z_m128
        EVEX_Vbroadcastf32x4_zmm_k1z_m128 EVEX_Vbroadcastf64x2_ymm_k1z_m128 EVEX_Vbroadcastf64x2_zmm_k1z_m128
        EVEX_Vbroadcastf32x8_zmm_k1z_m256 EVEX_Vbroadcastf64x4_zmm_k1z_m256 VEX_Vbroadcasti128_ymm_m128
        EVEX_Vbroadcasti32x4_ymm_k1z_m128 EVEX_Vbroadcasti32x4_zmm_k1z_m128 EVEX_Vbroadcasti64x2_ymm_k1z_m128
        EVEX_Vbroadcasti64x2_zmm_k1z_m128 EVEX_Vbroadcasti32x8_zmm_k1z_m256 EVEX_Vbroadcasti64x4_zmm_k1z_m256;
    Shuffle(S::InsertBlocks, 8) => VEX_Vinsertf128_ymm_ymm_xmmm128_imm8 EVEX_Vinsertf32x4_ymm_k1z_ymm_xmmm128_imm8
        EVEX_Vinsertf32x4_zmm_k1z_zmm_xmmm128_imm8 EVEX_Vinsertf64x2_ymm_k1z_ymm_xmmm128_imm8
        EVEX_Vinsertf64x2_zmm_k1z_zmm_xmmm128_imm8 EVEX_Vinsertf32x8_zmm_k1z_zmm_ymmm256_imm8
        EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8 VEX_Vinserti128_ymm_ymm_xmmm128_imm8
        EVEX_Vinserti32x4_ymm_k1z_ymm_xmmm128_imm8 EVEX_Vinserti32x4_zmm_k1z_zmm_xmmm128_imm8
        EVEX_Vinserti64x2_ymm_k1z_ymm_xmmm128_imm8 EVEX_Vinserti64x2_zmm_k1z_zmm_xmmm128_imm8
        EVEX_Vinserti32x8_zmm_k1z_zmm_ymmm256_imm8 EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8;
    Shuffle(S::ExtractBlocks, 8) => VEX_Vextractf128_xmmm128_ymm_imm8 EVEX_Vextractf32x4_xmmm128_k1z_ymm_imm8
        EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8 EVEX_Vextractf64x2_xmmm128_k1z_ymm_imm8
        EVEX_Vextractf64x2_xmmm128_k1z_zmm_imm8 EVEX_Vextractf32x8_ymmm256_k1z_zmm_imm8
        EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8 VEX_Vextracti128_xmmm128_ymm_imm8
        EVEX_Vextracti32x4_xmmm128_k1z_ymm_imm8 EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8
        EVEX_Vextracti64x2_xmmm128_k1z_ymm_imm8 EVEX_Vextracti64x2_xmmm128_k1z_zmm_imm8
        EVEX_Vextracti32x8_ymmm256_k1z_zmm_imm8 EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8;
    Shuffle(S::PickBlocks, 8) => VEX_Vperm2f128_ymm_ymm_ymmm256_imm8 VEX_Vperm2i128_ymm_ymm_ymmm256_imm8;
    Shuffle(S::Interleave { high: false }, 1) => Punpcklbw_xmm_xmmm128 VEX_Vpunpcklbw_xmm_xmm_xmmm128
        VEX_Vpunpcklbw_ymm_ymm_ymmm256 EVEX_Vpunpcklbw_xmm_k1z_xmm_xmmm128 EVEX_Vpunpcklbw_ymm_k1z_ymm_ymmm256
        EVEX_Vpunpcklbw_zmm_k1z_zmm_zmmm512;
    Shuffle(S::Interleave { high: false }, 2) => Punpcklwd_xmm_xmmm128 VEX_Vpunpcklwd_xmm_xmm_xmmm128
        VEX_Vpunpcklwd_ymm_ymm_ymmm256 EVEX_Vpunpcklwd_xmm_k1z_xmm_xmmm128 EVEX_Vpunpcklwd_ymm_k1z_ymm_ymmm256
        EVEX_Vpunpcklwd_zmm_k1z_zmm_zmmm512;
    Shuffle(S::Interleave { high: false }, 4) => Punpckldq_xmm_xmmm128 VEX_Vpunpckldq_xmm_xmm_xmmm128
        VEX_Vpunpckldq_ymm_ymm_ymmm256 EVEX_Vpunpckldq_xmm_k1z_xmm_xmmm128b32 EVEX_Vpunpckldq_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpunpckldq_zmm_k1z_zmm_zmmm512b32 Unpcklps_xmm_xmmm128 VEX_Vunpcklps_xmm_xmm_xmmm128
        VEX_Vunpcklps_ymm_ymm_ymmm256 EVEX_Vunpcklps_xmm_k1z_xmm_xmmm128b32 EVEX_Vunpcklps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32;
    Shuffle(S::Interleave { high: false }, 8) => Punpcklqdq_xmm_xmmm128 VEX_Vpunpcklqdq_xmm_xmm_xmmm128
        VEX_Vpunpcklqdq_ymm_ymm_ymmm256 EVEX_Vpunpcklqdq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpunpcklqdq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpunpcklqdq_zmm_k1z_zmm_zmmm512b64 Unpcklpd_xmm_xmmm128 VEX_Vunpcklpd_xmm_xmm_xmmm128
        VEX_Vunpcklpd_ymm_ymm_ymmm256 EVEX_Vunpcklpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vunpcklpd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vunpcklpd_zmm_k1z_zmm_zmmm512b64;
    Shuffle(S::Interleave { high: true }, 1) => Punpckhbw_xmm_xmmm128 VEX_Vpunpckhbw_xmm_xmm_xmmm128
        VEX_Vpunpckhbw_ymm_ymm_ymmm256 EVEX_Vpunpckhbw_xmm_k1z_xmm_xmmm128 EVEX_Vpunpckhbw_ymm_k1z_ymm_ymmm256
        EVEX_Vpunpckhbw_zmm_k1z_zmm_zmmm512;
    Shuffle(S::Interleave { high: true }, 2) => Punpckhwd_xmm_xmmm128 VEX_Vpunpckhwd_xmm_xmm_xmmm128
        VEX_Vpunpckhwd_ymm_ymm_ymmm256 EVEX_Vpunpckhwd_xmm_k1z_xmm_xmmm128 EVEX_Vpunpckhwd_ymm_k1z_ymm_ymmm256
        EVEX_Vpunpckhwd_zmm_k1z_zmm_zmmm512;
    Shuffle(S::Interleave { high: true }, 4) => Punpckhdq_xmm_xmmm128 VEX_Vpunpckhdq_xmm_xmm_xmmm128
        VEX_Vpunpckhdq_ymm_ymm_ymmm256 EVEX_Vpunpckhdq_xmm_k1z_xmm_xmmm128b32 EVEX_Vpunpckhdq_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpunpckhdq_zmm_k1z_zmm_zmmm512b32 Unpckhps_xmm_xmmm128 VEX_Vunpckhps_xmm_xmm_xmmm128
        VEX_Vunpckhps_ymm_ymm_ymmm256 EVEX_Vunpckhps_xmm_k1z_xmm_xmmm128b32 EVEX_Vunpckhps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32;
    Shuffle(S::Interleave { high: true }, 8) => Punpckhqdq_xmm_xmmm128 VEX_Vpunpckhqdq_xmm_xmm_xmmm128
        VEX_Vpunpckhqdq_ymm_ymm_ymmm256 EVEX_Vpunpckhqdq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpunpckhqdq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpunpckhqdq_zmm_k1z_zmm_zmmm512b64 Unpckhpd_xmm_xmmm128 VEX_Vunpckhpd_xmm_xmm_xmmm128
        VEX_Vunpckhpd_ymm_ymm_ymmm256 EVEX_Vunpckhpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vunpckhpd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vunpckhpd_zmm_k1z_zmm_zmmm512b64;
    Shuffle(S::PickOfTwo, 8) => Shufpd_xmm_xmmm128_imm8 VEX_Vshufpd_xmm_xmm_xmmm128_imm8
        VEX_Vshufpd_ymm_ymm_ymmm256_imm8 EVEX_Vshufpd_xmm_k1z_xmm_xmmm128b64_imm8
        EVEX_Vshufpd_ymm_k1z_ymm_ymmm256b64_imm8 EVEX_Vshufpd_zmm_k1z_zmm_zmmm512b64_imm8;
    Shuffle(S::PickOfFour, 4) => Shufps_xmm_xmmm128_imm8 VEX_Vshufps_xmm_xmm_xmmm128_imm8
        VEX_Vshufps_ymm_ymm_ymmm256_imm8 EVEX_Vshufps_xmm_k1z_xmm_xmmm128b32_imm8
        EVEX_Vshufps_ymm_k1z_ymm_ymmm256b32_imm8 EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8;
    Shuffle(S::PermuteTwos, 8) => VEX_Vpermilpd_xmm_xmmm128_imm8 VEX_Vpermilpd_ymm_ymmm256_imm8
        EVEX_Vpermilpd_xmm_k1z_xmmm128b64_imm8 EVEX_Vpermilpd_ymm_k1z_ymmm256b64_imm8
        EVEX_Vpermilpd_zmm_k1z_zmmm512b64_imm8;
    Shuffle(S::PermuteFours, 4) => Pshufd_xmm_xmmm128_imm8 VEX_Vpshufd_xmm_xmmm128_imm8 VEX_Vpshufd_ymm_ymmm256_imm8
        EVEX_Vpshufd_xmm_k1z_xmmm128b32_imm8 EVEX_Vpshufd_ymm_k1z_ymmm256b32_imm8 EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8
        VEX_Vpermilps_xmm_xmmm128_imm8 VEX_Vpermilps_ymm_ymmm256_imm8 EVEX_Vpermilps_xmm_k1z_xmmm128b32_imm8
        EVEX_Vpermilps_ymm_k1z_ymmm256b32_imm8 EVEX_Vpermilps_zmm_k1z_zmmm512b32_imm8;
    Shuffle(S::PermuteFours, 8) => VEX_Vpermpd_ymm_ymmm256_imm8 EVEX_Vpermpd_ymm_k1z_ymmm256b64_imm8
        EVEX_Vpermpd_zmm_k1z_zmmm512b64_imm8 VEX_Vpermq_ymm_ymmm256_imm8 EVEX_Vpermq_ymm_k1z_ymmm256b64_imm8
        EVEX_Vpermq_zmm_k1z_zmmm512b64_imm8;
    Shuffle(S::PermuteHalf { high: false }, 2) => Pshuflw_xmm_xmmm128_imm8 VEX_Vpshuflw_xmm_xmmm128_imm8
        VEX_Vpshuflw_ymm_ymmm256_imm8 EVEX_Vpshuflw_xmm_k1z_xmmm128_imm8 EVEX_Vpshuflw_ymm_k1z_ymmm256_imm8
        EVEX_Vpshuflw_zmm_k1z_zmmm512_imm8;
    Shuffle(S::PermuteHalf { high: true }, 2) => Pshufhw_xmm_xmmm128_imm8 VEX_Vpshufhw_xmm_xmmm128_imm8
        VEX_Vpshufhw_ymm_ymmm256_imm8 EVEX_Vpshufhw_xmm_k1z_xmmm128_imm8 EVEX_Vpshufhw_ymm_k1z_ymmm256_imm8
        EVEX_Vpshufhw_zmm_k1z_zmmm512_imm8;
    Shuffle(S::Blend, 2) => Pblendw_xmm_xmmm128_imm8 VEX_Vpblendw_xmm_xmm_xmmm128_imm8
        VEX_Vpblendw_ymm_ymm_ymmm256_imm8;
    Shuffle(S::Blend, 4) => Blendps_xmm_xmmm128_imm8 VEX_Vblendps_xmm_xmm_xmmm128_imm8
        VEX_Vblendps_ymm_ymm_ymmm256_imm8 VEX_Vpblendd_xmm_xmm_xmmm128_imm8 VEX_Vpblendd_ymm_ymm_ymmm256_imm8;
    Shuffle(S::Blend, 8) => Blendpd_xmm_xmmm128_imm8 VEX_Vblendpd_xmm_xmm_xmmm128_imm8
        VEX_Vblendpd_ymm_ymm_ymmm256_imm8;
    Shuffle(S::LookUp, 4) => VEX_Vpermps_ymm_ymm_ymmm256 EVEX_Vpermps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpermps_zmm_k1z_zmm_zmmm512b32 VEX_Vpermd_ymm_ymm_ymmm256 EVEX_Vpermd_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32;
    Shuffle(S::LookUp, 8) => EVEX_Vpermpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vpermpd_zmm_k1z_zmm_zmmm512b64
        EVEX_Vpermq_ymm_k1z_ymm_ymmm256b64 EVEX_Vpermq_zmm_k1z_zmm_zmmm512b64;
    Shuffle(S::LookUpInBlock, 1) => Pshufb_xmm_xmmm128 VEX_Vpshufb_xmm_xmm_xmmm128 VEX_Vpshufb_ymm_ymm_ymmm256
        EVEX_Vpshufb_xmm_k1z_xmm_xmmm128 EVEX_Vpshufb_ymm_k1z_ymm_ymmm256 EVEX_Vpshufb_zmm_k1z_zmm_zmmm512;
    Shuffle(S::LookUpInBlock, 4) => VEX_Vpermilps_xmm_xmm_xmmm128 VEX_Vpermilps_ymm_ymm_ymmm256
        EVEX_Vpermilps_xmm_k1z_xmm_xmmm128b32 EVEX_Vpermilps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpermilps_zmm_k1z_zmm_zmmm512b32;
    Shuffle(S::LookUpInBoth { indices: 0 }, 1) => EVEX_Vpermi2b_xmm_k1z_xmm_xmmm128 EVEX_Vpermi2b_ymm_k1z_ymm_ymmm256
        EVEX_Vpermi2b_zmm_k1z_zmm_zmmm512;
    Shuffle(S::LookUpInBoth { indices: 0 }, 2) => EVEX_Vpermi2w_xmm_k1z_xmm_xmmm128 EVEX_Vpermi2w_ymm_k1z_ymm_ymmm256
        EVEX_Vpermi2w_zmm_k1z_zmm_zmmm512;
    Shuffle(S::LookUpInBoth { indices: 0 }, 4) => EVEX_Vpermi2d_xmm_k1z_xmm_xmmm128b32
        EVEX_Vpermi2d_ymm_k1z_ymm_ymmm256b32 EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32 EVEX_Vpermi2ps_xmm_k1z_xmm_xmmm128b32
        EVEX_Vpermi2ps_ymm_k1z_ymm_ymmm256b32 EVEX_Vpermi2ps_zmm_k1z_zmm_zmmm512b32;
    Shuffle(S::LookUpInBoth { indices: 0 }, 8) => EVEX_Vpermi2q_xmm_k1z_xmm_xmmm128b64
        EVEX_Vpermi2q_ymm_k1z_ymm_ymmm256b64 EVEX_Vpermi2q_zmm_k1z_zmm_zmmm512b64 EVEX_Vpermi2pd_xmm_k1z_xmm_xmmm128b64
        EVEX_Vpermi2pd_ymm_k1z_ymm_ymmm256b64 EVEX_Vpermi2pd_zmm_k1z_zmm_zmmm512b64;
    Shuffle(S::LookUpInBoth { indices: 1 }, 1) => EVEX_Vpermt2b_xmm_k1z_xmm_xmmm128 EVEX_Vpermt2b_ymm_k1z_ymm_ymmm256
        EVEX_Vpermt2b_zmm_k1z_zmm_zmmm512;
    Shuffle(S::LookUpInBoth { indices: 1 }, 2) => EVEX_Vpermt2w_xmm_k1z_xmm_xmmm128 EVEX_Vpermt2w_ymm_k1z_ymm_ymmm256
        EVEX_Vpermt2w_zmm_k1z_zmm_zmmm512;
    Shuffle(S::LookUpInBoth { indices: 1 }, 4) => EVEX_Vpermt2d_xmm_k1z_xmm_xmmm128b32
        EVEX_Vpermt2d_ymm_k1z_ymm_ymmm256b32 EVEX_Vpermt2d_zmm_k1z_zmm_zmmm512b32 EVEX_Vpermt2ps_xmm_k1z_xmm_xmmm128b32
        EVEX_Vpermt2ps_ymm_k1z_ymm_ymmm256b32 EVEX_Vpermt2ps_zmm_k1z_zmm_zmmm512b32;
    Shuffle(S::LookUpInBoth { indices: 1 }, 8) => EVEX_Vpermt2q_xmm_k1z_xmm_xmmm128b64
        EVEX_Vpermt2q_ymm_k1z_ymm_ymmm256b64 EVEX_Vpermt2q_zmm_k1z_zmm_zmmm512b64 EVEX_Vpermt2pd_xmm_k1z_xmm_xmmm128b64
        EVEX_Vpermt2pd_ymm_k1z_ymm_ymmm256b64 EVEX_Vpermt2pd_zmm_k1z_zmm_zmmm512b64;
    Shuffle(S::Align, 4) => EVEX_Valignd_xmm_k1z_xmm_xmmm128b32_imm8 EVEX_Valignd_ymm_k1z_ymm_ymmm256b32_imm8
        EVEX_Valignd_zmm_k1z_zmm_zmmm512b32_imm8;
    Shuffle(S::Align, 8) => EVEX_Valignq_xmm_k1z_xmm_xmmm128b64_imm8 EVEX_Valignq_ymm_k1z_ymm_ymmm256b64_imm8
        EVEX_Valignq_zmm_k1z_zmm_zmmm512b64_imm8;
    Shuffle(S::InsertAndClear, 4) => Insertps_xmm_xmmm32_imm8 VEX_Vinsertps_xmm_xmm_xmmm32_imm8
        EVEX_Vinsertps_xmm_xmm_xmmm32_imm8;
    Shuffle(S::AlignBlocks, 1) => Palignr_xmm_xmmm128_imm8 VEX_Vpalignr_xmm_xmm_xmmm128_imm8
        VEX_Vpalignr_ymm_ymm_ymmm256_imm8 EVEX_Vpalignr_xmm_k1z_xmm_xmmm128_imm8 EVEX_Vpalignr_ymm_k1z_ymm_ymmm256_imm8
        EVEX_Vpalignr_zmm_k1z_zmm_zmmm512_imm8;
    Shuffle(S::ShiftBlocksRight, 1) => Psrldq_xmm_imm8 VEX_Vpsrldq_xmm_xmm_imm8 VEX_Vpsrldq_ymm_ymm_imm8
        EVEX_Vpsrldq_xmm_xmmm128_imm8 EVEX_Vpsrldq_ymm_ymmm256_imm8 EVEX_Vpsrldq_zmm_zmmm512_imm8;
    Shuffle(S::ShiftBlocksLeft, 1) => Pslldq_xmm_imm8 VEX_Vpslldq_xmm_xmm_imm8 VEX_Vpslldq_ymm_ymm_imm8
        EVEX_Vpslldq_xmm_xmmm128_imm8 EVEX_Vpslldq_ymm_ymmm256_imm8 EVEX_Vpslldq_zmm_zmmm512_imm8;

    // Integer lanes
    Packed(P::Bitwise(Op::And), 8) => Andps_xmm_xmmm128 VEX_Vandps_xmm_xmm_xmmm128 VEX_Vandps_ymm_ymm_ymmm256
        EVEX_Vandps_xmm_k1z_xmm_xmmm128b32 EVEX_Vandps_ymm_k1z_ymm_ymmm256b32 EVEX_Vandps_zmm_k1z_zmm_zmmm512b32
        Andpd_xmm_xmmm128 VEX_Vandpd_xmm_xmm_xmmm128 VEX_Vandpd_ymm_ymm_ymmm256 EVEX_Vandpd_xmm_k1z_xmm_xmmm128b64
        EVEX_Vandpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vandpd_zmm_k1z_zmm_zmmm512b64 Pand_xmm_xmmm128
        VEX_Vpand_xmm_xmm_xmmm128 VEX_Vpand_ymm_ymm_ymmm256 EVEX_Vpandd_xmm_k1z_xmm_xmmm128b32
        EVEX_Vpandd_ymm_k1z_ymm_ymmm256b32 EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32 EVEX_Vpandq_xmm_k1z_xmm_xmmm128b64
        EVEX_Vpandq_ymm_k1z_ymm_ymmm256b64 EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Bitwise(Op::Or), 8) => Orps_xmm_xmmm128 VEX_Vorps_xmm_xmm_xmmm128 VEX_Vorps_ymm_ymm_ymmm256
        EVEX_Vorps_xmm_k1z_xmm_xmmm128b32 EVEX_Vorps_ymm_k1z_ymm_ymmm256b32 EVEX_Vorps_zmm_k1z_zmm_zmmm512b32
        Orpd_xmm_xmmm128 VEX_Vorpd_xmm_xmm_xmmm128 VEX_Vorpd_ymm_ymm_ymmm256 EVEX_Vorpd_xmm_k1z_xmm_xmmm128b64
        EVEX_Vorpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vorpd_zmm_k1z_zmm_zmmm512b64 Por_xmm_xmmm128 VEX_Vpor_xmm_xmm_xmmm128
        VEX_Vpor_ymm_ymm_ymmm256 EVEX_Vpord_xmm_k1z_xmm_xmmm128b32 EVEX_Vpord_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpord_zmm_k1z_zmm_zmmm512b32 EVEX_Vporq_xmm_k1z_xmm_xmmm128b64 EVEX_Vporq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vporq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Bitwise(Op::Xor), 8) => Xorps_xmm_xmmm128 VEX_Vxorps_xmm_xmm_xmmm128 VEX_Vxorps_ymm_ymm_ymmm256
        EVEX_Vxorps_xmm_k1z_xmm_xmmm128b32 EVEX_Vxorps_ymm_k1z_ymm_ymmm256b32 EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32
        Xorpd_xmm_xmmm128 VEX_Vxorpd_xmm_xmm_xmmm128 VEX_Vxorpd_ymm_ymm_ymmm256 EVEX_Vxorpd_xmm_k1z_xmm_xmmm128b64
        EVEX_Vxorpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64 Pxor_xmm_xmmm128
        VEX_Vpxor_xmm_xmm_xmmm128 VEX_Vpxor_ymm_ymm_ymmm256 EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32
        EVEX_Vpxord_ymm_k1z_ymm_ymmm256b32 EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32 EVEX_Vpxorq_xmm_k1z_xmm_xmmm128b64
        EVEX_Vpxorq_ymm_k1z_ymm_ymmm256b64 EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::AndNot, 8) => Andnps_xmm_xmmm128 VEX_Vandnps_xmm_xmm_xmmm128 VEX_Vandnps_ymm_ymm_ymmm256
        EVEX_Vandnps_xmm_k1z_xmm_xmmm128b32 EVEX_Vandnps_ymm_k1z_ymm_ymmm256b32 EVEX_Vandnps_zmm_k1z_zmm_zmmm512b32
        Andnpd_xmm_xmmm128 VEX_Vandnpd_xmm_xmm_xmmm128 VEX_Vandnpd_ymm_ymm_ymmm256 EVEX_Vandnpd_xmm_k1z_xmm_xmmm128b64
        EVEX_Vandnpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vandnpd_zmm_k1z_zmm_zmmm512b64 Pandn_xmm_xmmm128
        VEX_Vpandn_xmm_xmm_xmmm128 VEX_Vpandn_ymm_ymm_ymmm256 EVEX_Vpandnd_xmm_k1z_xmm_xmmm128b32
        EVEX_Vpandnd_ymm_k1z_ymm_ymmm256b32 EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32 EVEX_Vpandnq_xmm_k1z_xmm_xmmm128b64
        EVEX_Vpandnq_ymm_k1z_ymm_ymmm256b64 EVEX_Vpandnq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::BlendBySign, 1) => Pblendvb_xmm_xmmm128 VEX_Vpblendvb_xmm_xmm_xmmm128_xmm
        VEX_Vpblendvb_ymm_ymm_ymmm256_ymm;
    Packed(P::BlendBySign, 4) => Blendvps_xmm_xmmm128 VEX_Vblendvps_xmm_xmm_xmmm128_xmm
        VEX_Vblendvps_ymm_ymm_ymmm256_ymm;
    Packed(P::BlendBySign, 8) => Blendvpd_xmm_xmmm128 VEX_Vblendvpd_xmm_xmm_xmmm128_xmm
        VEX_Vblendvpd_ymm_ymm_ymmm256_ymm;
    Packed(P::Lanewise(Op::Add), 1) => Paddb_xmm_xmmm128 VEX_Vpaddb_xmm_xmm_xmmm128 VEX_Vpaddb_ymm_ymm_ymmm256
        EVEX_Vpaddb_xmm_k1z_xmm_xmmm128 EVEX_Vpaddb_ymm_k1z_ymm_ymmm256 EVEX_Vpaddb_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Add), 2) => Paddw_xmm_xmmm128 VEX_Vpaddw_xmm_xmm_xmmm128 VEX_Vpaddw_ymm_ymm_ymmm256
        EVEX_Vpaddw_xmm_k1z_xmm_xmmm128 EVEX_Vpaddw_ymm_k1z_ymm_ymmm256 EVEX_Vpaddw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Add), 4) => Paddd_xmm_xmmm128 VEX_Vpaddd_xmm_xmm_xmmm128 VEX_Vpaddd_ymm_ymm_ymmm256
        EVEX_Vpaddd_xmm_k1z_xmm_xmmm128b32 EVEX_Vpaddd_ymm_k1z_ymm_ymmm256b32 EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32;
    Packed(P::Lanewise(Op::Add), 8) => Paddq_xmm_xmmm128 VEX_Vpaddq_xmm_xmm_xmmm128 VEX_Vpaddq_ymm_ymm_ymmm256
        EVEX_Vpaddq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpaddq_ymm_k1z_ymm_ymmm256b64 EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Lanewise(Op::Sub), 1) => Psubb_xmm_xmmm128 VEX_Vpsubb_xmm_xmm_xmmm128 VEX_Vpsubb_ymm_ymm_ymmm256
        EVEX_Vpsubb_xmm_k1z_xmm_xmmm128 EVEX_Vpsubb_ymm_k1z_ymm_ymmm256 EVEX_Vpsubb_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Sub), 2) => Psubw_xmm_xmmm128 VEX_Vpsubw_xmm_xmm_xmmm128 VEX_Vpsubw_ymm_ymm_ymmm256
        EVEX_Vpsubw_xmm_k1z_xmm_xmmm128 EVEX_Vpsubw_ymm_k1z_ymm_ymmm256 EVEX_Vpsubw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Sub), 4) => Psubd_xmm_xmmm128 VEX_Vpsubd_xmm_xmm_xmmm128 VEX_Vpsubd_ymm_ymm_ymmm256
        EVEX_Vpsubd_xmm_k1z_xmm_xmmm128b32 EVEX_Vpsubd_ymm_k1z_ymm_ymmm256b32 EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32;
    Packed(P::Lanewise(Op::Sub), 8) => Psubq_xmm_xmmm128 VEX_Vpsubq_xmm_xmm_xmmm128 VEX_Vpsubq_ymm_ymm_ymmm256
        EVEX_Vpsubq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpsubq_ymm_k1z_ymm_ymmm256b64 EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Lanewise(Op::Mul), 2) => Pmullw_xmm_xmmm128 VEX_Vpmullw_xmm_xmm_xmmm128 VEX_Vpmullw_ymm_ymm_ymmm256
        EVEX_Vpmullw_xmm_k1z_xmm_xmmm128 EVEX_Vpmullw_ymm_k1z_ymm_ymmm256 EVEX_Vpmullw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Mul), 4) => Pmulld_xmm_xmmm128 VEX_Vpmulld_xmm_xmm_xmmm128 VEX_Vpmulld_ymm_ymm_ymmm256
        EVEX_Vpmulld_xmm_k1z_xmm_xmmm128b32 EVEX_Vpmulld_ymm_k1z_ymm_ymmm256b32 EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32;
    Packed(P::Lanewise(Op::Mul), 8) => EVEX_Vpmullq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpmullq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Lanewise(Op::MulHigh), 2) => Pmulhw_xmm_xmmm128 VEX_Vpmulhw_xmm_xmm_xmmm128 VEX_Vpmulhw_ymm_ymm_ymmm256
        EVEX_Vpmulhw_xmm_k1z_xmm_xmmm128 EVEX_Vpmulhw_ymm_k1z_ymm_ymmm256 EVEX_Vpmulhw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::MulHighUnsigned), 2) => Pmulhuw_xmm_xmmm128 VEX_Vpmulhuw_xmm_xmm_xmmm128
        VEX_Vpmulhuw_ymm_ymm_ymmm256 EVEX_Vpmulhuw_xmm_k1z_xmm_xmmm128 EVEX_Vpmulhuw_ymm_k1z_ymm_ymmm256
        EVEX_Vpmulhuw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Min), 1) => Pminsb_xmm_xmmm128 VEX_Vpminsb_xmm_xmm_xmmm128 VEX_Vpminsb_ymm_ymm_ymmm256
        EVEX_Vpminsb_xmm_k1z_xmm_xmmm128 EVEX_Vpminsb_ymm_k1z_ymm_ymmm256 EVEX_Vpminsb_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Min), 2) => Pminsw_xmm_xmmm128 VEX_Vpminsw_xmm_xmm_xmmm128 VEX_Vpminsw_ymm_ymm_ymmm256
        EVEX_Vpminsw_xmm_k1z_xmm_xmmm128 EVEX_Vpminsw_ymm_k1z_ymm_ymmm256 EVEX_Vpminsw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Min), 4) => Pminsd_xmm_xmmm128 VEX_Vpminsd_xmm_xmm_xmmm128 VEX_Vpminsd_ymm_ymm_ymmm256
        EVEX_Vpminsd_xmm_k1z_xmm_xmmm128b32 EVEX_Vpminsd_ymm_k1z_ymm_ymmm256b32 EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32;
    Packed(P::Lanewise(Op::Min), 8) => EVEX_Vpminsq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpminsq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Lanewise(Op::Max), 1) => Pmaxsb_xmm_xmmm128 VEX_Vpmaxsb_xmm_xmm_xmmm128 VEX_Vpmaxsb_ymm_ymm_ymmm256
        EVEX_Vpmaxsb_xmm_k1z_xmm_xmmm128 EVEX_Vpmaxsb_ymm_k1z_ymm_ymmm256 EVEX_Vpmaxsb_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Max), 2) => Pmaxsw_xmm_xmmm128 VEX_Vpmaxsw_xmm_xmm_xmmm128 VEX_Vpmaxsw_ymm_ymm_ymmm256
        EVEX_Vpmaxsw_xmm_k1z_xmm_xmmm128 EVEX_Vpmaxsw_ymm_k1z_ymm_ymmm256 EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::Max), 4) => Pmaxsd_xmm_xmmm128 VEX_Vpmaxsd_xmm_xmm_xmmm128 VEX_Vpmaxsd_ymm_ymm_ymmm256
        EVEX_Vpmaxsd_xmm_k1z_xmm_xmmm128b32 EVEX_Vpmaxsd_ymm_k1z_ymm_ymmm256b32 EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32;
    Packed(P::Lanewise(Op::Max), 8) => EVEX_Vpmaxsq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpmaxsq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Lanewise(Op::MinUnsigned), 1) => Pminub_xmm_xmmm128 VEX_Vpminub_xmm_xmm_xmmm128
        VEX_Vpminub_ymm_ymm_ymmm256 EVEX_Vpminub_xmm_k1z_xmm_xmmm128 EVEX_Vpminub_ymm_k1z_ymm_ymmm256
        EVEX_Vpminub_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::MinUnsigned), 2) => Pminuw_xmm_xmmm128 VEX_Vpminuw_xmm_xmm_xmmm128
        VEX_Vpminuw_ymm_ymm_ymmm256 EVEX_Vpminuw_xmm_k1z_xmm_xmmm128 EVEX_Vpminuw_ymm_k1z_ymm_ymmm256
        EVEX_Vpminuw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::MinUnsigned), 4) => Pminud_xmm_xmmm128 VEX_Vpminud_xmm_xmm_xmmm128
        VEX_Vpminud_ymm_ymm_ymmm256 EVEX_Vpminud_xmm_k1z_xmm_xmmm128b32 EVEX_Vpminud_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32;
    Packed(P::Lanewise(Op::MinUnsigned), 8) => EVEX_Vpminuq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpminuq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Lanewise(Op::MaxUnsigned), 1) => Pmaxub_xmm_xmmm128 VEX_Vpmaxub_xmm_xmm_xmmm128
        VEX_Vpmaxub_ymm_ymm_ymmm256 EVEX_Vpmaxub_xmm_k1z_xmm_xmmm128 EVEX_Vpmaxub_ymm_k1z_ymm_ymmm256
        EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::MaxUnsigned), 2) => Pmaxuw_xmm_xmmm128 VEX_Vpmaxuw_xmm_xmm_xmmm128
        VEX_Vpmaxuw_ymm_ymm_ymmm256 EVEX_Vpmaxuw_xmm_k1z_xmm_xmmm128 EVEX_Vpmaxuw_ymm_k1z_ymm_ymmm256
        EVEX_Vpmaxuw_zmm_k1z_zmm_zmmm512;
    Packed(P::Lanewise(Op::MaxUnsigned), 4) => Pmaxud_xmm_xmmm128 VEX_Vpmaxud_xmm_xmm_xmmm128
        VEX_Vpmaxud_ymm_ymm_ymmm256 EVEX_Vpmaxud_xmm_k1z_xmm_xmmm128b32 EVEX_Vpmaxud_ymm_k1z_ymm_ymmm256b32
        EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32;
    Packed(P::Lanewise(Op::MaxUnsigned), 8) => EVEX_Vpmaxuq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpmaxuq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Compare(Op::Eq), 1) => Pcmpeqb_xmm_xmmm128 VEX_Vpcmpeqb_xmm_xmm_xmmm128 VEX_Vpcmpeqb_ymm_ymm_ymmm256;
    Packed(P::Compare(Op::Eq), 2) => Pcmpeqw_xmm_xmmm128 VEX_Vpcmpeqw_xmm_xmm_xmmm128 VEX_Vpcmpeqw_ymm_ymm_ymmm256;
    Packed(P::Compare(Op::Eq), 4) => Pcmpeqd_xmm_xmmm128 VEX_Vpcmpeqd_xmm_xmm_xmmm128 VEX_Vpcmpeqd_ymm_ymm_ymmm256;
    Packed(P::Compare(Op::Eq), 8) => Pcmpeqq_xmm_xmmm128 VEX_Vpcmpeqq_xmm_xmm_xmmm128 VEX_Vpcmpeqq_ymm_ymm_ymmm256;
    Packed(P::Compare(Op::Lt), 1) => Pcmpgtb_xmm_xmmm128 VEX_Vpcmpgtb_xmm_xmm_xmmm128 VEX_Vpcmpgtb_ymm_ymm_ymmm256;
    Packed(P::Compare(Op::Lt), 2) => Pcmpgtw_xmm_xmmm128 VEX_Vpcmpgtw_xmm_xmm_xmmm128 VEX_Vpcmpgtw_ymm_ymm_ymmm256;
    Packed(P::Compare(Op::Lt), 4) => Pcmpgtd_xmm_xmmm128 VEX_Vpcmpgtd_xmm_xmm_xmmm128 VEX_Vpcmpgtd_ymm_ymm_ymmm256;
    Packed(P::Compare(Op::Lt), 8) => Pcmpgtq_xmm_xmmm128 VEX_Vpcmpgtq_xmm_xmm_xmmm128 VEX_Vpcmpgtq_ymm_ymm_ymmm256;
    Packed(P::Abs, 1) => Pabsb_xmm_xmmm128 VEX_Vpabsb_xmm_xmmm128 VEX_Vpabsb_ymm_ymmm256 EVEX_Vpabsb_xmm_k1z_xmmm128
        EVEX_Vpabsb_ymm_k1z_ymmm256 EVEX_Vpabsb_zmm_k1z_zmmm512;
    Packed(P::Abs, 2) => Pabsw_xmm_xmmm128 VEX_Vpabsw_xmm_xmmm128 VEX_Vpabsw_ymm_ymmm256 EVEX_Vpabsw_xmm_k1z_xmmm128
        EVEX_Vpabsw_ymm_k1z_ymmm256 EVEX_Vpabsw_zmm_k1z_zmmm512;
    Packed(P::Abs, 4) => Pabsd_xmm_xmmm128 VEX_Vpabsd_xmm_xmmm128 VEX_Vpabsd_ymm_ymmm256 EVEX_Vpabsd_xmm_k1z_xmmm128b32
        EVEX_Vpabsd_ymm_k1z_ymmm256b32 EVEX_Vpabsd_zmm_k1z_zmmm512b32;
    Packed(P::Abs, 8) => EVEX_Vpabsq_xmm_k1z_xmmm128b64 EVEX_Vpabsq_ymm_k1z_ymmm256b64 EVEX_Vpabsq_zmm_k1z_zmmm512b64;
    Packed(P::WideMultiply(Op::MulHigh), 8) => Pmuldq_xmm_xmmm128 VEX_Vpmuldq_xmm_xmm_xmmm128
        VEX_Vpmuldq_ymm_ymm_ymmm256 EVEX_Vpmuldq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpmuldq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::WideMultiply(Op::MulHighUnsigned), 8) => Pmuludq_xmm_xmmm128 VEX_Vpmuludq_xmm_xmm_xmmm128
        VEX_Vpmuludq_ymm_ymm_ymmm256 EVEX_Vpmuludq_xmm_k1z_xmm_xmmm128b64 EVEX_Vpmuludq_ymm_k1z_ymm_ymmm256b64
        EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64;
    Packed(P::Shift(Op::Shl), 2) => Psllw_xmm_imm8 VEX_Vpsllw_xmm_xmm_imm8 VEX_Vpsllw_ymm_ymm_imm8
        EVEX_Vpsllw_xmm_k1z_xmmm128_imm8 EVEX_Vpsllw_ymm_k1z_ymmm256_imm8 EVEX_Vpsllw_zmm_k1z_zmmm512_imm8;
    Packed(P::Shift(Op::Shl), 4) => Pslld_xmm_imm8 VEX_Vpslld_xmm_xmm_imm8 VEX_Vpslld_ymm_ymm_imm8
        EVEX_Vpslld_xmm_k1z_xmmm128b32_imm8 EVEX_Vpslld_ymm_k1z_ymmm256b32_imm8 EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8;
    Packed(P::Shift(Op::Shl), 8) => Psllq_xmm_imm8 VEX_Vpsllq_xmm_xmm_imm8 VEX_Vpsllq_ymm_ymm_imm8
        EVEX_Vpsllq_xmm_k1z_xmmm128b64_imm8 EVEX_Vpsllq_ymm_k1z_ymmm256b64_imm8 EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8;
    Packed(P::Shift(Op::Shr), 2) => Psrlw_xmm_imm8 VEX_Vpsrlw_xmm_xmm_imm8 VEX_Vpsrlw_ymm_ymm_imm8
        EVEX_Vpsrlw_xmm_k1z_xmmm128_imm8 EVEX_Vpsrlw_ymm_k1z_ymmm256_imm8 EVEX_Vpsrlw_zmm_k1z_zmmm512_imm8;
    Packed(P::Shift(Op::Shr), 4) => Psrld_xmm_imm8 VEX_Vpsrld_xmm_xmm_imm8 VEX_Vpsrld_ymm_ymm_imm8
        EVEX_Vpsrld_xmm_k1z_xmmm128b32_imm8 EVEX_Vpsrld_ymm_k1z_ymmm256b32_imm8 EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8;
    Packed(P::Shift(Op::Shr), 8) => Psrlq_xmm_imm8 VEX_Vpsrlq_xmm_xmm_imm8 VEX_Vpsrlq_ymm_ymm_imm8
        EVEX_Vpsrlq_xmm_k1z_xmmm128b64_imm8 EVEX_Vpsrlq_ymm_k1z_ymmm256b64_imm8 EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8;
    Packed(P::Shift(Op::Sar), 2) => Psraw_xmm_imm8 VEX_Vpsraw_xmm_xmm_imm8 VEX_Vpsraw_ymm_ymm_imm8
        EVEX_Vpsraw_xmm_k1z_xmmm128_imm8 EVEX_Vpsraw_ymm_k1z_ymmm256_imm8 EVEX_Vpsraw_zmm_k1z_zmmm512_imm8;
    Packed(P::Shift(Op::Sar), 4) => Psrad_xmm_imm8 VEX_Vpsrad_xmm_xmm_imm8 VEX_Vpsrad_ymm_ymm_imm8
        EVEX_Vpsrad_xmm_k1z_xmmm128b32_imm8 EVEX_Vpsrad_ymm_k1z_ymmm256b32_imm8 EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8;
    Packed(P::Shift(Op::Sar), 8) => EVEX_Vpsraq_xmm_k1z_xmmm128b64_imm8 EVEX_Vpsraq_ymm_k1z_ymmm256b64_imm8
        EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8;
    Packed(P::Extend { op: Op::SignExtend, from: 1 }, 2) => Pmovsxbw_xmm_xmmm64 VEX_Vpmovsxbw_xmm_xmmm64
        VEX_Vpmovsxbw_ymm_xmmm128 EVEX_Vpmovsxbw_xmm_k1z_xmmm64 EVEX_Vpmovsxbw_ymm_k1z_xmmm128
        EVEX_Vpmovsxbw_zmm_k1z_ymmm256;
    Packed(P::Extend { op: Op::SignExtend, from: 1 }, 4) => Pmovsxbd_xmm_xmmm32 VEX_Vpmovsxbd_xmm_xmmm32
        VEX_Vpmovsxbd_ymm_xmmm64 EVEX_Vpmovsxbd_xmm_k1z_xmmm32 EVEX_Vpmovsxbd_ymm_k1z_xmmm64
        EVEX_Vpmovsxbd_zmm_k1z_xmmm128;
    Packed(P::Extend { op: Op::SignExtend, from: 1 }, 8) => Pmovsxbq_xmm_xmmm16 VEX_Vpmovsxbq_xmm_xmmm16
        VEX_Vpmovsxbq_ymm_xmmm32 EVEX_Vpmovsxbq_xmm_k1z_xmmm16 EVEX_Vpmovsxbq_ymm_k1z_xmmm32
        EVEX_Vpmovsxbq_zmm_k1z_xmmm64;
    Packed(P::Extend { op: Op::SignExtend, from: 2 }, 4) => Pmovsxwd_xmm_xmmm64 VEX_Vpmovsxwd_xmm_xmmm64
        VEX_Vpmovsxwd_ymm_xmmm128 EVEX_Vpmovsxwd_xmm_k1z_xmmm64 EVEX_Vpmovsxwd_ymm_k1z_xmmm128
        EVEX_Vpmovsxwd_zmm_k1z_ymmm256;
    Packed(P::Extend { op: Op::SignExtend, from: 2 }, 8) => Pmovsxwq_xmm_xmmm32 VEX_Vpmovsxwq_xmm_xmmm32
        VEX_Vpmovsxwq_ymm_xmmm64 EVEX_Vpmovsxwq_xmm_k1z_xmmm32 EVEX_Vpmovsxwq_ymm_k1z_xmmm64
        EVEX_Vpmovsxwq_zmm_k1z_xmmm128;
    Packed(P::Extend { op: Op::SignExtend, from: 4 }, 8) => Pmovsxdq_xmm_xmmm64 VEX_Vpmovsxdq_xmm_xmmm64
        VEX_Vpmovsxdq_ymm_xmmm128 EVEX_Vpmovsxdq_xmm_k1z_xmmm64 EVEX_Vpmovsxdq_ymm_k1z_xmmm128
        EVEX_Vpmovsxdq_zmm_k1z_ymmm256;
    Packed(P::Extend { op: Op::ZeroExtend, from: 1 }, 2) => Pmovzxbw_xmm_xmmm64 VEX_Vpmovzxbw_xmm_xmmm64
        VEX_Vpmovzxbw_ymm_xmmm128 EVEX_Vpmovzxbw_xmm_k1z_xmmm64 EVEX_Vpmovzxbw_ymm_k1z_xmmm128
        EVEX_Vpmovzxbw_zmm_k1z_ymmm256;
    Packed(P::Extend { op: Op::ZeroExtend, from: 1 }, 4) => Pmovzxbd_xmm_xmmm32 VEX_Vpmovzxbd_xmm_xmmm32
        VEX_Vpmovzxbd_ymm_xmmm64 EVEX_Vpmovzxbd_xmm_k1z_xmmm32 EVEX_Vpmovzxbd_ymm_k1z_xmmm64
        EVEX_Vpmovzxbd_zmm_k1z_xmmm128;
    Packed(P::Extend { op: Op::ZeroExtend, from: 1 }, 8) => Pmovzxbq_xmm_xmmm16 VEX_Vpmovzxbq_xmm_xmmm16
        VEX_Vpmovzxbq_ymm_xmmm32 EVEX_Vpmovzxbq_xmm_k1z_xmmm16 EVEX_Vpmovzxbq_ymm_k1z_xmmm32
        EVEX_Vpmovzxbq_zmm_k1z_xmmm64;
    Packed(P::Extend { op: Op::ZeroExtend, from: 2 }, 4) => Pmovzxwd_xmm_xmmm64 VEX_Vpmovzxwd_xmm_xmmm64
        VEX_Vpmovzxwd_ymm_xmmm128 EVEX_Vpmovzxwd_xmm_k1z_xmmm64 EVEX_Vpmovzxwd_ymm_k1z_xmmm128
        EVEX_Vpmovzxwd_zmm_k1z_ymmm256;
    Packed(P::Extend { op: Op::ZeroExtend, from: 2 }, 8) => Pmovzxwq_xmm_xmmm32 VEX_Vpmovzxwq_xmm_xmmm32
        VEX_Vpmovzxwq_ymm_xmmm64 EVEX_Vpmovzxwq_xmm_k1z_xmmm32 EVEX_Vpmovzxwq_ymm_k1z_xmmm64
        EVEX_Vpmovzxwq_zmm_k1z_xmmm128;
    Packed(P::Extend { op: Op::ZeroExtend, from: 4 }, 8) => Pmovzxdq_xmm_xmmm64 VEX_Vpmovzxdq_xmm_xmmm64
        VEX_Vpmovzxdq_ymm_xmmm128 EVEX_Vpmovzxdq_xmm_k1z_xmmm64 EVEX_Vpmovzxdq_ymm_k1z_xmmm128
        EVEX_Vpmovzxdq_zmm_k1z_ymmm256;

    // Floating point
    Float(F::Lanewise(Op::Add), SS) => Addss_xmm_xmmm32 VEX_Vaddss_xmm_xmm_xmmm32 EVEX_Vaddss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Lanewise(Op::Add), SD) => Addsd_xmm_xmmm64 VEX_Vaddsd_xmm_xmm_xmmm64 EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Lanewise(Op::Add), PS) => Addps_xmm_xmmm128 VEX_Vaddps_xmm_xmm_xmmm128 VEX_Vaddps_ymm_ymm_ymmm256
        EVEX_Vaddps_xmm_k1z_xmm_xmmm128b32 EVEX_Vaddps_ymm_k1z_ymm_ymmm256b32 EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Lanewise(Op::Add), PD) => Addpd_xmm_xmmm128 VEX_Vaddpd_xmm_xmm_xmmm128 VEX_Vaddpd_ymm_ymm_ymmm256
        EVEX_Vaddpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vaddpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Lanewise(Op::Sub), SS) => Subss_xmm_xmmm32 VEX_Vsubss_xmm_xmm_xmmm32 EVEX_Vsubss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Lanewise(Op::Sub), SD) => Subsd_xmm_xmmm64 VEX_Vsubsd_xmm_xmm_xmmm64 EVEX_Vsubsd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Lanewise(Op::Sub), PS) => Subps_xmm_xmmm128 VEX_Vsubps_xmm_xmm_xmmm128 VEX_Vsubps_ymm_ymm_ymmm256
        EVEX_Vsubps_xmm_k1z_xmm_xmmm128b32 EVEX_Vsubps_ymm_k1z_ymm_ymmm256b32 EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Lanewise(Op::Sub), PD) => Subpd_xmm_xmmm128 VEX_Vsubpd_xmm_xmm_xmmm128 VEX_Vsubpd_ymm_ymm_ymmm256
        EVEX_Vsubpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vsubpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Lanewise(Op::Mul), SS) => Mulss_xmm_xmmm32 VEX_Vmulss_xmm_xmm_xmmm32 EVEX_Vmulss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Lanewise(Op::Mul), SD) => Mulsd_xmm_xmmm64 VEX_Vmulsd_xmm_xmm_xmmm64 EVEX_Vmulsd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Lanewise(Op::Mul), PS) => Mulps_xmm_xmmm128 VEX_Vmulps_xmm_xmm_xmmm128 VEX_Vmulps_ymm_ymm_ymmm256
        EVEX_Vmulps_xmm_k1z_xmm_xmmm128b32 EVEX_Vmulps_ymm_k1z_ymm_ymmm256b32 EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Lanewise(Op::Mul), PD) => Mulpd_xmm_xmmm128 VEX_Vmulpd_xmm_xmm_xmmm128 VEX_Vmulpd_ymm_ymm_ymmm256
        EVEX_Vmulpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vmulpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Lanewise(Op::Div), SS) => Divss_xmm_xmmm32 VEX_Vdivss_xmm_xmm_xmmm32 EVEX_Vdivss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Lanewise(Op::Div), SD) => Divsd_xmm_xmmm64 VEX_Vdivsd_xmm_xmm_xmmm64 EVEX_Vdivsd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Lanewise(Op::Div), PS) => Divps_xmm_xmmm128 VEX_Vdivps_xmm_xmm_xmmm128 VEX_Vdivps_ymm_ymm_ymmm256
        EVEX_Vdivps_xmm_k1z_xmm_xmmm128b32 EVEX_Vdivps_ymm_k1z_ymm_ymmm256b32 EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Lanewise(Op::Div), PD) => Divpd_xmm_xmmm128 VEX_Vdivpd_xmm_xmm_xmmm128 VEX_Vdivpd_ymm_ymm_ymmm256
        EVEX_Vdivpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vdivpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Lanewise(Op::Min), SS) => Minss_xmm_xmmm32 VEX_Vminss_xmm_xmm_xmmm32 EVEX_Vminss_xmm_k1z_xmm_xmmm32_sae;
    Float(F::Lanewise(Op::Min), SD) => Minsd_xmm_xmmm64 VEX_Vminsd_xmm_xmm_xmmm64 EVEX_Vminsd_xmm_k1z_xmm_xmmm64_sae;
    Float(F::Lanewise(Op::Min), PS) => Minps_xmm_xmmm128 VEX_Vminps_xmm_xmm_xmmm128 VEX_Vminps_ymm_ymm_ymmm256
        EVEX_Vminps_xmm_k1z_xmm_xmmm128b32 EVEX_Vminps_ymm_k1z_ymm_ymmm256b32 EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae;
    Float(F::Lanewise(Op::Min), PD) => Minpd_xmm_xmmm128 VEX_Vminpd_xmm_xmm_xmmm128 VEX_Vminpd_ymm_ymm_ymmm256
        EVEX_Vminpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vminpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae;
    Float(F::Lanewise(Op::Max), SS) => Maxss_xmm_xmmm32 VEX_Vmaxss_xmm_xmm_xmmm32 EVEX_Vmaxss_xmm_k1z_xmm_xmmm32_sae;
    Float(F::Lanewise(Op::Max), SD) => Maxsd_xmm_xmmm64 VEX_Vmaxsd_xmm_xmm_xmmm64 EVEX_Vmaxsd_xmm_k1z_xmm_xmmm64_sae;
    Float(F::Lanewise(Op::Max), PS) => Maxps_xmm_xmmm128 VEX_Vmaxps_xmm_xmm_xmmm128 VEX_Vmaxps_ymm_ymm_ymmm256
        EVEX_Vmaxps_xmm_k1z_xmm_xmmm128b32 EVEX_Vmaxps_ymm_k1z_ymm_ymmm256b32 EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae;
    Float(F::Lanewise(Op::Max), PD) => Maxpd_xmm_xmmm128 VEX_Vmaxpd_xmm_xmm_xmmm128 VEX_Vmaxpd_ymm_ymm_ymmm256
        EVEX_Vmaxpd_xmm_k1z_xmm_xmmm128b64 EVEX_Vmaxpd_ymm_k1z_ymm_ymmm256b64 EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae;
    Float(F::SubAdd, PS) => Addsubps_xmm_xmmm128 VEX_Vaddsubps_xmm_xmm_xmmm128 VEX_Vaddsubps_ymm_ymm_ymmm256;
    Float(F::SubAdd, PD) => Addsubpd_xmm_xmmm128 VEX_Vaddsubpd_xmm_xmm_xmmm128 VEX_Vaddsubpd_ymm_ymm_ymmm256;
    Float(F::Pairwise(Op::Add), PS) => Haddps_xmm_xmmm128 VEX_Vhaddps_xmm_xmm_xmmm128 VEX_Vhaddps_ymm_ymm_ymmm256;
    Float(F::Pairwise(Op::Add), PD) => Haddpd_xmm_xmmm128 VEX_Vhaddpd_xmm_xmm_xmmm128 VEX_Vhaddpd_ymm_ymm_ymmm256;
    Float(F::Pairwise(Op::Sub), PS) => Hsubps_xmm_xmmm128 VEX_Vhsubps_xmm_xmm_xmmm128 VEX_Vhsubps_ymm_ymm_ymmm256;
    Float(F::Pairwise(Op::Sub), PD) => Hsubpd_xmm_xmmm128 VEX_Vhsubpd_xmm_xmm_xmmm128 VEX_Vhsubpd_ymm_ymm_ymmm256;
    Float(F::Sqrt, SS) => Sqrtss_xmm_xmmm32 VEX_Vsqrtss_xmm_xmm_xmmm32 EVEX_Vsqrtss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Sqrt, SD) => Sqrtsd_xmm_xmmm64 VEX_Vsqrtsd_xmm_xmm_xmmm64 EVEX_Vsqrtsd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Sqrt, PS) => Sqrtps_xmm_xmmm128 VEX_Vsqrtps_xmm_xmmm128 VEX_Vsqrtps_ymm_ymmm256
        EVEX_Vsqrtps_xmm_k1z_xmmm128b32 EVEX_Vsqrtps_ymm_k1z_ymmm256b32 EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er;
    Float(F::Sqrt, PD) => Sqrtpd_xmm_xmmm128 VEX_Vsqrtpd_xmm_xmmm128 VEX_Vsqrtpd_ymm_ymmm256
        EVEX_Vsqrtpd_xmm_k1z_xmmm128b64 EVEX_Vsqrtpd_ymm_k1z_ymmm256b64 EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er;
    Float(F::Round, SS) => Roundss_xmm_xmmm32_imm8 VEX_Vroundss_xmm_xmm_xmmm32_imm8
        EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae;
    Float(F::Round, SD) => Roundsd_xmm_xmmm64_imm8 VEX_Vroundsd_xmm_xmm_xmmm64_imm8
        EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae;
    Float(F::Round, PS) => Roundps_xmm_xmmm128_imm8 VEX_Vroundps_xmm_xmmm128_imm8 VEX_Vroundps_ymm_ymmm256_imm8
        EVEX_Vrndscaleps_xmm_k1z_xmmm128b32_imm8 EVEX_Vrndscaleps_ymm_k1z_ymmm256b32_imm8
        EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae;
    Float(F::Round, PD) => Roundpd_xmm_xmmm128_imm8 VEX_Vroundpd_xmm_xmmm128_imm8 VEX_Vroundpd_ymm_ymmm256_imm8
        EVEX_Vrndscalepd_xmm_k1z_xmmm128b64_imm8 EVEX_Vrndscalepd_ymm_k1z_ymmm256b64_imm8
        EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae;
    Float(F::Compare, SS) => Cmpss_xmm_xmmm32_imm8 VEX_Vcmpss_xmm_xmm_xmmm32_imm8;
    Float(F::Compare, SD) => Cmpsd_xmm_xmmm64_imm8 VEX_Vcmpsd_xmm_xmm_xmmm64_imm8;
    Float(F::Compare, PS) => Cmpps_xmm_xmmm128_imm8 VEX_Vcmpps_xmm_xmm_xmmm128_imm8 VEX_Vcmpps_ymm_ymm_ymmm256_imm8;
    Float(F::Compare, PD) => Cmppd_xmm_xmmm128_imm8 VEX_Vcmppd_xmm_xmm_xmmm128_imm8 VEX_Vcmppd_ymm_ymm_ymmm256_imm8;
    Float(F::SetFlags { signals: true }, SS) => Comiss_xmm_xmmm32 VEX_Vcomiss_xmm_xmmm32 EVEX_Vcomiss_xmm_xmmm32_sae;
    Float(F::SetFlags { signals: true }, SD) => Comisd_xmm_xmmm64 VEX_Vcomisd_xmm_xmmm64 EVEX_Vcomisd_xmm_xmmm64_sae;
    Float(F::SetFlags { signals: false }, SS) => Ucomiss_xmm_xmmm32 VEX_Vucomiss_xmm_xmmm32
        EVEX_Vucomiss_xmm_xmmm32_sae;
    Float(F::SetFlags { signals: false }, SD) => Ucomisd_xmm_xmmm64 VEX_Vucomisd_xmm_xmmm64
        EVEX_Vucomisd_xmm_xmmm64_sae;
    Float(F::Fused(MADD, [0, 2, 1]), SS) => VEX_Vfmadd132ss_xmm_xmm_xmmm32 EVEX_Vfmadd132ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(MADD, [0, 2, 1]), SD) => VEX_Vfmadd132sd_xmm_xmm_xmmm64 EVEX_Vfmadd132sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(MADD, [0, 2, 1]), PS) => VEX_Vfmadd132ps_xmm_xmm_xmmm128 VEX_Vfmadd132ps_ymm_ymm_ymmm256
        EVEX_Vfmadd132ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmadd132ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MADD, [0, 2, 1]), PD) => VEX_Vfmadd132pd_xmm_xmm_xmmm128 VEX_Vfmadd132pd_ymm_ymm_ymmm256
        EVEX_Vfmadd132pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmadd132pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MADD, [1, 0, 2]), SS) => VEX_Vfmadd213ss_xmm_xmm_xmmm32 EVEX_Vfmadd213ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(MADD, [1, 0, 2]), SD) => VEX_Vfmadd213sd_xmm_xmm_xmmm64 EVEX_Vfmadd213sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(MADD, [1, 0, 2]), PS) => VEX_Vfmadd213ps_xmm_xmm_xmmm128 VEX_Vfmadd213ps_ymm_ymm_ymmm256
        EVEX_Vfmadd213ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmadd213ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MADD, [1, 0, 2]), PD) => VEX_Vfmadd213pd_xmm_xmm_xmmm128 VEX_Vfmadd213pd_ymm_ymm_ymmm256
        EVEX_Vfmadd213pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmadd213pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MADD, [1, 2, 0]), SS) => VEX_Vfmadd231ss_xmm_xmm_xmmm32 EVEX_Vfmadd231ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(MADD, [1, 2, 0]), SD) => VEX_Vfmadd231sd_xmm_xmm_xmmm64 EVEX_Vfmadd231sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(MADD, [1, 2, 0]), PS) => VEX_Vfmadd231ps_xmm_xmm_xmmm128 VEX_Vfmadd231ps_ymm_ymm_ymmm256
        EVEX_Vfmadd231ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmadd231ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MADD, [1, 2, 0]), PD) => VEX_Vfmadd231pd_xmm_xmm_xmmm128 VEX_Vfmadd231pd_ymm_ymm_ymmm256
        EVEX_Vfmadd231pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmadd231pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MSUB, [0, 2, 1]), SS) => VEX_Vfmsub132ss_xmm_xmm_xmmm32 EVEX_Vfmsub132ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(MSUB, [0, 2, 1]), SD) => VEX_Vfmsub132sd_xmm_xmm_xmmm64 EVEX_Vfmsub132sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(MSUB, [0, 2, 1]), PS) => VEX_Vfmsub132ps_xmm_xmm_xmmm128 VEX_Vfmsub132ps_ymm_ymm_ymmm256
        EVEX_Vfmsub132ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmsub132ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmsub132ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MSUB, [0, 2, 1]), PD) => VEX_Vfmsub132pd_xmm_xmm_xmmm128 VEX_Vfmsub132pd_ymm_ymm_ymmm256
        EVEX_Vfmsub132pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmsub132pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmsub132pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MSUB, [1, 0, 2]), SS) => VEX_Vfmsub213ss_xmm_xmm_xmmm32 EVEX_Vfmsub213ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(MSUB, [1, 0, 2]), SD) => VEX_Vfmsub213sd_xmm_xmm_xmmm64 EVEX_Vfmsub213sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(MSUB, [1, 0, 2]), PS) => VEX_Vfmsub213ps_xmm_xmm_xmmm128 VEX_Vfmsub213ps_ymm_ymm_ymmm256
        EVEX_Vfmsub213ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmsub213ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MSUB, [1, 0, 2]), PD) => VEX_Vfmsub213pd_xmm_xmm_xmmm128 VEX_Vfmsub213pd_ymm_ymm_ymmm256
        EVEX_Vfmsub213pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmsub213pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MSUB, [1, 2, 0]), SS) => VEX_Vfmsub231ss_xmm_xmm_xmmm32 EVEX_Vfmsub231ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(MSUB, [1, 2, 0]), SD) => VEX_Vfmsub231sd_xmm_xmm_xmmm64 EVEX_Vfmsub231sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(MSUB, [1, 2, 0]), PS) => VEX_Vfmsub231ps_xmm_xmm_xmmm128 VEX_Vfmsub231ps_ymm_ymm_ymmm256
        EVEX_Vfmsub231ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmsub231ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MSUB, [1, 2, 0]), PD) => VEX_Vfmsub231pd_xmm_xmm_xmmm128 VEX_Vfmsub231pd_ymm_ymm_ymmm256
        EVEX_Vfmsub231pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmsub231pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(NMADD, [0, 2, 1]), SS) => VEX_Vfnmadd132ss_xmm_xmm_xmmm32 EVEX_Vfnmadd132ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(NMADD, [0, 2, 1]), SD) => VEX_Vfnmadd132sd_xmm_xmm_xmmm64 EVEX_Vfnmadd132sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(NMADD, [0, 2, 1]), PS) => VEX_Vfnmadd132ps_xmm_xmm_xmmm128 VEX_Vfnmadd132ps_ymm_ymm_ymmm256
        EVEX_Vfnmadd132ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfnmadd132ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfnmadd132ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(NMADD, [0, 2, 1]), PD) => VEX_Vfnmadd132pd_xmm_xmm_xmmm128 VEX_Vfnmadd132pd_ymm_ymm_ymmm256
        EVEX_Vfnmadd132pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfnmadd132pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(NMADD, [1, 0, 2]), SS) => VEX_Vfnmadd213ss_xmm_xmm_xmmm32 EVEX_Vfnmadd213ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(NMADD, [1, 0, 2]), SD) => VEX_Vfnmadd213sd_xmm_xmm_xmmm64 EVEX_Vfnmadd213sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(NMADD, [1, 0, 2]), PS) => VEX_Vfnmadd213ps_xmm_xmm_xmmm128 VEX_Vfnmadd213ps_ymm_ymm_ymmm256
        EVEX_Vfnmadd213ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfnmadd213ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(NMADD, [1, 0, 2]), PD) => VEX_Vfnmadd213pd_xmm_xmm_xmmm128 VEX_Vfnmadd213pd_ymm_ymm_ymmm256
        EVEX_Vfnmadd213pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfnmadd213pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(NMADD, [1, 2, 0]), SS) => VEX_Vfnmadd231ss_xmm_xmm_xmmm32 EVEX_Vfnmadd231ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(NMADD, [1, 2, 0]), SD) => VEX_Vfnmadd231sd_xmm_xmm_xmmm64 EVEX_Vfnmadd231sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(NMADD, [1, 2, 0]), PS) => VEX_Vfnmadd231ps_xmm_xmm_xmmm128 VEX_Vfnmadd231ps_ymm_ymm_ymmm256
        EVEX_Vfnmadd231ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfnmadd231ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(NMADD, [1, 2, 0]), PD) => VEX_Vfnmadd231pd_xmm_xmm_xmmm128 VEX_Vfnmadd231pd_ymm_ymm_ymmm256
        EVEX_Vfnmadd231pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfnmadd231pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(NMSUB, [0, 2, 1]), SS) => VEX_Vfnmsub132ss_xmm_xmm_xmmm32 EVEX_Vfnmsub132ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(NMSUB, [0, 2, 1]), SD) => VEX_Vfnmsub132sd_xmm_xmm_xmmm64 EVEX_Vfnmsub132sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(NMSUB, [0, 2, 1]), PS) => VEX_Vfnmsub132ps_xmm_xmm_xmmm128 VEX_Vfnmsub132ps_ymm_ymm_ymmm256
        EVEX_Vfnmsub132ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfnmsub132ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfnmsub132ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(NMSUB, [0, 2, 1]), PD) => VEX_Vfnmsub132pd_xmm_xmm_xmmm128 VEX_Vfnmsub132pd_ymm_ymm_ymmm256
        EVEX_Vfnmsub132pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfnmsub132pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfnmsub132pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(NMSUB, [1, 0, 2]), SS) => VEX_Vfnmsub213ss_xmm_xmm_xmmm32 EVEX_Vfnmsub213ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(NMSUB, [1, 0, 2]), SD) => VEX_Vfnmsub213sd_xmm_xmm_xmmm64 EVEX_Vfnmsub213sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(NMSUB, [1, 0, 2]), PS) => VEX_Vfnmsub213ps_xmm_xmm_xmmm128 VEX_Vfnmsub213ps_ymm_ymm_ymmm256
        EVEX_Vfnmsub213ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfnmsub213ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfnmsub213ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(NMSUB, [1, 0, 2]), PD) => VEX_Vfnmsub213pd_xmm_xmm_xmmm128 VEX_Vfnmsub213pd_ymm_ymm_ymmm256
        EVEX_Vfnmsub213pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfnmsub213pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfnmsub213pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(NMSUB, [1, 2, 0]), SS) => VEX_Vfnmsub231ss_xmm_xmm_xmmm32 EVEX_Vfnmsub231ss_xmm_k1z_xmm_xmmm32_er;
    Float(F::Fused(NMSUB, [1, 2, 0]), SD) => VEX_Vfnmsub231sd_xmm_xmm_xmmm64 EVEX_Vfnmsub231sd_xmm_k1z_xmm_xmmm64_er;
    Float(F::Fused(NMSUB, [1, 2, 0]), PS) => VEX_Vfnmsub231ps_xmm_xmm_xmmm128 VEX_Vfnmsub231ps_ymm_ymm_ymmm256
        EVEX_Vfnmsub231ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfnmsub231ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfnmsub231ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(NMSUB, [1, 2, 0]), PD) => VEX_Vfnmsub231pd_xmm_xmm_xmmm128 VEX_Vfnmsub231pd_ymm_ymm_ymmm256
        EVEX_Vfnmsub231pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfnmsub231pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfnmsub231pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MADDSUB, [0, 2, 1]), PS) => VEX_Vfmaddsub132ps_xmm_xmm_xmmm128 VEX_Vfmaddsub132ps_ymm_ymm_ymmm256
        EVEX_Vfmaddsub132ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmaddsub132ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmaddsub132ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MADDSUB, [0, 2, 1]), PD) => VEX_Vfmaddsub132pd_xmm_xmm_xmmm128 VEX_Vfmaddsub132pd_ymm_ymm_ymmm256
        EVEX_Vfmaddsub132pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmaddsub132pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmaddsub132pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MADDSUB, [1, 0, 2]), PS) => VEX_Vfmaddsub213ps_xmm_xmm_xmmm128 VEX_Vfmaddsub213ps_ymm_ymm_ymmm256
        EVEX_Vfmaddsub213ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmaddsub213ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmaddsub213ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MADDSUB, [1, 0, 2]), PD) => VEX_Vfmaddsub213pd_xmm_xmm_xmmm128 VEX_Vfmaddsub213pd_ymm_ymm_ymmm256
        EVEX_Vfmaddsub213pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmaddsub213pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmaddsub213pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MADDSUB, [1, 2, 0]), PS) => VEX_Vfmaddsub231ps_xmm_xmm_xmmm128 VEX_Vfmaddsub231ps_ymm_ymm_ymmm256
        EVEX_Vfmaddsub231ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmaddsub231ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmaddsub231ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MADDSUB, [1, 2, 0]), PD) => VEX_Vfmaddsub231pd_xmm_xmm_xmmm128 VEX_Vfmaddsub231pd_ymm_ymm_ymmm256
        EVEX_Vfmaddsub231pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmaddsub231pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmaddsub231pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MSUBADD, [0, 2, 1]), PS) => VEX_Vfmsubadd132ps_xmm_xmm_xmmm128 VEX_Vfmsubadd132ps_ymm_ymm_ymmm256
        EVEX_Vfmsubadd132ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmsubadd132ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmsubadd132ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MSUBADD, [0, 2, 1]), PD) => VEX_Vfmsubadd132pd_xmm_xmm_xmmm128 VEX_Vfmsubadd132pd_ymm_ymm_ymmm256
        EVEX_Vfmsubadd132pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmsubadd132pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmsubadd132pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MSUBADD, [1, 0, 2]), PS) => VEX_Vfmsubadd213ps_xmm_xmm_xmmm128 VEX_Vfmsubadd213ps_ymm_ymm_ymmm256
        EVEX_Vfmsubadd213ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmsubadd213ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmsubadd213ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MSUBADD, [1, 0, 2]), PD) => VEX_Vfmsubadd213pd_xmm_xmm_xmmm128 VEX_Vfmsubadd213pd_ymm_ymm_ymmm256
        EVEX_Vfmsubadd213pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmsubadd213pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmsubadd213pd_zmm_k1z_zmm_zmmm512b64_er;
    Float(F::Fused(MSUBADD, [1, 2, 0]), PS) => VEX_Vfmsubadd231ps_xmm_xmm_xmmm128 VEX_Vfmsubadd231ps_ymm_ymm_ymmm256
        EVEX_Vfmsubadd231ps_xmm_k1z_xmm_xmmm128b32 EVEX_Vfmsubadd231ps_ymm_k1z_ymm_ymmm256b32
        EVEX_Vfmsubadd231ps_zmm_k1z_zmm_zmmm512b32_er;
    Float(F::Fused(MSUBADD, [1, 2, 0]), PD) => VEX_Vfmsubadd231pd_xmm_xmm_xmmm128 VEX_Vfmsubadd231pd_ymm_ymm_ymmm256
        EVEX_Vfmsubadd231pd_xmm_k1z_xmm_xmmm128b64 EVEX_Vfmsubadd231pd_ymm_k1z_ymm_ymmm256b64
        EVEX_Vfmsubadd231pd_zmm_k1z_zmm_zmmm512b64_er;

    // Conversions
    Convert { from: F32, to: F64, scalar: true } => Cvtss2sd_xmm_xmmm32 VEX_Vcvtss2sd_xmm_xmm_xmmm32
        EVEX_Vcvtss2sd_xmm_k1z_xmm_xmmm32_sae;
    Convert { from: F64, to: F32, scalar: true } => Cvtsd2ss_xmm_xmmm64 VEX_Vcvtsd2ss_xmm_xmm_xmmm64
        EVEX_Vcvtsd2ss_xmm_k1z_xmm_xmmm64_er;
    Convert { from: F32, to: F64, scalar: false } => Cvtps2pd_xmm_xmmm64 VEX_Vcvtps2pd_xmm_xmmm64
        VEX_Vcvtps2pd_ymm_xmmm128 EVEX_Vcvtps2pd_xmm_k1z_xmmm64b32 EVEX_Vcvtps2pd_ymm_k1z_xmmm128b32
        EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae;
    Convert { from: F64, to: F32, scalar: false } => Cvtpd2ps_xmm_xmmm128 VEX_Vcvtpd2ps_xmm_xmmm128
        VEX_Vcvtpd2ps_xmm_ymmm256 EVEX_Vcvtpd2ps_xmm_k1z_xmmm128b64 EVEX_Vcvtpd2ps_xmm_k1z_ymmm256b64
        EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er;
    Convert { from: I32, to: F32, scalar: true } => Cvtsi2ss_xmm_rm32 VEX_Vcvtsi2ss_xmm_xmm_rm32
        EVEX_Vcvtsi2ss_xmm_xmm_rm32_er;
    Convert { from: I32, to: F32, scalar: false } => Cvtdq2ps_xmm_xmmm128 VEX_Vcvtdq2ps_xmm_xmmm128
        VEX_Vcvtdq2ps_ymm_ymmm256 EVEX_Vcvtdq2ps_xmm_k1z_xmmm128b32 EVEX_Vcvtdq2ps_ymm_k1z_ymmm256b32
        EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er;
    Convert { from: F32, to: I32, scalar: true } => Cvttss2si_r32_xmmm32 VEX_Vcvttss2si_r32_xmmm32
        EVEX_Vcvttss2si_r32_xmmm32_sae;
    Convert { from: F32, to: I32, scalar: false } => Cvttps2dq_xmm_xmmm128 VEX_Vcvttps2dq_xmm_xmmm128
        VEX_Vcvttps2dq_ymm_ymmm256 EVEX_Vcvttps2dq_xmm_k1z_xmmm128b32 EVEX_Vcvttps2dq_ymm_k1z_ymmm256b32
        EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae;
    Convert { from: I64, to: F32, scalar: true } => Cvtsi2ss_xmm_rm64 VEX_Vcvtsi2ss_xmm_xmm_rm64
        EVEX_Vcvtsi2ss_xmm_xmm_rm64_er;
    Convert { from: I64, to: F32, scalar: false } => EVEX_Vcvtqq2ps_xmm_k1z_xmmm128b64
        EVEX_Vcvtqq2ps_xmm_k1z_ymmm256b64 EVEX_Vcvtqq2ps_ymm_k1z_zmmm512b64_er;
    Convert { from: F32, to: I64, scalar: true } => Cvttss2si_r64_xmmm32 VEX_Vcvttss2si_r64_xmmm32
        EVEX_Vcvttss2si_r64_xmmm32_sae;
    Convert { from: F32, to: I64, scalar: false } => EVEX_Vcvttps2qq_xmm_k1z_xmmm64b32
        EVEX_Vcvttps2qq_ymm_k1z_xmmm128b32 EVEX_Vcvttps2qq_zmm_k1z_ymmm256b32_sae;
    Convert { from: I32, to: F64, scalar: true } => Cvtsi2sd_xmm_rm32 VEX_Vcvtsi2sd_xmm_xmm_rm32
        EVEX_Vcvtsi2sd_xmm_xmm_rm32_er;
    Convert { from: I32, to: F64, scalar: false } => Cvtdq2pd_xmm_xmmm64 VEX_Vcvtdq2pd_xmm_xmmm64
        VEX_Vcvtdq2pd_ymm_xmmm128 EVEX_Vcvtdq2pd_xmm_k1z_xmmm64b32 EVEX_Vcvtdq2pd_ymm_k1z_xmmm128b32
        EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er;
    Convert { from: F64, to: I32, scalar: true } => Cvttsd2si_r32_xmmm64 VEX_Vcvttsd2si_r32_xmmm64
        EVEX_Vcvttsd2si_r32_xmmm64_sae;
    Convert { from: F64, to: I32, scalar: false } => Cvttpd2dq_xmm_xmmm128 VEX_Vcvttpd2dq_xmm_xmmm128
        VEX_Vcvttpd2dq_xmm_ymmm256 EVEX_Vcvttpd2dq_xmm_k1z_xmmm128b64 EVEX_Vcvttpd2dq_xmm_k1z_ymmm256b64
        EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae;
    Convert { from: I64, to: F64, scalar: true } => Cvtsi2sd_xmm_rm64 VEX_Vcvtsi2sd_xmm_xmm_rm64
        EVEX_Vcvtsi2sd_xmm_xmm_rm64_er;
    Convert { from: I64, to: F64, scalar: false } => EVEX_Vcvtqq2pd_xmm_k1z_xmmm128b64
        EVEX_Vcvtqq2pd_ymm_k1z_ymmm256b64 EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er;
    Convert { from: F64, to: I64, scalar: true } => Cvttsd2si_r64_xmmm64 VEX_Vcvttsd2si_r64_xmmm64
        EVEX_Vcvttsd2si_r64_xmmm64_sae;
    Convert { from: F64, to: I64, scalar: false } => EVEX_Vcvttpd2qq_xmm_k1z_xmmm128b64
        EVEX_Vcvttpd2qq_ymm_k1z_ymmm256b64 EVEX_Vcvttpd2qq_zmm_k1z_zmmm512b64_sae;
}
