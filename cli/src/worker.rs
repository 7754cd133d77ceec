//! Keeps a parser's failure to its document: worker processes, and quiet about contained panics.

use anyhow::Result;
use quipu::ingest::{Reader, panic_is_contained, serve_worker};

pub fn serve() -> Result<()> {
    crate::allocator::cap_at_worker_limit();
    Ok(serve_worker()?)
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

/// A library that panics on a damaged feed or ledger is reported as that, and nothing more.
pub fn silence_contained_panics() {
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if !panic_is_contained() {
            default(info);
        }
    }));
}
