//! Erasing a caller.

use std::time::Duration;

use actix_web::web::Data;
use actix_web::{HttpResponse, post};
use utoipa_actix_web::service_config::ServiceConfig;

use super::app::App;
use super::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::problem::Problem;
use crate::base::http::{PathParams, in_path, no_content};
use crate::engine::erasure::callers;
use crate::features::auth::permission::ManageConversations;

const WAIT_FOR_ERASURE: Duration = Duration::from_secs(5);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(200);

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(erase_caller);
}

/// Erase a caller's name, and all that was said in its tasks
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
    let finish_all = async {
        for caller_id in caller_ids {
            while !callers::finish(&app.db, org.id, caller_id).await? {
                tokio::time::sleep(LOOK_AGAIN_AFTER).await;
            }
        }
        Ok::<_, Error>(())
    };
    // A background job finishes whatever this does not.
    match tokio::time::timeout(WAIT_FOR_ERASURE, finish_all).await {
        Ok(Ok(())) => Ok(no_content()),
        _ => Ok(HttpResponse::Accepted().finish()),
    }
}
