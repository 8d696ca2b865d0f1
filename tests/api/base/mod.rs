//! What every layer relies on: the outbound client, secrets, limits on load, and telemetry.

mod bulk_work;
mod jobs;
mod memory;
mod outbound;
mod overload;
mod sealed_urls;
mod shared_windows;
mod telemetry;
