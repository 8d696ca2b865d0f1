//! An organization's own webhooks: one URL for each kind of news.

use chrono::{DateTime, Utc};
use sea_orm::{ConnectionTrait, EntityTrait};
use serde_json::{Value, json};
use uuid::Uuid;

use super::credentials::Credentials;
use crate::app::App;
use crate::auth::extract::InOrg;
use crate::auth::permission::Permission;
use crate::clock;
use crate::db::{json_param, sql};
use crate::entity::webhook_endpoint::{Entity, Model};
use crate::error::Result;
use crate::outbound::Reach;
use crate::outbound::policy::Purpose;
use crate::secrets::{Secret, fingerprint, urls};

#[derive(Clone, Copy)]
pub struct Topic {
    pub name: &'static str,
    event_type: &'static str,
}

pub const APPROVALS: Topic = Topic { name: "approvals", event_type: "approval.requested" };
pub const LOW_BALANCE: Topic = Topic { name: "low_balance", event_type: "balance.low" };

impl Topic {
    fn endpoint_id(self, org_id: Uuid) -> Uuid {
        fingerprint(&[org_id.as_bytes(), self.name.as_bytes()])
    }

    /// An endpoint that is ready to save. Its address is looked up, so this comes before any lock. The URL
    /// that is shown stands for the one that is stored.
    pub async fn checked_endpoint(
        self,
        app: &App,
        org: &InOrg<impl Permission>,
        (field, url): (&str, &str),
        token: Option<Secret>,
    ) -> Result<Model> {
        let (id, set_by_operator) = (self.endpoint_id(org.id), org.login.user.platform_admin);
        let stored = self.endpoint(&app.db, org.id).await?.filter(|stored| stored.url == url.trim());
        let kept =
            stored.map(|stored| Credentials::of(&stored, &app.master_key)).transpose()?.and_then(|kept| kept.url);
        let reach = Reach::of(set_by_operator, Purpose::Webhook);
        let url = app.outbound.check(field, kept.as_deref().unwrap_or(url), reach).await?.to_string();
        let shown = urls::shown(&url);
        let mut credentials = Credentials::checked(token, None, None)?;
        credentials.url = (shown != url).then_some(url);
        Ok(Model {
            id,
            org_id: org.id,
            task_id: None,
            agent_id: None,
            caller_id: None,
            name: self.name.into(),
            url: shown,
            set_by_operator,
            version: None,
            audience: id,
            scheme: None,
            sealed_credentials: credentials.seal(&app.master_key, id),
            sealed_for: id,
            created_at: clock::now(),
        })
    }

    pub async fn endpoint(self, db: &impl ConnectionTrait, org_id: Uuid) -> Result<Option<Model>> {
        Ok(Entity::find_by_id(self.endpoint_id(org_id)).one(db).await?)
    }

    /// Whether there was one.
    pub async fn remove(self, db: &impl ConnectionTrait, org_id: Uuid) -> Result<bool> {
        Ok(Entity::delete_by_id(self.endpoint_id(org_id)).exec(db).await?.rows_affected > 0)
    }

    /// Does nothing for an organization that has set no URL.
    pub async fn announce(self, db: &impl ConnectionTrait, org_id: Uuid, at: DateTime<Utc>, data: Value) -> Result<()> {
        const QUEUE: &str = "
            INSERT INTO webhook_delivery (org_id, endpoint_id, payload) SELECT org_id, id, $2 FROM webhook_endpoint WHERE id = $1";
        let payload = json!({"type": self.event_type, "timestamp": at, "data": data});
        db.execute_raw(sql(QUEUE, [self.endpoint_id(org_id).into(), json_param(&payload)])).await?;
        Ok(())
    }
}
