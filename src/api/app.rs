//! The parts of a running server, which every handler is given. Nothing below the handlers sees it.

use std::sync::Arc;

use actix_web::HttpRequest;
use actix_web::web::Data;

use crate::base::config::Settings;
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::memory::Budget;
use crate::base::outbound::Outbound;
use crate::base::secrets::{MasterKey, TokenHash};
use crate::engine::Engine;
use crate::engine::outbox::dispatch::Dispatcher;
use crate::features::access::gate::Gate;
use crate::features::auth::password_check::PasswordCheck;
use crate::features::channels::file_state::SharedFileState;
use crate::features::knowledge::slots::DocumentSlots;
use crate::features::signing::Keyring;
use crate::features::usage::reader::ReportReader;
use crate::model::ids::OrgId;
use crate::runtime::Services;
use crate::store::Db;
use crate::store::health::Health;
use crate::store::spool::Spool;

pub struct App {
    pub settings: Settings,
    /// Without a trailing slash.
    pub base_url: String,
    /// As cards give it, if gRPC is on.
    pub grpc_address: Option<String>,
    pub db: Db,
    pub reports: ReportReader,
    /// A small pool for long work, such as exports and indexing.
    pub bulk: Db,
    pub exports: Spool,
    pub documents: DocumentSlots,
    pub health: Health,
    pub memory: Arc<Budget>,
    pub master_key: MasterKey,
    pub outbound: Outbound,
    pub services: Services,
    pub gate: Gate,
    pub management_limits: ManagementLimits,
    pub engine: Arc<Engine>,
    pub signing: Keyring,
    pub webhooks: Arc<Dispatcher>,
    pub config_file: SharedFileState,
    pub jobs: BackgroundJobs,
    pub passwords: PasswordCheck,
}

impl App {
    pub async fn check_ready(&self) -> Result<()> {
        self.engine.ensure_running()?;
        self.health.unless_lost(async { Ok(self.db.ping().await?) }).await
    }
}

pub fn app_of(request: &HttpRequest) -> Data<App> {
    request.app_data::<Data<App>>().expect("the server registers its App").clone()
}

/// Shares out the connections that the management routes use.
pub struct ManagementLimits {
    /// Bounds the lookups of one login token at a time. That is a request's first query, and it waits for a connection
    /// behind the requests already let in, so a flood from one login is let in only as fast as it is served.
    pub logins: KeyedSemaphore<TokenHash>,
    /// An organization's changes take its lock one by one, and wait for it here without a connection.
    pub changes: KeyedSemaphore<OrgId>,
}

impl Default for ManagementLimits {
    fn default() -> Self {
        Self { logins: KeyedSemaphore::new(4), changes: KeyedSemaphore::new(1) }
    }
}
