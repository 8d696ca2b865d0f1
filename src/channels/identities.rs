//! Identities: the users of an issuer whom an organization has provisioned.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;
use uuid::Uuid;

use super::config::check_claim;
use super::revocation;
use crate::app::App;
use crate::audit::Change;
use crate::auth::extract::InOrg;
use crate::auth::permission::{ManageTrust, ReadSettings};
use crate::auth::users;
use crate::clock;
use crate::db::Db;
use crate::entity::identity::{Column, Entity, Model};
use crate::entity::{membership, user};
use crate::error::{Code, Error, Result};
use crate::http::body::Body;
use crate::http::listing::{Page, Paging, Query};
use crate::http::{Created, PathParams, created, no_content};

pub fn configure(config: &mut ServiceConfig) {
    config.service(create_identity).service(list_identities).service(delete_identity);
}

pub async fn exists(db: &impl ConnectionTrait, org_id: Uuid, issuer: &str, subject: &str) -> Result<bool> {
    let identities = Entity::find().filter(Column::OrgId.eq(org_id));
    Ok(identities.filter(Column::Issuer.eq(issuer)).filter(Column::Subject.eq(subject)).one(db).await?.is_some())
}

pub async fn member_with_email(db: &impl ConnectionTrait, org_id: Uuid, email: &str) -> Result<Option<user::Model>> {
    let Some(user) = users::by_email(db, email).await? else { return Ok(None) };
    Ok(membership::Entity::find_by_id((org_id, user.id)).one(db).await?.map(|_| user))
}

/// Links a token's user to the member who has its verified email. Gives whether there is a link now.
pub async fn link_by_email(db: &Db, org_id: Uuid, issuer: &str, subject: &str, email: &str) -> Result<bool> {
    let Some(member) = member_with_email(db, org_id, email).await? else { return Ok(false) };
    let change = Change::in_org(db, &member, org_id).await?;
    if member_with_email(&change.txn, org_id, email).await?.is_none() {
        return Ok(false);
    }
    if !exists(&change.txn, org_id, issuer, subject).await? {
        insert(&change, "identity.linked_by_email", org_id, issuer, subject, Some(member)).await?;
    }
    change.commit().await.map(|()| true)
}

async fn insert(
    change: &Change,
    action: &str,
    org_id: Uuid,
    issuer: &str,
    subject: &str,
    member: Option<user::Model>,
) -> Result<Model> {
    let (user_id, email) = member.map(|member| (member.id, member.email)).unzip();
    let (issuer, subject) = (issuer.to_owned(), subject.to_owned());
    let identity = Model { id: Uuid::now_v7(), org_id, issuer, subject, user_id, email, created_at: clock::now() };
    change.record(action, identity.id, audit_detail(&identity)).await?;
    Ok(identity.into_active_model().insert(&change.txn).await?)
}

fn audit_detail(identity: &Model) -> Value {
    json!({"issuer": identity.issuer, "subject": identity.subject, "email": identity.email})
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewIdentity {
    /// The `iss` claim.
    issuer: String,
    /// The value of the issuer's user claim.
    subject: String,
    /// A member's. The identity then ends with the membership. Without it, the user is a caller only.
    email: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Identity {
    id: Uuid,
    issuer: String,
    subject: String,
    user_id: Option<Uuid>,
    email: Option<String>,
    created_at: DateTime<Utc>,
}

impl From<Model> for Identity {
    fn from(Model { id, issuer, subject, user_id, email, created_at, .. }: Model) -> Self {
        Self { id, issuer, subject, user_id, email, created_at }
    }
}

/// Provision a user of an issuer
#[utoipa::path(tag = "channels", request_body = NewIdentity, responses((status = 201, body = Identity)))]
#[post("/api/v1/orgs/{org}/identities")]
async fn create_identity(app: Data<App>, org: InOrg<ManageTrust>, body: Body) -> Result<Created<Identity>> {
    let NewIdentity { issuer, subject, email } = body.json().await?;
    check_claim("issuer", Some(&issuer))?;
    check_claim("subject", Some(&subject))?;
    let change = org.change(&app.db).await?;
    let no_member = || Error::invalid("email", "is not a member's. Leave it out to provision a caller only");
    let member = match email {
        Some(email) => Some(member_with_email(&change.txn, org.id, &email).await?.ok_or_else(no_member)?),
        None => None,
    };
    if exists(&change.txn, org.id, &issuer, &subject).await? {
        return Err(Error::invalid("subject", "is already provisioned for this issuer").with_code(Code::Conflict));
    }
    let identity = insert(&change, "identity.created", org.id, &issuer, &subject, member).await?;
    change.commit().await?;
    Ok(created(identity.into()))
}

/// The provisioned users
#[utoipa::path(tag = "channels", params(Paging), responses((status = 200, body = Page<Identity>)))]
#[get("/api/v1/orgs/{org}/identities")]
async fn list_identities(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Identity>>> {
    let identities = Entity::find().filter(Column::OrgId.eq(org.id));
    Ok(Json(query.paging()?.newest_first::<Uuid, _>(&app.db, identities, Column::Id).await?.map(Identity::from)))
}

/// Deprovision a user
///
/// Where the channel requires linked users, their open tasks are cancelled.
#[utoipa::path(tag = "channels", responses((status = 204)))]
#[delete("/api/v1/orgs/{org}/identities/{identity}")]
async fn delete_identity(app: Data<App>, org: InOrg<ManageTrust>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let named = Entity::find_by_id(path.id("identity", "identity")?).filter(Column::OrgId.eq(org.id));
    let identity = named.one(&change.txn).await?.ok_or_else(|| Error::not_found("identity"))?;
    change.record("identity.deleted", identity.id, audit_detail(&identity)).await?;
    identity.delete(&change.txn).await?;
    revocation::links_removed(&change.txn, org.id).await?;
    change.commit().await?;
    Ok(no_content())
}
