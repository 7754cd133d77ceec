//! Tunes the C library's allocator for work that repeats.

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
