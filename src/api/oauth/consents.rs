//! Who has consented to which OAuth client. Owners and admins see everyone's, and a member their own.

use std::collections::HashMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, Select};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content};
use crate::engine::revocation::consents;
use crate::features::auth::permission::{Converse, ManageTrust};
use crate::features::auth::users;
use crate::features::oauth::clients;
use crate::model::ids::{CallerId, ConsentId, OAuthClientId, UserId};
use crate::store::entity::oauth_client;
use crate::store::entity::oauth_consent::{Column, Entity};

pub(super) fn configure(routes: &mut Routes) {
    routes.service(list_consents).service(revoke_consent);
}

#[derive(Serialize, ToSchema)]
struct Consent {
    #[schema(value_type = Uuid)]
    id: ConsentId,
    #[schema(value_type = Uuid)]
    client: OAuthClientId,
    client_name: String,
    #[schema(value_type = Uuid)]
    user_id: UserId,
    email: String,
    /// Whose its tasks and usage are.
    #[schema(value_type = Uuid)]
    caller: CallerId,
    created_at: DateTime<Utc>,
    /// When the client last got a token.
    last_used_at: Option<DateTime<Utc>>,
}

fn visible(org: &InOrg<Converse>) -> Select<Entity> {
    let all = Entity::find().filter(Column::OrgId.eq(org.id));
    if org.rights.has::<ManageTrust>() {
        return all;
    }
    all.filter(Column::UserId.is_in(org.principal.person().map(|login| login.user.id)))
}

/// The consents
#[utoipa::path(tag = "oauth", params(in_path::Org, Paging), responses((status = 200, body = Page<Consent>), Problem))]
#[get("/api/v1/orgs/{org}/oauth-consents")]
async fn list_consents(app: Data<App>, org: InOrg<Converse>, query: Query) -> Result<Json<Page<Consent>>> {
    let page = query.paging()?.newest_first::<ConsentId, _>(&app.db, visible(&org), Column::Id).await?;
    let emails = users::emails(&app.db, page.items.iter().map(|consent| consent.user_id)).await?;
    let on_page = oauth_client::Column::Id.is_in(page.items.iter().map(|consent| consent.client_id));
    let names: HashMap<_, _> = clients::of_org(org.id)
        .filter(on_page)
        .all(&app.db)
        .await?
        .into_iter()
        .map(|client| (client.id, client.name))
        .collect();
    Ok(Json(page.map(|row| Consent {
        id: row.id,
        client: row.client_id,
        client_name: names.get(&row.client_id).cloned().unwrap_or_default(),
        user_id: row.user_id,
        email: emails.get(&row.user_id).cloned().unwrap_or_default(),
        caller: row.caller_id,
        created_at: row.created_at,
        last_used_at: row.last_used_at,
    })))
}

/// Revoke a consent, with its tokens and its open tasks
#[utoipa::path(tag = "oauth", params(in_path::Org, in_path::Consent), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/oauth-consents/{consent}")]
async fn revoke_consent(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<HttpResponse> {
    let is_named = Column::Id.eq(path.id::<ConsentId>("consent", "consent")?);
    let change = org.change(&app.db).await?;
    visible(&org).filter(is_named.clone()).one(&change.txn).await?.ok_or_else(|| Error::not_found("consent"))?;
    consents::revoke_all(&change, org.id, is_named).await?;
    change.commit().await?;
    Ok(no_content())
}
