//! Provisioning the users of an issuer.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, ModelTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::{Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content};
use crate::engine::revocation::jwt_callers;
use crate::features::auth::permission::{ManageTrust, ReadSettings};
use crate::features::channels::config::{Claim, check_claim};
use crate::features::channels::identities::{self, audit_detail};
use crate::model::audit::AuditAction;
use crate::model::ids::{IdentityId, UserId};
use crate::store::entity::identity::{Column, Entity, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_identity).service(list_identities).service(delete_identity);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewIdentity {
    /// The `iss` claim.
    #[schema(value_type = Claim)]
    issuer: String,
    /// The value of the issuer's user claim.
    #[schema(value_type = Claim)]
    subject: String,
    /// A member's. The identity then ends with the membership. Without it, the user is a caller only.
    email: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Identity {
    #[schema(value_type = Uuid)]
    id: IdentityId,
    issuer: String,
    subject: String,
    #[schema(value_type = Option<Uuid>)]
    user_id: Option<UserId>,
    email: Option<String>,
    created_at: DateTime<Utc>,
}

impl From<Model> for Identity {
    fn from(Model { id, issuer, subject, user_id, email, created_at, .. }: Model) -> Self {
        Self { id, issuer, subject, user_id, email, created_at }
    }
}

/// Provision a user of an issuer
#[utoipa::path(
    tag = "channels",
    params(in_path::Org, Idempotent),
    request_body = NewIdentity,
    responses((status = 201, body = Identity), Problem),
)]
#[post("/api/v1/orgs/{org}/identities")]
async fn create_identity(
    app: Data<App>,
    org: InOrg<ManageTrust>,
    once: Idempotent,
    body: Body,
) -> Result<HttpResponse> {
    let make = async |NewIdentity { issuer, subject, email }| {
        check_claim("issuer", Some(&issuer))?;
        check_claim("subject", Some(&subject))?;
        let change = org.change(&app.db).await?;
        let identity = identities::create(&change, org.id, &issuer, &subject, email.as_deref()).await?;
        Ok((change, Identity::from(identity)))
    };
    once.create(org.id, body, make).await
}

/// The provisioned users
#[utoipa::path(
    tag = "channels",
    params(in_path::Org, Paging),
    responses((status = 200, body = Page<Identity>), Problem),
)]
#[get("/api/v1/orgs/{org}/identities")]
async fn list_identities(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Identity>>> {
    let identities = Entity::find().filter(Column::OrgId.eq(org.id));
    Ok(Json(query.paging()?.newest_first::<IdentityId, _>(&app.db, identities, Column::Id).await?.map(Identity::from)))
}

/// Deprovision a user
///
/// Where the channel requires linked users, their open tasks are cancelled.
#[utoipa::path(tag = "channels", params(in_path::Org, in_path::Identity), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/identities/{identity}")]
async fn delete_identity(app: Data<App>, org: InOrg<ManageTrust>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let named = Entity::find_by_id(path.id::<IdentityId>("identity", "identity")?).filter(Column::OrgId.eq(org.id));
    let identity = named.one(&change.txn).await?.ok_or_else(|| Error::not_found("identity"))?;
    change.record(AuditAction::IdentityDeleted, identity.id, audit_detail(&identity)).await?;
    identity.delete(&change.txn).await?;
    jwt_callers::links_removed(&change.txn, org.id).await?;
    change.commit().await?;
    Ok(no_content())
}
