//! Opens the database that the settings name, outside or embedded, and finds the key that seals its secrets.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::embedded::{Embedded, Sharing};
use super::{Pools, key_rotation};
use crate::base::config::{self, Storage};
use crate::base::secrets::{MasterKey, Secret};

pub(crate) struct Database {
    pub(crate) pools: Pools,
    embedded: Option<Embedded>,
}

impl Database {
    pub(crate) async fn open(storage: &Storage, sharing: Sharing) -> anyhow::Result<Self> {
        let (options, embedded) = match &storage.database_url {
            Some(url) => (url.expose().parse().context("PORTICO_DATABASE_URL is not a Postgres URL")?, None),
            None => {
                let embedded = Embedded::open(&data_dir(storage)?, sharing).await?;
                (embedded.connect_options(), Some(embedded))
            }
        };
        Ok(Self { pools: Pools::connect(options).await?, embedded })
    }

    /// Fails if this database's secrets were sealed under another key.
    pub(crate) async fn master_key(&self, storage: &Storage) -> anyhow::Result<MasterKey> {
        let key = match (&storage.secret_key, &self.embedded) {
            (Some(encoded), _) => MasterKey::decode("PORTICO_SECRET_KEY", encoded.expose())?,
            (None, Some(_)) => key_file(&data_dir(storage)?.join("secret.key"))?,
            (None, None) => anyhow::bail!(
                "PORTICO_SECRET_KEY is required with PORTICO_DATABASE_URL. Make one with: openssl rand -base64 32"
            ),
        };
        let previous = storage.previous_secret_key.as_ref().map(Secret::expose).filter(|encoded| !encoded.is_empty());
        let previous = previous.map(|encoded| MasterKey::decode("PORTICO_PREVIOUS_SECRET_KEY", encoded)).transpose()?;
        let key = key.with_previous(previous);
        key_rotation::enrol(&self.pools.general, &key).await?;
        Ok(key)
    }

    pub(crate) async fn supervise(&self) -> anyhow::Result<()> {
        match &self.embedded {
            Some(embedded) => embedded.supervise().await,
            None => std::future::pending().await,
        }
    }

    /// Stops the embedded Postgres, if this process started it.
    pub(crate) async fn close(self) -> anyhow::Result<()> {
        match self.embedded {
            Some(embedded) => embedded.stop().await,
            None => Ok(()),
        }
    }
}

pub(crate) fn data_dir(storage: &Storage) -> anyhow::Result<PathBuf> {
    if let Some(dir) = &storage.data_dir {
        return Ok(std::path::absolute(dir)?);
    }
    if nix::unistd::geteuid().is_root() {
        return Ok("/var/lib/portico".into());
    }
    Ok(config::user_data_home().context("there is no home directory; set PORTICO_DATA_DIR")?.join("portico"))
}

fn key_file(path: &Path) -> anyhow::Result<MasterKey> {
    if !path.exists() {
        let draft = path.with_extension("new");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        writeln!(file, "{}", MasterKey::generate_encoded())?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        fs::File::open(path.parent().unwrap_or(path))?.sync_all()?;
    }
    let name = path.display().to_string();
    MasterKey::decode(&name, &fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?)
}
