//! Erasing a caller, or one of its end users.

use std::time::Duration;

use actix_web::web::Data;
use actix_web::{HttpResponse, post};
use serde::Deserialize;
use utoipa::ToSchema;

use super::app::App;
use super::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content};
use crate::engine::erasure::{callers, end_users};
use crate::features::auth::permission::ManageConversations;
use crate::model::end_user::{self, EndUser};

const WAIT_FOR_ERASURE: Duration = Duration::from_secs(5);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(200);

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(erase_caller).service(erase_end_user);
}

/// Erase a caller's name, its end users' names, and all that was said in its tasks
///
/// The id is a key's, a member's or a JWT user's. Its open tasks are cancelled. Its usage and charges stay, and so do
/// its key or membership. It cannot be undone.
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Caller),
    responses(
        (status = 204, description = "Everything has been erased."),
        (status = 202, description = "The name has been erased, and the content soon will be."),
        Problem,
    ),
)]
#[post("/api/v1/orgs/{org}/callers/{caller}/erase")]
async fn erase_caller(app: Data<App>, org: InOrg<ManageConversations>, path: PathParams) -> Result<HttpResponse> {
    let caller_id = path.id("caller", "caller")?;
    let change = org.change(&app.db).await?;
    let caller_ids = callers::begin(&change, org.id, caller_id).await?;
    change.commit().await?;
    let finish = async || {
        let mut is_done = true;
        for caller_id in &caller_ids {
            is_done &= callers::finish(&app.db, org.id, *caller_id).await?;
            is_done &= end_users::finish(&app.db, org.id, Some(*caller_id)).await?;
        }
        Ok(is_done)
    };
    Ok(wait_for_erasure(finish).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EndUserErasure {
    /// The `portico/user`, exactly as the caller gave it.
    #[schema(value_type = EndUser)]
    user: String,
}

/// Erase one of a caller's end users
///
/// It erases their `portico/user`, and all that was said in their tasks. Their open tasks are cancelled. Their usage stays,
/// under the name `Erased`. It cannot be undone.
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Caller),
    request_body = EndUserErasure,
    responses(
        (status = 204, description = "Everything has been erased."),
        (status = 202, description = "The erasure has begun, and soon will be done."),
        Problem,
    ),
)]
#[post("/api/v1/orgs/{org}/callers/{caller}/erase-user")]
async fn erase_end_user(
    app: Data<App>,
    org: InOrg<ManageConversations>,
    path: PathParams,
    body: Body,
) -> Result<HttpResponse> {
    let caller_id = path.id("caller", "caller")?;
    let EndUserErasure { user } = body.json().await?;
    end_user::check("user", &user)?;
    let change = org.change(&app.db).await?;
    end_users::begin(&change, org.id, caller_id, &user).await?;
    change.commit().await?;
    Ok(wait_for_erasure(async || end_users::finish(&app.db, org.id, Some(caller_id)).await).await)
}

/// `finish` gives whether all is done. A background job finishes whatever this does not.
async fn wait_for_erasure(finish: impl AsyncFn() -> Result<bool>) -> HttpResponse {
    let until_done = async {
        while !finish().await? {
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
        Result::<()>::Ok(())
    };
    match tokio::time::timeout(WAIT_FOR_ERASURE, until_done).await {
        Ok(Ok(())) => no_content(),
        _ => HttpResponse::Accepted().finish(),
    }
}
