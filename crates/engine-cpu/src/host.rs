//! The processor to compile for.

use outboard_schedule::{Costs, Machine};
use std::fs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    Sse2,
    Avx2,
    Avx512,
}

impl Vectors {
    pub const ALL: [Vectors; 3] = [Vectors::Sse2, Vectors::Avx2, Vectors::Avx512];

    pub fn widest() -> Vectors {
        let avx2 =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2");
        let avx512 = is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512bw");
        Vectors::ALL[usize::from(avx2) + usize::from(avx2 && avx512)]
    }

    pub fn bytes(self) -> usize {
        16 << self as usize
    }

    pub fn name(self) -> &'static str {
        ["SSE2", "AVX2", "AVX-512"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Host {
    pub vectors: Vectors,
    pub machine: Machine,
}

/// The size of the first core's data cache at `level`.
fn cache_bytes(level: &str) -> Option<usize> {
    (0..8).find_map(|index| {
        let read =
            |name: &str| fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}")).ok();
        let wanted = read("level")?.trim() == level && read("type")?.trim() != "Instruction";
        Some(read("size").filter(|_| wanted)?.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10)
    })
}

impl Host {
    pub fn new(vectors: Vectors, threads: usize) -> Host {
        let machine = Machine {
            vector_bytes: vectors.bytes(),
            vector_registers: if vectors == Vectors::Avx512 { 32 } else { 16 },
            // Where the system does not say, these are the sizes of most cores that have AVX2.
            l1_bytes: cache_bytes("1").unwrap_or(32 << 10),
            l2_bytes: cache_bytes("2").unwrap_or(512 << 10),
            threads,
            costs: Costs::X86_64,
        };
        Host { vectors, machine }
    }

    /// Code is generated for an architecture level and not for a model, so this is all that it depends on.
    pub(crate) fn level(&self) -> &'static str {
        ["x86-64", "x86-64-v3", "x86-64-v4"][self.vectors as usize]
    }
}
