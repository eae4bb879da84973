//! Floating-point arithmetic, comparisons and conversions.

use crate::x86::meaning::Meaning::{Convert, Float};
use crate::x86::meaning::{Float as F, Format};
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

table! {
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
