//! Gives outputs the pixels that the program has let go of, which spares a page fault for every page of every frame.

use super::mat::{Held, Wrapped, Wrapper};
use outboard_link::Image;

const MAX_BUFFERS: usize = 64;

/// The pool holds one reference to each buffer, so a buffer with no other is free.
#[derive(Default)]
pub struct Pool {
    /// Each with when it was last handed out.
    buffers: Vec<(Held, usize)>,
    requests: usize,
}

/// Pools for an allocator that is not ours, by asking `malloc` not to give a frame's worth back to the system.
fn keep_freed_memory() {
    static ASKED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    if !ASKED.swap(true, std::sync::atomic::Ordering::Relaxed) {
        // SAFETY: these only tune the C library's allocator.
        unsafe { (libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20), libc::mallopt(libc::M_TRIM_THRESHOLD, 256 << 20)) };
    }
}

impl Pool {
    /// # Safety
    /// `output` is an argument of the call that the program is making.
    pub unsafe fn create(&mut self, output: &Wrapper, image: &Image) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            // Python's matrices have an allocator that makes arrays of them.
            if !matches!(output.open(), Wrapped::Mat(mat) if mat.allocator == 0) {
                keep_freed_memory();
                return output.create(image);
            }
            self.requests += 1;
            let is_free = |buffer: &(Held, usize)| buffer.0.is_only_user();
            if let Some((free, used)) = self.buffers.iter_mut().find(|buffer| is_free(buffer) && buffer.0.fits(image)) {
                *used = self.requests;
                free.assign_to(output.object);
                return true;
            }
            // What a whole round of requests has not needed, and what the program keeps, is let go.
            let oldest =
                self.requests.saturating_sub(2 * self.buffers.len()).max(self.requests.saturating_sub(MAX_BUFFERS));
            self.buffers.retain(|buffer| buffer.1 >= oldest);
            let created = output.create(image);
            if let (Wrapped::Mat(mat), true) = (output.open(), created) {
                self.buffers.push((Held::new(mat), self.requests));
            }
            created
        }
    }
}
