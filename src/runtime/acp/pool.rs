//! The coding agents' processes on this replica. A run takes its process out, and puts it back only if it ends well.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::process::{Permission, Process};
use super::tool_calls::ToolCalls;
use super::{sandbox, strays};
use crate::base::config::Settings;
use crate::base::jobs::BackgroundJobs;
use crate::model::ids::{ConversationId, OrgId, TaskId};
use crate::runtime::LocalProcesses;
use crate::store::storage;

const MAX_PROCESSES: usize = 32;
const MAX_PROCESSES_PER_ORG: usize = 16;
/// So that unanswered approvals cannot take all of an organization's processes.
const MAX_PARKED_PER_ORG: usize = 8;
pub(super) const KEEP_IDLE_FOR: Duration = Duration::from_secs(600);
const WAIT_FOR_SLOT: Duration = Duration::from_secs(60);

/// A process that is in the middle of a prompt, waiting for an answer to its permission request.
pub(crate) struct Parked {
    pub(crate) conversation_id: ConversationId,
    pub(crate) process: Process,
    pub(crate) permission: Permission,
    pub(crate) calls: ToolCalls,
}

/// The right to run one process.
pub(crate) struct Slot {
    pub(crate) org_id: OrgId,
    _permits: [OwnedSemaphorePermit; 2],
}

pub(crate) struct Pool {
    pub(crate) root: PathBuf,
    /// Portico's own files.
    private: Vec<PathBuf>,
    slots: Arc<Semaphore>,
    org_slots: Mutex<HashMap<OrgId, Arc<Semaphore>>>,
    /// By conversation and command.
    idle: Mutex<HashMap<(ConversationId, String), Process>>,
    /// By task.
    parked: Mutex<HashMap<TaskId, Parked>>,
    /// Held while a directory is erased.
    pub(super) erasing: tokio::sync::Mutex<()>,
}

impl Pool {
    pub(crate) fn start(settings: &Settings, jobs: &BackgroundJobs) -> Arc<Self> {
        let root = settings
            .workspaces_dir
            .as_ref()
            .and_then(|root| std::path::absolute(root).ok())
            .unwrap_or_else(sandbox::default_root);
        let slots = Arc::new(Semaphore::new(MAX_PROCESSES));
        let pool = Arc::new(Self {
            root: root.clone(),
            private: settings.config.iter().cloned().chain(storage::data_dir(&settings.storage).ok()).collect(),
            slots,
            org_slots: Mutex::default(),
            idle: Mutex::default(),
            parked: Mutex::default(),
            erasing: tokio::sync::Mutex::default(),
        });
        jobs.every("end_idle_coding_agents", Duration::from_secs(1), pool.clone(), |pool| async move {
            pool.reap();
            Ok(())
        });
        jobs.every("clean_workspaces", Duration::from_secs(3600), root, |root| async move {
            tokio::task::spawn_blocking(move || {
                strays::end_all_strays(&root);
                sandbox::remove_unused(&root);
            })
            .await
            .ok();
            Ok(())
        });
        pool
    }

    pub(super) fn private_paths(&self) -> impl Iterator<Item = &Path> {
        self.private.iter().chain([&self.root]).map(PathBuf::as_path)
    }

    pub(crate) fn local_processes(&self) -> LocalProcesses {
        let (paused_tasks, mut conversations): (Vec<_>, Vec<_>) =
            self.parked.lock().iter().map(|(task_id, parked)| (*task_id, parked.conversation_id)).unzip();
        conversations.extend(self.idle.lock().keys().map(|(conversation_id, _)| conversation_id));
        LocalProcesses { paused_tasks, conversations }
    }

    pub(super) fn take_idle(&self, conversation_id: ConversationId, command: &str) -> Option<Process> {
        self.idle.lock().remove(&(conversation_id, command.to_owned())).filter(Process::is_alive)
    }

    pub(super) fn put_idle(&self, conversation_id: ConversationId, command: &str, mut process: Process) {
        process.last_used = Instant::now();
        self.idle.lock().insert((conversation_id, command.to_owned()), process);
    }

    pub(super) fn end_idle(&self, conversation_id: ConversationId) {
        self.idle.lock().retain(|(of_conversation, _), _| *of_conversation != conversation_id);
    }

    pub(super) fn take_parked(&self, task_id: TaskId) -> Option<Parked> {
        self.parked.lock().remove(&task_id).filter(|parked| parked.process.is_alive())
    }

    /// Gives whether there was room.
    pub(crate) fn park(&self, task_id: TaskId, waiting: Parked) -> bool {
        let mut parked = self.parked.lock();
        let room =
            parked.values().filter(|other| other.process.org_id == waiting.process.org_id).count() < MAX_PARKED_PER_ORG;
        if room {
            parked.insert(task_id, waiting);
        }
        room
    }

    pub(crate) async fn slot(&self, org_id: OrgId) -> Option<Slot> {
        let of_org = self
            .org_slots
            .lock()
            .entry(org_id)
            .or_insert_with(|| Arc::new(Semaphore::new(MAX_PROCESSES_PER_ORG)))
            .clone();
        let both = async { [self.permit(&of_org, Some(org_id)).await, self.permit(&self.slots, None).await] };
        tokio::time::timeout(WAIT_FOR_SLOT, both).await.ok().map(|_permits| Slot { org_id, _permits })
    }

    /// Waits for one of `slots`. While there is none, it ends the process that has been idle longest, of `org_id`'s if
    /// that is given.
    async fn permit(&self, slots: &Arc<Semaphore>, org_id: Option<OrgId>) -> OwnedSemaphorePermit {
        loop {
            if slots.available_permits() == 0 {
                let mut idle = self.idle.lock();
                let eligible = idle.iter().filter(|(_, process)| org_id.is_none_or(|org_id| process.org_id == org_id));
                let oldest = eligible.min_by_key(|(_, process)| process.last_used).map(|(key, _)| key.clone());
                if let Some(key) = oldest {
                    idle.remove(&key);
                }
            }
            if let Ok(Ok(permit)) = tokio::time::timeout(Duration::from_secs(1), slots.clone().acquire_owned()).await {
                return permit;
            }
        }
    }

    pub(crate) fn end_parked(&self, task_ids: &[TaskId]) {
        self.parked.lock().retain(|task_id, _| !task_ids.contains(task_id));
    }

    /// Drops the processes that have died, or have been idle for too long.
    fn reap(&self) {
        self.idle.lock().retain(|_, process| process.is_alive() && process.last_used.elapsed() < KEEP_IDLE_FOR);
        self.parked.lock().retain(|_, parked| parked.process.is_alive());
    }
}
