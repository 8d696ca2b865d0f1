//! Reading and replacing an organization's default agent and roles.

use actix_web::web::Data;
use actix_web::{get, put};

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::in_path;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::features::agents::coordination;
use crate::features::agents::coordination::Coordination;
use crate::features::auth::permission::{Manage, ReadSettings};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_coordination).service(set_coordination);
}

/// The default agent and the roles
#[utoipa::path(tag = "coordination", params(in_path::Org), responses((status = 200, body = Coordination), Problem))]
#[get("/api/v1/orgs/{org}/coordination")]
async fn get_coordination(app: Data<App>, org: InOrg<ReadSettings>) -> Result<Tagged<Coordination>> {
    let settings = coordination::load(&app.db, org.id).await?;
    Ok(Tagged(Tag::of(&settings), settings))
}

/// Replace the default agent and the roles
///
/// A key still reaches only the agents that are exposed and granted to it.
#[utoipa::path(
    tag = "coordination",
    params(in_path::Org, IfMatch),
    request_body = Coordination,
    responses((status = 200, body = Coordination), Problem),
)]
#[put("/api/v1/orgs/{org}/coordination")]
async fn set_coordination(
    app: Data<App>,
    org: InOrg<Manage>,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Coordination>> {
    let settings: Coordination = body.json().await?;
    let change = org.change(&app.db).await?;
    if_match.check(Tag::of(&coordination::load(&change.txn, org.id).await?))?;
    coordination::save(&change, org.id, &settings).await?;
    change.commit().await?;
    Ok(Tagged(Tag::of(&settings), settings))
}
