//! Portico as its own child process, for work that must not be able to take the server down.

use nix::sys::resource::{Resource, setrlimit};
use tokio::process::Command;

use super::error::{OrInternal, Result};

/// The memory limit counts what is reserved. The allocator would start with 1 GiB, and each thread has a stack.
const CHILD_ENV: [(&str, &str); 2] = [("MIMALLOC_ARENA_RESERVE", "0"), ("TOKIO_WORKER_THREADS", "1")];

/// The child gets none of the settings, and is killed when it is dropped.
pub(crate) fn portico() -> Result<Command> {
    // The link still works after an upgrade has replaced the file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe().or_internal()? };
    let mut command = Command::new(program);
    command.env_clear().envs(CHILD_ENV).kill_on_drop(true);
    Ok(command)
}

/// The child's first step. Past either limit it dies, and leaves no core file.
pub(crate) fn limit_self(memory_mib: u64, processor_seconds: u64) {
    setrlimit(Resource::RLIMIT_DATA, memory_mib << 20, memory_mib << 20).ok();
    setrlimit(Resource::RLIMIT_CPU, processor_seconds, processor_seconds).ok();
    setrlimit(Resource::RLIMIT_CORE, 0, 0).ok();
}
