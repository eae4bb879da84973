//! Half of what a first observation takes is page faults and the decoder's tables. A helper can see to those.

use outboard_agent_process::thread::helpers::team;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What the graph and the observer need for some thousands of instructions. The heap would give back any more.
const HEAP_BYTES: usize = 1900 << 10;

static IS_WARM: AtomicBool = AtomicBool::new(false);

/// Sends a helper unless one has done it, and says whether one has.
pub fn warm_up() -> bool {
    let is_warm = IS_WARM.load(Relaxed);
    if !is_warm {
        team().send_on_errand(|| {
            outboard_translate::build_tables();
            let mut block = Vec::<u8>::new();
            if block.try_reserve_exact(HEAP_BYTES).is_ok() {
                block.resize(HEAP_BYTES, 1);
            }
            drop(std::hint::black_box(block));
            IS_WARM.store(true, Relaxed);
        });
    }
    is_warm
}
