//! Vector instructions that copy or rearrange lanes.

use crate::x86::meaning::Meaning::{Move, Shuffle};
use crate::x86::meaning::{Move as M, Shuffle as S};

table! {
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
}
