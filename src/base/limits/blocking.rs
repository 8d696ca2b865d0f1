//! Computation whose size a tenant chooses. It stays off the threads that serve and commit, and an organization has
//! only one at a time, which also bounds the memory that they take.

use std::sync::LazyLock;

use uuid::Uuid;

use super::keyed_semaphore::KeyedSemaphore;
use crate::base::error::{OrInternal, Result};

static ONE_PER_ORG: LazyLock<KeyedSemaphore<Uuid>> = LazyLock::new(|| KeyedSemaphore::new(1));

pub(crate) async fn run<T: Send + 'static>(
    org_id: impl Into<Uuid>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let permit = ONE_PER_ORG.wait(org_id.into()).await?;
    let running = tokio::task::spawn_blocking(move || {
        // The work goes on if its caller gives up, so the permit is held until the work ends.
        let _permit = permit;
        work()
    });
    running.await.or_internal()
}
