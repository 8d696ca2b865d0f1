//! Where webhooks go: a task's push config, or one of the organization's own.

use sea_orm::entity::prelude::*;

use crate::model::ids::{AgentId, CallerId, OrgId, TaskId, WebhookEndpointId};
use crate::protocol::version::Version;

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "webhook_endpoint")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: WebhookEndpointId,
    pub org_id: OrgId,
    pub task_id: Option<TaskId>,
    pub agent_id: Option<AgentId>,
    pub caller_id: Option<CallerId>,
    /// A push config's id, or an organization's topic.
    pub name: String,
    pub url: String,
    pub set_by_operator: bool,
    pub version: Option<Version>,
    /// Whose signing secret is used.
    pub audience: Uuid,
    pub scheme: Option<String>,
    pub sealed_credentials: Option<Vec<u8>>,
    /// The id that the credentials' encryption is bound to. It cannot be the row's own, which depends on the task and
    /// is not known yet when they are sealed.
    pub sealed_for: Uuid,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

impl Model {
    /// What saving it can change.
    pub(crate) fn settings(&self) -> (&str, Option<&[u8]>) {
        (&self.url, self.sealed_credentials.as_deref())
    }

    /// Only the URL's origin, since a path or a query can be a secret.
    pub(crate) fn receiver(&self) -> String {
        url::Url::parse(&self.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }
}
