//! The process's allocator: tuned for work that repeats, and capped in a worker.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

use quipu::ingest::limits::WORKER_BYTES;

/// Keeps up to 128 MiB of freed memory for the next query or batch.
///
/// By default glibc hands large buffers back to the kernel at once, and faulting them in again
/// costs a repeated PageRank a quarter of its time. Other allocators keep them already.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` only sets parameters, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
    }
}

/// From now on, an allocation past a worker's limit fails.
pub fn cap_at_worker_limit() {
    IS_CAPPED.store(true, Relaxed);
}

static IS_CAPPED: AtomicBool = AtomicBool::new(false);
static HELD_BYTES: AtomicIsize = AtomicIsize::new(0);

/// The system's allocator, which in a worker refuses to go past the limit, and so ends it. The
/// operating systems have no such cap in common.
struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

impl Capped {
    /// A worker's two threads take turns, so this can do without a locked instruction.
    #[inline]
    fn count(more: isize) {
        HELD_BYTES.store(HELD_BYTES.load(Relaxed) + more, Relaxed);
    }

    /// Calls `allocate` if there is room for `more` bytes.
    #[inline]
    fn within_limit(more: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        if IS_CAPPED.load(Relaxed) {
            if more > WORKER_BYTES as isize - HELD_BYTES.load(Relaxed).max(0) {
                return std::ptr::null_mut();
            }
            Self::count(more);
        }
        allocate()
    }
}

// SAFETY: each call goes to the system's allocator as it came, or fails with a null pointer.
unsafe impl GlobalAlloc for Capped {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        Self::within_limit(layout.size() as isize, || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        let allocate = || unsafe { System.alloc_zeroed(layout) };
        Self::within_limit(layout.size() as isize, allocate)
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        let allocate = || unsafe { System.realloc(block, layout, size) };
        Self::within_limit(size as isize - layout.size() as isize, allocate)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if IS_CAPPED.load(Relaxed) {
            Self::count(-(layout.size() as isize));
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}
