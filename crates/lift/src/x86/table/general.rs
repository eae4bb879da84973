//! Control flow, and instructions on general registers.

use crate::x86::meaning::General as G;
use crate::x86::meaning::Meaning::{Branch, Call, General, Jump, Nothing, Return, String};
use outboard_ir::Op;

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
}
