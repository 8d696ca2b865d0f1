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
use crate::features::mail::MailQueue;
use crate::features::oauth::documents::Documents;
use crate::features::payments::stripe::Stripe;
use crate::features::signing::Keyring;
use crate::features::usage::reader::ReportReader;
use crate::model::ids::OrgId;
use crate::runtime::Services;
use crate::store::Db;
use crate::store::health::Health;
use crate::store::spool::Spool;

pub(crate) struct App {
    pub(crate) settings: Settings,
    /// Without a trailing slash.
    pub(crate) base_url: String,
    /// As cards give it, if gRPC is on.
    pub(crate) grpc_address: Option<String>,
    pub(crate) db: Db,
    pub(crate) reports: ReportReader,
    /// A small pool for long work, such as exports and indexing.
    pub(crate) bulk: Db,
    pub(crate) exports: Spool,
    pub(crate) documents: DocumentSlots,
    pub(crate) health: Health,
    pub(crate) memory: Arc<Budget>,
    pub(crate) master_key: MasterKey,
    pub(crate) outbound: Outbound,
    pub(crate) services: Services,
    pub(crate) gate: Gate,
    pub(crate) client_documents: Documents,
    pub(crate) management_limits: ManagementLimits,
    pub(crate) engine: Arc<Engine>,
    pub(crate) signing: Keyring,
    pub(crate) webhooks: Arc<Dispatcher>,
    /// `None` if mail is off.
    pub(crate) mail: Option<MailQueue>,
    /// `None` if paying is off.
    pub(crate) stripe: Option<Stripe>,
    pub(crate) config_file: SharedFileState,
    pub(crate) jobs: BackgroundJobs,
    pub(crate) passwords: PasswordCheck,
}

impl App {
    pub(crate) async fn check_ready(&self) -> Result<()> {
        self.engine.ensure_running()?;
        self.health.unless_lost(async { Ok(self.db.ping().await?) }).await
    }
}

pub(crate) fn app_of(request: &HttpRequest) -> Data<App> {
    request.app_data::<Data<App>>().expect("the server registers its App").clone()
}

/// Shares out the connections that the management routes use.
pub(crate) struct ManagementLimits {
    /// Bounds the lookups of one login token at a time. That is a request's first query, and it waits for a connection
    /// behind the requests already let in, so a flood from one login is let in only as fast as it is served.
    pub(crate) logins: KeyedSemaphore<TokenHash>,
    /// An organization's changes take its lock one by one, and wait for it here without a connection.
    pub(crate) changes: KeyedSemaphore<OrgId>,
    /// An organization's whole configuration is read or planned once at a time.
    pub(crate) configurations: KeyedSemaphore<OrgId>,
    /// Anyone can begin a sign-in, and each is a request to the organization's provider.
    pub(crate) sign_ins: KeyedSemaphore<OrgId>,
    /// Requests to Stripe, where all organizations share the operator's rate limit.
    pub(crate) payments: KeyedSemaphore<OrgId>,
}

impl Default for ManagementLimits {
    fn default() -> Self {
        Self {
            logins: KeyedSemaphore::new(4),
            changes: KeyedSemaphore::new(1),
            configurations: KeyedSemaphore::new(1),
            sign_ins: KeyedSemaphore::new(8),
            payments: KeyedSemaphore::new(2),
        }
    }
}
