//! Puts the parts together, and serves them.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;

use actix_web::middleware::from_fn;
use actix_web::web::Data;
use anyhow::Context;
use socket2::{Domain, Socket, Type};

use super::{cors, routes};
use crate::api::app::{App, ManagementLimits};
use crate::api::idempotency;
use crate::base::config::Settings;
use crate::base::http::routes::Routes;
use crate::base::jobs::BackgroundJobs;
use crate::base::limits::SharedWindows;
use crate::base::memory::Budget;
use crate::base::outbound::Outbound;
use crate::base::secrets::MasterKey;
use crate::doors::a2a::grpc;
use crate::engine::outbox::dispatch::Dispatcher;
use crate::engine::outbox::mail::Smtp;
use crate::engine::revocation::support;
use crate::engine::{Engine, erasure};
use crate::features::access::gate::Gate;
use crate::features::auth::password_check::PasswordCheck;
use crate::features::auth::throttle;
use crate::features::billing::{alerts, ledger_blocks};
use crate::features::knowledge::slots::DocumentSlots;
use crate::features::mail::{MailQueue, notices};
use crate::features::oauth::documents::Documents;
use crate::features::oauth::sessions;
use crate::features::payments::pending;
use crate::features::payments::stripe::Stripe;
use crate::features::signing::Keyring;
use crate::features::stats::totals;
use crate::features::usage::reader::ReportReader;
use crate::runtime::acp::pool::Pool;
use crate::runtime::{Services, acp};
use crate::store::Pools;
use crate::store::queues::Queues;
use crate::store::spool::Spool;

const BACKLOG: i32 = 4096;
/// How long connections get to send their last words, once the engine has stopped.
const LAST_WRITES: std::time::Duration = std::time::Duration::from_secs(1);
pub(crate) async fn start(
    settings: Settings,
    pools: Pools,
    master_key: MasterKey,
    listeners: &Listeners,
) -> anyhow::Result<Data<App>> {
    let address = reachable(&listeners.http)?;
    let grpc_address = listeners.grpc.as_ref().map(reachable).transpose()?;
    let db = pools.general.clone();
    let outbound = Outbound::new(settings.egress_allow.clone());
    let jobs = BackgroundJobs::default();
    let signing = Keyring::new(db.clone(), master_key.clone());
    let health = pools.health.clone();
    pools.watch(&jobs);
    let gate = Gate::new(db.clone(), health.clone(), outbound.clone(), master_key.clone());
    let windows = match settings.redis_url.as_ref().filter(|url| !url.expose().is_empty()) {
        Some(url) => Some(SharedWindows::start(url, &jobs).await?),
        None => None,
    };
    let memory = Arc::new(Budget::new(settings.memory_budget));
    let webhooks =
        Dispatcher::start(&jobs, db.clone(), outbound.clone(), master_key.clone(), signing.clone(), memory.clone());
    let outbox = webhooks.waker();
    let queues = Queues::watched(&jobs, db.clone());
    alerts::watch(&queues, db.clone());
    erasure::watch(&queues, db.clone());
    support::watch(&queues, db.clone());
    throttle::prune_regularly(&jobs, db.clone());
    totals::keep_up(&jobs, db.clone());
    let acp = Pool::start(&settings, &jobs);
    acp::erasure::watch(&jobs, acp.clone(), db.clone());
    let base_url = settings.base_url.clone().unwrap_or_else(|| format!("http://{address}"));
    sessions::prune_regularly(&jobs, db.clone());
    idempotency::prune_regularly(&jobs, db.clone());
    let mail = Smtp::from_settings(&settings)?.map(|smtp| {
        let queue = MailQueue::new(master_key.clone(), base_url.clone());
        notices::watch(&jobs, db.clone(), queue.clone());
        smtp.start(&jobs, db.clone(), master_key.clone());
        queue
    });
    ledger_blocks::keep_up(&jobs, db.clone());
    let stripe = Stripe::from_settings(&settings, &outbound);
    if let Some(stripe) = &stripe {
        pending::watch(&jobs, db.clone(), stripe.clone());
    }
    let services = Services::new(db.clone(), outbound.clone(), master_key.clone(), &base_url, acp);
    Ok(Data::new(App {
        grpc_address: grpc_address.map(|address| settings.grpc_public_address.clone().unwrap_or(address.to_string())),
        base_url,
        engine: Engine::start(&pools, gate.clone(), services.clone(), windows, outbox, memory.clone(), jobs.clone()),
        client_documents: Documents::new(outbound.clone()),
        config_file: Arc::default(),
        memory,
        services,
        signing,
        webhooks,
        mail,
        stripe,
        jobs,
        settings,
        db,
        reports: ReportReader::new(pools.reports),
        bulk: pools.bulk,
        exports: Spool::default(),
        documents: DocumentSlots::default(),
        master_key,
        outbound,
        gate,
        management_limits: ManagementLimits::default(),
        passwords: PasswordCheck::default(),
        health,
    }))
}

pub(crate) struct Listeners {
    pub(crate) http: TcpListener,
    pub(crate) grpc: Option<TcpListener>,
}

impl Listeners {
    pub(crate) fn open(settings: &Settings) -> anyhow::Result<Self> {
        let grpc = settings.grpc_listen.as_deref().filter(|address| !address.is_empty());
        let grpc = grpc.map(|address| listen(address, "PORTICO_GRPC_LISTEN")).transpose()?;
        Ok(Self { http: listen(&settings.listen, "PORTICO_LISTEN")?, grpc })
    }
}

/// An address at which this machine can reach the listener.
fn reachable(listener: &TcpListener) -> std::io::Result<SocketAddr> {
    let address = listener.local_addr()?;
    Ok(if address.ip().is_unspecified() { (std::net::Ipv4Addr::LOCALHOST, address.port()).into() } else { address })
}

fn listen(address: &str, setting: &str) -> anyhow::Result<TcpListener> {
    let bind = || -> anyhow::Result<TcpListener> {
        let address = address.to_socket_addrs()?.next().context("the name has no address")?;
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        // Connections inherit both. The timeout drops a subscriber that has stopped reading.
        socket.set_tcp_nodelay(true)?;
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(Some(std::time::Duration::from_secs(60)))?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    };
    bind().with_context(|| format!("cannot listen on {address} ({setting})"))
}

/// Serves until `signal` returns, then lets the engine finish or hand over its runs. A second signal cuts that short.
pub(crate) async fn serve(app: Data<App>, listeners: Listeners, mut signal: impl AsyncFnMut()) -> anyhow::Result<()> {
    let engine = app.engine.clone();
    let drain = app.settings.drain;
    let mut grpc = tokio::task::JoinSet::new();
    if let Some(listener) = listeners.grpc {
        grpc.spawn(grpc::serve(app.clone(), listener));
    }
    let routes = move || {
        actix_web::App::new()
            .app_data(app.clone())
            .configure(|config| routes::configure(&mut Routes::Served(config)))
            .wrap(cors::policy())
            .wrap(from_fn(routes::around_request))
    };
    let server = actix_web::HttpServer::new(routes)
        .keep_alive(std::time::Duration::from_secs(75))
        // A client that opens thousands of connections at once can be slow to send on the last ones.
        .client_request_timeout(std::time::Duration::from_secs(30))
        .disable_signals()
        .shutdown_timeout(LAST_WRITES.as_secs())
        .listen(listeners.http)?
        .run();
    let handle = server.handle();
    let mut server = tokio::spawn(server);
    tokio::select! {
        failed = &mut server => return Ok(failed??),
        Some(failed) = grpc.join_next() => return failed?,
        () = signal() => {}
    }
    engine.shut_down(async { tokio::time::timeout(drain, signal()).await.unwrap_or_default() }).await;
    tokio::join!(handle.stop(true), tokio::time::timeout(LAST_WRITES, grpc.join_next())).1.ok();
    Ok(server.await??)
}
