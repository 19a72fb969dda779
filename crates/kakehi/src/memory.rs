//! How the process gets its memory.

// librdkafka allocates for every record on one thread and frees on another, which is glibc's
// slowest case. The `override` feature gives the C libraries this allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives up a few percent of speed for a peak that is lower, and grows little in a long run.
pub fn keep_low() {
    // In milliseconds. By default, what was freed stays with the process for seconds.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 100);
    use_small_pages();
}

/// The allocator asks for 2 MB pages. They add up to a quarter to a sync's memory, by chance, and
/// nearly double the adapter's. mimalloc's own switch is read before `main`.
#[allow(unsafe_code)]
fn use_small_pages() {
    #[cfg(target_os = "linux")]
    {
        let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
        // SAFETY: the call takes no pointer. If the kernel refuses it, pages stay as they are.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
    }
}
