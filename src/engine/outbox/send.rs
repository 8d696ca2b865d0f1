//! One attempt at one delivery, and what follows from it.

use std::time::{Duration, Instant};

use reqwest::{Method, StatusCode};
use sea_orm::{ActiveEnum, ConnectionTrait, EntityTrait, FromQueryResult};
use url::Url;

use super::dispatch::Dispatcher;
use super::{BACKOFF, payloads};
use crate::base::error::{Code, Error, OrInternal, Result};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{HttpError, Outbound, UrlTrust};
use crate::base::telemetry::metrics::METRICS;
use crate::features::webhooks::credentials::Credentials;
use crate::features::webhooks::signature;
use crate::model::enums::DeliveryStatus;
use crate::model::ids::{OrgId, TaskId, WebhookDeliveryId, WebhookEndpointId};
use crate::protocol::version::Version;
use crate::store::entity::webhook_endpoint;
use crate::store::{LEASE, sql};

const TIMEOUT: Duration = Duration::from_secs(10);
/// An attempt that took longer than this to prepare could outlast its lease, so it renews that first.
const RENEW_AFTER: Duration = Duration::from_secs(2);

/// A delivery whose lease this process holds.
#[derive(FromQueryResult)]
pub(crate) struct LeasedDelivery {
    pub(crate) id: WebhookDeliveryId,
    org_id: OrgId,
    endpoint_id: WebhookEndpointId,
    task_id: Option<TaskId>,
    seq: Option<i32>,
    has_payload: bool,
    failures: i32,
    epoch: i32,
}

/// A request that is ready to go.
struct Post {
    endpoint: webhook_endpoint::Model,
    url: Url,
    credentials: Credentials,
    signature: [(&'static str, String); 3],
    payload: String,
}

impl Post {
    async fn send(self, outbound: &Outbound) -> Result<StatusCode, HttpError> {
        let trust = UrlTrust::of(self.endpoint.set_by_operator, Purpose::Webhook);
        let media_type =
            if self.endpoint.version == Some(Version::V1) { "application/a2a+json" } else { "application/json" };
        let mut request = outbound.request(trust, Method::POST, &self.url)?.header("content-type", media_type);
        for (name, value) in self.signature {
            request = request.header(name, value);
        }
        Ok(self.credentials.attach(request).body(self.payload).timeout(TIMEOUT).send().await?.status())
    }
}

impl LeasedDelivery {
    /// If this fails before the outcome is stored, the lease lapses and the delivery is tried again.
    pub(crate) async fn attempt(self, dispatcher: &Dispatcher) -> Result<()> {
        let leased_at = Instant::now();
        let worker = dispatcher.workers.take(self.org_id).await?;
        let post = self.prepare(dispatcher).await;
        if leased_at.elapsed() > RENEW_AFTER && !self.renew_lease(&dispatcher.db).await? {
            return Ok(());
        }
        drop(worker);

        let started = Instant::now();
        let outcome = match post {
            Ok(post) => post.send(&dispatcher.outbound).await.map_err(|error| error.to_string()),
            Err(error) if error.code == Code::Unavailable => return Err(error),
            // It fails like any attempt, so it shows in the list and holds up only its own endpoint.
            Err(error) => Err(format!("it could not be prepared: {error}")),
        };
        let took = started.elapsed();
        let _worker = dispatcher.workers.take(self.org_id).await?;
        self.store(&dispatcher.db, outcome, took).await
    }

    async fn prepare(&self, dispatcher: &Dispatcher) -> Result<Post> {
        let db = &dispatcher.db;
        // The dispatcher serves every organization, and takes the endpoint's id from the delivery's own row.
        let endpoint = webhook_endpoint::Entity::find_by_id(self.endpoint_id).one(db).await?;
        let endpoint = endpoint.ok_or_else(|| Error::not_found("push config"))?;
        let payload = match (self.has_payload, self.task_id, self.seq, endpoint.version) {
            (false, Some(task_id), Some(seq), Some(version)) => {
                payloads::write(db, self.id, task_id, seq, version).await?
            }
            _ => payloads::read(db, self.id).await?,
        };
        let keys = dispatcher.keyring.webhook_keys().await?;
        let id = self.id;
        let audience = endpoint.audience;
        let generations = dispatcher.keyring.generations(audience).await?;
        let sign = move || (signature::headers(&keys, audience, &generations, id, &payload), payload);
        let (signature, payload) = tokio::task::spawn_blocking(sign).await.or_internal()?;
        let credentials = Credentials::of(&endpoint, &dispatcher.master_key)?;
        Ok(Post {
            url: credentials.url.as_ref().unwrap_or(&endpoint.url).parse().or_internal()?,
            credentials,
            endpoint,
            signature,
            payload,
        })
    }

    /// Gives false if another attempt has taken it.
    async fn renew_lease(&self, db: &impl ConnectionTrait) -> Result<bool> {
        const RENEW: &str =
            "UPDATE webhook_delivery SET due_at = now() + make_interval(secs => $3) WHERE id = $1 AND epoch = $2";
        let values = [self.id.into(), self.epoch.into(), LEASE.as_secs_f64().into()];
        Ok(db.execute_raw(sql(RENEW, values)).await?.rows_affected() > 0)
    }

    async fn store(
        &self,
        db: &impl ConnectionTrait,
        outcome: Result<StatusCode, String>,
        took: Duration,
    ) -> Result<()> {
        // The deliveries behind this one move with it, so that polls do not keep finding them due but blocked.
        const STORE: &str = "
            WITH stored AS (
                UPDATE webhook_delivery
                SET status = $3, failures = failures + ($3 <> 'delivered')::integer, due_at = now() + make_interval(secs => $4)
                WHERE id = $1 AND epoch = $2 RETURNING id, endpoint_id, position, due_at
            ), behind AS (
                UPDATE webhook_delivery d SET due_at = s.due_at FROM stored s
                WHERE d.endpoint_id = s.endpoint_id AND d.position > s.position AND d.status = 'pending' AND d.epoch = 0
            )
            INSERT INTO webhook_attempt (delivery_id, epoch, http_status, error, duration_ms)
            SELECT id, $2, $5, $6, $7 FROM stored";
        let (status, wait_seconds) = match (&outcome, BACKOFF.get(self.failures as usize)) {
            (Ok(answer), _) if answer.is_success() => (DeliveryStatus::Delivered, 0.0),
            (Ok(StatusCode::GONE), _) | (_, None) => (DeliveryStatus::Failed, 0.0),
            (_, Some(wait)) => (DeliveryStatus::Pending, f64::from(*wait) * (1.0 + fastrand::f64() / 10.0)),
        };
        let values = [
            self.id.into(),
            self.epoch.into(),
            status.to_value().into(),
            wait_seconds.into(),
            outcome.as_ref().ok().map(|answer| i32::from(answer.as_u16())).into(),
            outcome.err().into(),
            (took.as_millis() as i32).into(),
        ];
        METRICS.webhook_attempts.get_or_create(&[("status", status.to_value())]).inc();
        db.execute_raw(sql(STORE, values)).await?;
        Ok(())
    }
}
