//! The operator's YAML file, which is applied at start and again whenever it changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, ensure};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::base::config::Settings;
use crate::base::error::{Code, Result};
use crate::base::jobs::BackgroundJobs;
use crate::base::yaml;
use crate::engine::revocation::channels::{forget_file, save_from_file};
use crate::features::catalog::{AcpCommand, Catalog, LiveCatalog, SharedBackend};
use crate::features::channels;
use crate::features::channels::config::{Channel, ChannelSettings};
use crate::features::channels::file_state::SharedFileState;
use crate::model::ids::ChannelId;
use crate::store::Db;

const POLL_EVERY: Duration = Duration::from_millis(500);
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sections {
    channels: Option<Channels>,
    agent_backends: Option<BTreeMap<String, SharedBackend>>,
    acp_commands: Option<BTreeMap<String, AcpCommand>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Channels {
    a2a: Option<ChannelSettings>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Contents {
    pub channel: Option<Channel>,
    pub(crate) catalog: Catalog,
    /// So that saving a refused file again, once its cause is gone, tries it again.
    modified: Option<SystemTime>,
}

pub(crate) fn read(path: &Path) -> anyhow::Result<Contents> {
    let contents = || {
        let metadata = std::fs::metadata(path)?;
        ensure!(metadata.len() <= MAX_BYTES, "it is over the limit of 1 MiB");
        Ok(Contents { modified: metadata.modified().ok(), ..parse(&std::fs::read(path)?)? })
    };
    contents().with_context(|| format!("cannot use {} (PORTICO_CONFIG)", path.display()))
}

pub fn parse(bytes: &[u8]) -> anyhow::Result<Contents> {
    let text = yaml::decode(bytes)?;
    let mut track = serde_path_to_error::Track::new();
    let sections = serde_saphyr::with_deserializer_from_str(&text, |yaml| {
        Option::<Sections>::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    let sections = sections
        .map_err(|error| match track.path().to_string().as_str() {
            "." => anyhow!("{}", error.without_snippet()),
            path => anyhow!("{path}: {}", error.without_snippet()),
        })?
        .unwrap_or_default();
    let channel = sections.channels.and_then(|channels| channels.a2a).map(Channel::from_file).transpose()?;
    let catalog = Catalog {
        backends: sections.agent_backends.unwrap_or_default(),
        commands: sections.acp_commands.unwrap_or_default(),
    };
    Ok(Contents { channel, catalog: catalog.checked()?, modified: None })
}

pub(crate) struct ConfigFile {
    path: Option<PathBuf>,
    /// The embedded Postgres admits one server, so no other can have a file.
    only_replica: bool,
    catalog: LiveCatalog,
    shown: SharedFileState,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The reading before this one, and the last that was acted on. An error is its text.
    seen: Option<Result<Contents, String>>,
    handled: Option<Result<Contents, String>>,
    /// Whether this process has put the section in force, and not withdrawn it since.
    applied_channel: bool,
}

impl ConfigFile {
    pub(crate) fn new(settings: &Settings, catalog: LiveCatalog, shown: SharedFileState) -> Self {
        let path = settings.config.clone().map(|path| std::path::absolute(&path).unwrap_or(path));
        Self { path, only_replica: settings.storage.database_url.is_none(), catalog, shown, state: Mutex::default() }
    }

    pub(crate) async fn follow(self: &Arc<Self>, db: &Db, jobs: &BackgroundJobs) -> Result<()> {
        self.act_on(db, self.reading()).await?;
        if self.path.is_some() {
            jobs.every("read_config_file", POLL_EVERY, (self.clone(), db.clone()), |(file, db)| async move {
                file.poll(&db).await
            });
        }
        Ok(())
    }

    fn reading(&self) -> Result<Contents, String> {
        self.path.as_deref().map(read).transpose().map(Option::unwrap_or_default).map_err(|error| format!("{error:#}"))
    }

    async fn poll(self: Arc<Self>, db: &Db) -> Result<()> {
        let file = self.clone();
        let reading = tokio::task::spawn_blocking(move || file.reading()).await.ok();
        let is_news = {
            let mut state = self.state.lock();
            // An editor empties the file before it writes it, so a reading counts only when it is seen twice.
            std::mem::replace(&mut state.seen, reading.clone()) == reading && state.handled != reading
        };
        match reading.filter(|_| is_news) {
            Some(reading) => self.act_on(db, reading).await,
            None => Ok(()),
        }
    }

    /// A replica that lacks the section may only have been given another file, or none. So it withdraws a section
    /// only if that came from its own file.
    async fn apply_channel(&self, db: &Db, channel: Option<Channel>) -> Result<()> {
        let path = self.path.as_ref().map(|path| path.display().to_string());
        if let Some((path, channel)) = path.as_ref().zip(channel) {
            self.shown.lock().has_channel = true;
            let saved = save_from_file(db, path, channel).await;
            self.state.lock().applied_channel |= saved.is_ok();
            return saved;
        }
        let stored = channels::load(db, ChannelId::PLATFORM).await?;
        let applied_here = self.state.lock().applied_channel;
        if applied_here || self.only_replica || path.is_some() && path == stored.file_path {
            if forget_file(db).await? {
                tracing::warn!(
                    "the configuration file no longer has `channels.a2a`, so what the API saved is in force"
                );
            }
        } else if stored.from_file {
            tracing::warn!(
                file = stored.file_path,
                "the channel stays as another replica's file set it; if none has that file, run `portico forget-config-file`"
            );
        }
        self.shown.lock().has_channel = false;
        self.state.lock().applied_channel = false;
        Ok(())
    }

    async fn act_on(&self, db: &Db, reading: Result<Contents, String>) -> Result<()> {
        let problem = match &reading {
            Ok(contents) => {
                self.catalog.replace(contents.catalog.clone());
                match self.apply_channel(db, contents.channel.clone()).await {
                    Err(error) if error.code == Code::Unavailable => return Err(error),
                    saved => saved.err().map(|error| error.message),
                }
            }
            Err(problem) => Some(problem.clone()),
        };
        if let Some(problem) = &problem {
            tracing::error!(problem, "the configuration file was refused; the one before it stays in force");
        }
        self.shown.lock().problem = problem;
        self.state.lock().handled = Some(reading);
        Ok(())
    }
}
