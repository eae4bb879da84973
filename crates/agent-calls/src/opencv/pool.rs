//! Gives outputs the pixels that the program has let go of, which spares a page fault for every page of every frame.
//!
//! It stands between `malloc` and the two modules that allocate pixels. So no matrix has a reference that it would not
//! have alone, and `malloc` keeps its settings. A block is used again only for an output that is about to be written.

use super::mat::Wrapper;
use crate::linkage::{self, word};
use outboard_agent_mailbox as mailbox;
use outboard_agent_process::attachment;
use outboard_agent_process::children::module_of;
use outboard_contract::Image;
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

/// Every `free` of the two modules looks through them all. A judgement of how many outputs a frame has.
const MAX_BLOCKS: usize = 64;
/// A judgement: a smaller block has too few pages to be worth keeping.
const LEAST_BYTES: usize = 32 << 10;
/// `malloc` rounds a large block up to whole pages.
const SLACK_BYTES: usize = 8 << 10;
/// In Python, OpenCV has NumPy allocate its matrices.
const ALLOCATING_MODULES: [&[u8]; 2] = [b"/libopencv_core.", b"/_multiarray_umath."];
/// Added to the address of a block that the program has freed.
const IDLE: usize = 1;

/// There is no lock, which a signal or a fork could find held. Whoever clears `IDLE` owns the block.
struct Block {
    address: AtomicUsize,
    /// The request for which it was last handed out.
    used_at: AtomicUsize,
}

static BLOCKS: [Block; MAX_BLOCKS] =
    [const { Block { address: AtomicUsize::new(0), used_at: AtomicUsize::new(0) } }; MAX_BLOCKS];
static REQUESTS: AtomicUsize = AtomicUsize::new(0);
static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_CREATING: Cell<bool> = const { Cell::new(false) };
}

impl Block {
    fn change(&self, old: usize, new: usize) -> bool {
        self.address.load(Relaxed) == old && self.address.compare_exchange(old, new, AcqRel, Relaxed).is_ok()
    }

    fn take(&self, bytes: usize) -> Option<usize> {
        let address = self.address.load(Relaxed) & !IDLE;
        self.change(address | IDLE, address).then_some(())?;
        // SAFETY: the block is from `malloc`, and ours. The size is asked anew, since `realloc` may have changed it.
        let size = unsafe { libc::malloc_usable_size(address as *mut c_void) };
        if (bytes..bytes.saturating_add(SLACK_BYTES)).contains(&size) {
            return Some(address);
        }
        // SAFETY: the block is still ours.
        (!self.change(address, address | IDLE)).then(|| unsafe { wipe_and_free(address) });
        None
    }

    fn forget(&self) {
        let address = self.address.swap(0, AcqRel);
        if address & IDLE != 0 {
            // SAFETY: the swap has made the block ours.
            unsafe { wipe_and_free(address & !IDLE) };
        }
    }
}

/// Alone the block was freed long ago, and its pages may since have been given back and come anew as zeros.
///
/// # Safety
/// The block is from `malloc`, and the caller's.
unsafe fn wipe_and_free(address: usize) {
    let block = address as *mut c_void;
    // SAFETY: the caller's promise.
    unsafe {
        libc::explicit_bzero(block, libc::malloc_usable_size(block));
        libc::free(block);
    }
}

extern "C" fn allocate(bytes: usize) -> *mut c_void {
    // SAFETY: takes a number.
    let fresh = || unsafe { libc::malloc(bytes) };
    if bytes < LEAST_BYTES || !IS_CREATING.get() {
        return fresh();
    }
    let request = REQUESTS.fetch_add(1, Relaxed) + 1;
    if let Some((block, address)) = BLOCKS.iter().find_map(|block| Some((block, block.take(bytes)?))) {
        block.used_at.store(request, Relaxed);
        return address as *mut c_void;
    }
    // What a whole round of requests has not needed, and what the program keeps, is let go.
    let known = || BLOCKS.iter().filter(|block| block.address.load(Relaxed) != 0);
    let oldest = request.saturating_sub((2 * known().count()).min(MAX_BLOCKS));
    known().filter(|block| block.used_at.load(Relaxed) < oldest).for_each(Block::forget);
    let address = fresh();
    if let Some(block) = BLOCKS.iter().find(|block| block.change(0, address as usize)) {
        block.used_at.store(request, Relaxed);
    }
    address
}

unsafe extern "C" fn release(block: *mut c_void) {
    let address = block as usize;
    if address != 0 && !BLOCKS.iter().any(|known| known.change(address, address | IDLE)) {
        // SAFETY: passes the caller's argument on.
        unsafe { libc::free(block) };
    }
}

fn install() {
    let (malloc, free) = (libc::malloc as *const () as usize, libc::free as *const () as usize);
    // A program's own `malloc` may count its calls, and may not know the size of a block.
    let c_library = module_of(libc::gnu_get_libc_version as *const () as usize);
    if [malloc, free].into_iter().any(|function| module_of(function) != c_library) {
        return;
    }
    linkage::each_module(|module| {
        if !ALLOCATING_MODULES.iter().any(|name| module.is_named(name)) {
            return;
        }
        let functions = [("malloc", malloc, allocate as *const ()), ("free", free, release as *const ())];
        for (name, original, own) in functions {
            let mut slots = module.slots(|_, function| function == name.as_bytes()).unwrap_or_default();
            // A slot that is not yet bound points into its own module.
            slots.retain(|slot| word(*slot).load(SeqCst) == original || module.holds(word(*slot).load(SeqCst)));
            module.changing(&slots, || slots.iter().for_each(|slot| word(*slot).store(own as usize, SeqCst)));
        }
    });
}

/// Makes the output fit `image`. False if that throws.
///
/// # Safety
/// `output` is an argument of the call that the program is making, and all its pixels will be written.
pub unsafe fn create(output: &Wrapper, image: &Image) -> bool {
    // An agent that is attached must be able to leave no trace.
    if !IS_INSTALLED.load(Relaxed) && !attachment::is_attached() {
        IS_INSTALLED.store(mailbox::try_with(|_| install()).is_some(), Relaxed);
    }
    IS_CREATING.set(true);
    // SAFETY: the caller's promise.
    let created = unsafe { output.create(image) };
    IS_CREATING.set(false);
    created
}
