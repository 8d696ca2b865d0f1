//! An organization's own webhooks: one URL for each kind of event.

use chrono::{DateTime, Utc};
use sea_orm::{ConnectionTrait, EntityTrait};
use serde_json::{Value, json};

use crate::base::error::Result;
use crate::base::secrets::fingerprint;
use crate::model::ids::{OrgId, TaskId, WebhookEndpointId};
use crate::store::entity::webhook_endpoint::{Entity, Model};
use crate::store::{json_param, sql};

#[derive(Clone, Copy)]
pub(crate) struct Topic {
    pub(crate) name: &'static str,
    event_type: &'static str,
}

pub(crate) const APPROVALS: Topic = Topic { name: "approvals", event_type: "approval.requested" };
pub(crate) const LOW_BALANCE: Topic = Topic { name: "low_balance", event_type: "balance.low" };
/// It goes to the same URL, which is the billing settings' `webhook_url`.
pub(crate) const BUDGETS: Topic = Topic { event_type: "budget.reached", ..LOW_BALANCE };

impl Topic {
    pub(crate) fn endpoint_id(self, org_id: OrgId) -> WebhookEndpointId {
        WebhookEndpointId::from_uuid(fingerprint(&[org_id.as_bytes(), self.name.as_bytes()]))
    }

    pub(crate) async fn endpoint(self, db: &impl ConnectionTrait, org_id: OrgId) -> Result<Option<Model>> {
        Ok(Entity::find_by_id(self.endpoint_id(org_id)).one(db).await?)
    }

    /// Whether there was one.
    pub(crate) async fn remove(self, db: &impl ConnectionTrait, org_id: OrgId) -> Result<bool> {
        Ok(Entity::delete_by_id(self.endpoint_id(org_id)).exec(db).await?.rows_affected > 0)
    }

    /// Does nothing for an organization that has set no URL.
    pub(crate) async fn announce(
        self,
        db: &impl ConnectionTrait,
        org_id: OrgId,
        task_id: Option<TaskId>,
        at: DateTime<Utc>,
        data: Value,
    ) -> Result<()> {
        const QUEUE: &str = "
            INSERT INTO webhook_delivery (org_id, endpoint_id, payload, task_id, event)
            SELECT org_id, id, $2, $3, $4 FROM webhook_endpoint WHERE id = $1";
        let payload = json!({"type": self.event_type, "timestamp": at, "data": data});
        let values = [self.endpoint_id(org_id).into(), json_param(&payload), task_id.into(), self.event_type.into()];
        db.execute_raw(sql(QUEUE, values)).await?;
        Ok(())
    }
}
