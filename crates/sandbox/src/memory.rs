//! How this process and its children give memory back.

use std::{fs, io};

/// Makes glibc unmap each large buffer when it is freed. By default it learns to keep those of up to 32 MiB, in each
/// thread's arena, so that one large request would raise the server's size for good.
pub fn unmap_large_buffers() {
    // SAFETY: `mallopt` takes two integers, and changes only the allocator's tuning, under the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

/// Returns the free pages inside the heap to the kernel, as is worthwhile after freeing many small objects.
pub fn trim_heap() {
    // SAFETY: `malloc_trim` takes an integer, and touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}

/// When the machine is out of memory, the kernel kills this process or one of its descendants before the server.
pub fn prefer_for_oom_kill(pid: u32) -> io::Result<()> {
    fs::write(format!("/proc/{pid}/oom_score_adj"), "1000")
}
