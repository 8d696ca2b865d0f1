//! Ends what a coding agent left running outside its process group. Under root, that is whatever has its
//! conversation's user id. Under bubblewrap, the sandbox takes everything with it.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::sandbox::USER_IDS;

const MAX_ROUNDS: usize = 20;

/// Held while a conversation has a process. It is a file lock, so it is shared with other replicas on the machine
/// and ends with a Portico that is killed.
pub(crate) struct InUse {
    lock: File,
    home: PathBuf,
}

fn lock_file(home: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(home.with_extension("lock"))
}

impl InUse {
    pub(crate) fn mark(home: &Path) -> std::io::Result<Self> {
        let lock = lock_file(home)?;
        lock.lock_shared()?;
        Ok(Self { lock, home: home.to_owned() })
    }

    pub(crate) fn release(self) {
        self.lock.unlock().ok();
        end_strays(&self.home);
    }
}

/// Ends the strays of every conversation that has no process, such as those that a killed Portico left.
pub(super) fn end_all_strays(root: &Path) {
    let users: Vec<u32> = processes().map(|(_, user_id)| user_id).collect();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        if entry.metadata().is_ok_and(|metadata| users.contains(&metadata.uid())) {
            end_strays(&entry.path());
        }
    }
}

fn end_strays(home: &Path) {
    let Some(_nobody_uses_it) = lock_file(home).ok().filter(|lock| lock.try_lock().is_ok()) else { return };
    let Ok(owner) = fs::metadata(home).map(|metadata| metadata.uid()) else { return };
    // A process can fork while the list is read.
    for _ in 0..MAX_ROUNDS {
        let strays = processes().filter(|(_, user_id)| *user_id == owner);
        if strays.filter(|(pid, _)| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0 {
            return;
        }
    }
}

/// The live processes that have a conversation's user id, and no others.
fn processes() -> impl Iterator<Item = (Pid, u32)> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let status =
            fs::read_to_string(entry.path().join("status")).ok().filter(|status| !status.contains("\nState:\tZ"))?;
        let user_id = status.split_once("\nUid:")?.1.split_whitespace().next()?.parse().ok()?;
        USER_IDS.contains(&user_id).then_some((Pid::from_raw(pid), user_id))
    })
}
