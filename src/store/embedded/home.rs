//! The cluster's directory, and how Postgres is run in it.

use std::fs::{self, DirBuilder, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use nix::unistd::{User, geteuid};

pub(crate) struct Home {
    path: PathBuf,
    handle: File,
}

impl Home {
    /// Postgres refuses root, so under root the directory goes to an unprivileged user.
    pub(crate) fn open(path: &Path) -> anyhow::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let handle = File::open(path)?;
        if geteuid().is_root() && handle.metadata()?.uid() == 0 {
            let user = ["postgres", "nobody"].iter().find_map(|name| User::from_name(name).ok().flatten());
            let user = user.context("there is no `postgres` or `nobody` user to run Postgres as")?;
            std::os::unix::fs::chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Ok(Self { path: path.to_owned(), handle })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The directory by way of its descriptor. That path is short enough for a socket, and works for a user who
    /// may not enter the directories above, such as /root.
    pub(crate) fn alias(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
        } else {
            self.path.clone()
        }
    }

    /// Postgres inherits this lock, so it can be had only when no process of an earlier server is alive.
    pub(super) fn try_claim(&self) -> bool {
        self.handle.try_lock().is_ok()
    }

    pub(crate) fn command(&self, program: &Path) -> anyhow::Result<Command> {
        let log = File::options().create(true).append(true).open(self.log_path())?;
        let mut command = Command::new(program);
        command.env_clear().current_dir("/").stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // Its own group keeps Ctrl-C from reaching Postgres before Portico has finished with it.
        command.process_group(0);
        if geteuid().is_root() {
            let owner = self.handle.metadata()?;
            command.uid(owner.uid()).gid(owner.gid());
        }
        let descriptor = self.handle.as_raw_fd();
        let prepare = move || {
            // SAFETY: the descriptor is open, since `self` outlives the spawn.
            nix::errno::Errno::result(unsafe { nix::libc::fcntl(descriptor, nix::libc::F_SETFD, 0) })?;
            // Postgres stops cleanly when Portico is killed.
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGINT)?;
            Ok(())
        };
        // SAFETY: `prepare` makes only system calls that are safe between fork and exec.
        unsafe { command.pre_exec(prepare) };
        Ok(command)
    }

    /// Beside the directory and not in it, where Postgres's user could swap it for a link that root would follow.
    fn log_path(&self) -> PathBuf {
        self.path.with_extension("log")
    }

    pub(super) fn log_tail(&self) -> String {
        let log = fs::read_to_string(self.log_path()).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(5)..].join("\n")
    }
}
