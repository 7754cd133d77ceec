//! The hidden command through which a process parses documents for another.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

use anyhow::Result;
use clap::Subcommand;
use quipu::ingest::limits::WORKER_BYTES;
use quipu::ingest::{Reader, serve_worker};

use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {
    /// Parse documents for the program that started this one
    #[command(hide = true)]
    Worker,
}

impl Command {
    pub fn run(self, _: Site) -> Result<()> {
        IS_CAPPED.store(true, Relaxed);
        Ok(serve_worker()?)
    }
}

/// A reader whose workers are copies of this program.
pub fn reader() -> Reader {
    // Linux's link goes on working while an upgrade replaces the file under a long `watch`.
    let link = std::path::Path::new("/proc/self/exe");
    let program = if cfg!(target_os = "linux") && link.exists() {
        link.into()
    } else {
        std::env::current_exe().unwrap_or_else(|_| "quipu".into())
    };
    Reader::with_worker(program, ["worker"])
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
