//! The owner of tasks, conversations and usage, under the name that reports show.

use sea_orm::entity::prelude::*;

use crate::model::enums::CallerKind;
use crate::model::ids::{CallerId, ChannelId, OrgId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "caller")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub org_id: OrgId,
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: CallerId,
    pub kind: CallerKind,
    pub name: String,
    /// The rest is for a caller with a JWT. One through OAuth has a `subject`, the member's email, and an `actor`, the client.
    pub channel_id: Option<ChannelId>,
    pub issuer: Option<String>,
    pub subject: Option<String>,
    pub actor: Option<String>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

impl Model {
    pub(crate) fn named(org_id: OrgId, id: CallerId, kind: CallerKind, name: &str) -> Self {
        Self { org_id, id, kind, name: name.to_owned(), channel_id: None, issuer: None, subject: None, actor: None }
    }
}

/// How a caller is shown beside its id.
#[derive(Clone, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
#[schema(as = CallerDetails)]
pub(crate) struct Details {
    pub caller_kind: CallerKind,
    pub caller_name: String,
    /// For a JWT: its `iss`, its user, and the service that acts for the user.
    pub issuer: Option<String>,
    pub user: Option<String>,
    pub actor: Option<String>,
}

impl From<Model> for Details {
    fn from(row: Model) -> Self {
        Self { caller_kind: row.kind, caller_name: row.name, issuer: row.issuer, user: row.subject, actor: row.actor }
    }
}

pub(crate) async fn details(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    ids: impl IntoIterator<Item = CallerId>,
) -> Result<std::collections::HashMap<CallerId, Details>, DbErr> {
    let callers = Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::Id.is_in(ids)).all(db).await?;
    Ok(callers.into_iter().map(|row| (row.id, row.into())).collect())
}
