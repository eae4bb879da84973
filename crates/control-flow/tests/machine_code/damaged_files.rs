//! The ELF reader against damage.

use fastrand::Rng;
use outboard_control_flow::{Module, nests_of};

#[test]
fn damaged_elf_files_are_refused_or_read_without_a_panic() {
    let (original, mut random, mut loops) = (std::fs::read("/bin/true").unwrap(), Rng::with_seed(2), 0);
    for _ in 0..400 {
        let mut damaged = original.clone();
        for _ in 0..random.usize(1..40) {
            let at = [random.usize(..1024), random.usize(..original.len()), original.len() - random.usize(1..2048)]
                [random.usize(..3)];
            damaged[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        damaged.truncate(if random.u8(..10) == 0 { random.usize(..original.len()) } else { usize::MAX });
        let Ok(module) = Module::parse(damaged) else { continue };
        for offset in (0..original.len() as u64).step_by(1500) {
            let _ = (
                module.symbol_at(offset),
                module.caller(
                    offset,
                    &outboard_control_flow::Frame { address: offset, stack_pointer: 0, frame_pointer: 0 },
                    &Some,
                ),
                module.base(offset, offset),
            );
            loops += nests_of(&module, offset).map_or(0, |nests| nests.len());
        }
    }
    assert!(loops > 100);
}
