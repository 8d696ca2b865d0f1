//! Gives freed memory back to the system. mimalloc does that only as it allocates, so an idle server would keep
//! what its last password hash or burst of calls took.

use std::time::Duration;

use crate::base::jobs::BackgroundJobs;

pub(crate) fn trim_regularly(jobs: &BackgroundJobs) {
    jobs.every("trim_memory", Duration::from_millis(500), (), async |()| {
        // SAFETY: it takes no pointer, and any thread may call it at any time.
        unsafe { libmimalloc_sys::mi_collect(false) };
        Ok(())
    });
}
