//! Keeps a coding agent away from Portico's key, its database and other conversations.
//!
//! Under root, each conversation runs as a user id of its own. Otherwise it runs in bubblewrap, which shows it only
//! the system's directories and its own.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::geteuid;
use tokio::process::Command;

use crate::base::config;
use crate::features::catalog::AcpCommand;
use crate::model::ids::ConversationId;

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Far above accounts and the ranges that containers are given.
pub(super) const USER_IDS: std::ops::Range<u32> = 1_900_000_000..2_100_000_000;
const MAX_THREADS_PER_CONVERSATION: u64 = 1024;
pub(super) const KEEP_UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const SYSTEM_PATHS: &str = "/usr /bin /sbin /lib /lib64 /opt /etc/ssl /etc/ca-certificates /etc/pki /etc/alternatives \
                            /etc/resolv.conf /etc/hosts /etc/nsswitch.conf /etc/passwd /etc/group /etc/ld.so.cache";

pub(super) fn default_root() -> PathBuf {
    let shared = if geteuid().is_root() { Some("/var/lib".into()) } else { config::user_data_home() };
    shared.unwrap_or_else(std::env::temp_dir).join("portico-workspaces")
}

pub(super) fn home_of(root: &Path, conversation_id: ConversationId) -> PathBuf {
    root.join(conversation_id.to_string())
}

/// Those that have a directory here.
pub(super) fn conversations_in(root: &Path) -> Vec<ConversationId> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Makes the conversation's directory, and gives the command that runs in it.
pub(crate) fn command(
    spec: &AcpCommand,
    root: &Path,
    private: &[&Path],
    conversation_id: ConversationId,
) -> anyhow::Result<(Command, PathBuf)> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o711)
        .create(root)
        .with_context(|| format!("cannot make {}", root.display()))?;
    ensure!(fs::metadata(root)?.uid() == geteuid().as_raw(), "{} belongs to another user", root.display());
    fs::set_permissions(root, Permissions::from_mode(0o711))?;
    let home = home_of(root, conversation_id);
    DirBuilder::new().recursive(true).mode(0o700).create(&home)?;
    fs::File::open(&home)?.set_modified(SystemTime::now())?;

    let mut command =
        if geteuid().is_root() { as_own_user(spec, &home, private)? } else { in_bubblewrap(spec, &home, private) };
    command.args(&spec.args).current_dir(&home).env_clear();
    command.env("PATH", PATH).env("LANG", "C.UTF-8").env("HOME", &home).env("TMPDIR", &home);
    command.envs(spec.env.iter().map(|(name, value)| (name, value.expose())));
    // A session of its own takes it off Portico's terminal, and makes it a group that can be ended together.
    let detach = || {
        nix::unistd::setsid()?;
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
        Ok(())
    };
    // SAFETY: `detach` makes only system calls that are safe between fork and exec.
    unsafe { command.pre_exec(detach) };
    Ok((command, home))
}

fn as_own_user(spec: &AcpCommand, home: &Path, private: &[&Path]) -> anyhow::Result<Command> {
    for path in private {
        close_to_other_users(path)
            .with_context(|| format!("every user can read {}; give it mode 600", path.display()))?;
    }
    // The directory's owner is the record of the id. Only root can change it.
    let owner = fs::metadata(home)?.uid();
    let user_id = if USER_IDS.contains(&owner) { owner } else { fastrand::u32(USER_IDS) };
    std::os::unix::fs::chown(home, Some(user_id), Some(user_id))?;
    fs::set_permissions(home, Permissions::from_mode(0o700))?;
    let mut command = Command::new(&spec.command);
    let confine = || {
        nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_no_new_privs()?;
        Ok(setrlimit(Resource::RLIMIT_NPROC, MAX_THREADS_PER_CONVERSATION, MAX_THREADS_PER_CONVERSATION)?)
    };
    // SAFETY: `confine` makes only system calls that are safe between fork and exec.
    unsafe { command.uid(user_id).gid(user_id).pre_exec(confine) };
    Ok(command)
}

/// A new file is usually open to every user, and these hold the secrets of other organizations' commands and backends.
fn close_to_other_users(path: &Path) -> std::io::Result<()> {
    let Ok(path) = path.canonicalize() else { return Ok(()) };
    let metadata = fs::metadata(&path)?;
    let can_enter = |directory: &Path| fs::metadata(directory).is_ok_and(|metadata| metadata.mode() & 0o001 != 0);
    if metadata.is_file() && metadata.mode() & 0o006 != 0 && path.ancestors().skip(1).all(can_enter) {
        fs::set_permissions(&path, Permissions::from_mode(metadata.mode() & 0o770))?;
        tracing::warn!(path = %path.display(), "closed a file to other users, since a coding agent could have read it");
    }
    Ok(())
}

fn in_bubblewrap(spec: &AcpCommand, home: &Path, private: &[&Path]) -> Command {
    let mut command = Command::new("bwrap");
    command.args([
        "--unshare-all",
        "--share-net",
        "--die-with-parent",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
    ]);
    let program = Some(spec.command.as_path()).filter(|path| path.is_absolute());
    let mut private: Vec<PathBuf> = private.iter().filter_map(|path| path.canonicalize().ok()).collect();
    // Inner paths first, since a covered directory no longer has them.
    private.sort_unstable_by(|one, other| other.cmp(one));
    for path in SYSTEM_PATHS.split_whitespace().map(Path::new).chain(spec.read_only.iter().map(PathBuf::as_path)) {
        command.arg("--ro-bind-try").args([path, path]);
        cover(&mut command, path, &private);
    }
    if let Some(program) = program.filter(|path| !path.is_symlink()) {
        command.arg("--ro-bind").args([program, program]);
    }
    command.arg("--bind").args([home, home]).arg("--chdir").arg(home).arg("--").arg(&spec.command);
    command
}

/// Mounts something empty over each private path that lies under `shown`. The sandbox has Portico's user id, so a
/// file's mode would not hide it.
fn cover(bubblewrap: &mut Command, shown: &Path, private: &[PathBuf]) {
    let Ok(real) = shown.canonicalize() else { return };
    for path in private {
        let Ok(inside) = path.strip_prefix(&real) else { continue };
        let covering: &[&str] = if path.is_dir() { &["--tmpfs"] } else { &["--ro-bind", "/dev/null"] };
        bubblewrap.args(covering).arg(shown.iter().chain(inside).collect::<PathBuf>());
    }
}

/// A directory that is not writable cannot be emptied, and Go's module cache, for one, is made of those.
pub(super) fn remove_home(home: &Path) -> std::io::Result<()> {
    if fs::remove_dir_all(home).is_ok() {
        return Ok(());
    }
    let mut directories = vec![home.to_owned()];
    while let Some(directory) = directories.pop() {
        fs::set_permissions(&directory, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(&directory)? {
            let entry = entry?;
            // A link is not followed.
            if entry.file_type()?.is_dir() {
                directories.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(home)
}

pub(super) fn remove_unused(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let idle = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
        let is_ours = entry.file_name().to_str().is_some_and(|name| name.parse::<ConversationId>().is_ok());
        if is_ours && idle.is_some_and(|idle| idle > KEEP_UNUSED_FOR) {
            remove_home(&entry.path()).ok();
            fs::remove_file(entry.path().with_extension("lock")).ok();
        }
        // The mark of an erasure is needed for as long as the database remembers that.
        let is_mark = entry.path().extension().is_some_and(|extension| extension == "erased");
        if is_mark && idle.is_some_and(|idle| idle > KEEP_UNUSED_FOR * 3) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
