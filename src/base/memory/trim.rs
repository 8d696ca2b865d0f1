//! Gives freed memory back to the system. mimalloc does that only as it allocates, so an idle server would keep
//! what its last burst of calls took.

use std::time::Duration;

use crate::base::jobs::BackgroundJobs;

pub(crate) fn trim_regularly(jobs: &BackgroundJobs) {
    jobs.every("trim_memory", Duration::from_millis(500), (), async |()| {
        collect(false);
        Ok(())
    });
}

/// Call it after work that has freed megabytes. Otherwise small, lasting values move into them, and keep them resident.
pub(crate) fn trim_now() {
    collect(true);
}

/// Unless it is forced, it leaves what was freed in the last second, which a busy server is about to use again.
fn collect(force: bool) {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    unsafe { libmimalloc_sys::mi_collect(force) };
}
