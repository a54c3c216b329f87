//! How this process and its children take memory and give it back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::{fs, io};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// The system's allocator, with huge pages for large buffers. Each of those is newly mapped (see
/// [`unmap_large_buffers`]), and filling it a small page at a time takes twice as long.
pub struct HugePageAllocator;

// SAFETY: each call goes to `System` unchanged, and the advice changes no byte of a buffer.
unsafe impl GlobalAlloc for HugePageAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: our caller's promises are the ones that `System` needs, here and below.
        advise_huge_pages(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        advise_huge_pages(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, buffer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        advise_huge_pages(unsafe { System.realloc(buffer, layout, size) }, size)
    }

    unsafe fn dealloc(&self, buffer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(buffer, layout) }
    }
}

fn advise_huge_pages(buffer: *mut u8, size: usize) -> *mut u8 {
    if size >= HUGE_PAGE_BYTES && !buffer.is_null() {
        // Advice on only a part of a mapping would split it, and it could then no longer grow in place.
        let offset = buffer.addr() % rustix::param::page_size();
        // SAFETY: this advice is only a hint, for whichever pages lie in the range.
        unsafe { libc::madvise(buffer.wrapping_sub(offset).cast(), offset + size, libc::MADV_HUGEPAGE) };
    }
    buffer
}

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
