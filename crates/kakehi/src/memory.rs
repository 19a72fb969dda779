//! How the process gets its memory.

// librdkafka allocates for every record on one thread and frees on another, which is glibc's
// slowest case. The `override` feature gives the C libraries this allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The allocator asks for 2 MB pages. They save a sync a few percent of its time, but add up to a
/// quarter to its memory, by chance, and nearly double the adapter's. mimalloc's own switch is read
/// before `main`.
#[allow(unsafe_code)]
pub fn use_small_pages() {
    #[cfg(target_os = "linux")]
    {
        let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
        // SAFETY: the call takes no pointer. If the kernel refuses it, pages stay as they are.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
    }
}
