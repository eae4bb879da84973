//! Half of what a first observation takes is page faults and the decoder's tables. A helper can see to those.

use outboard_agent_process::thread::helpers::team;
use outboard_os::Mapping;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What the graph and the observer need for some thousands of instructions.
const BLOCKS: usize = 60;
const BLOCK_BYTES: usize = 60 << 10;
/// A process that is near its limit must keep what it has.
const HEADROOM_FACTOR: usize = 8;

static IS_WARM: AtomicBool = AtomicBool::new(false);

fn touch_heap() {
    let mut blocks: Vec<Vec<u8>> = std::hint::black_box(vec![vec![1; BLOCK_BYTES]; BLOCKS]);
    // The heap would give back two free megabytes in one piece.
    std::mem::forget(blocks.swap_remove(BLOCKS / 2));
}

/// Sends a helper unless one has done it, and says whether one has.
pub fn warm_up() -> bool {
    let is_warm = IS_WARM.load(Relaxed);
    if !is_warm {
        team().send_on_errand(|| {
            let has_room = Mapping::private(HEADROOM_FACTOR * BLOCKS * BLOCK_BYTES).is_some();
            if has_room {
                outboard_translate::build_tables();
                touch_heap();
            }
            IS_WARM.store(true, Relaxed);
        });
    }
    is_warm
}
