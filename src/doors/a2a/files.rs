//! Serves a remote agent's files to the caller of the task that made them, through whichever door that caller came.

use actix_web::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY};
use actix_web::web::Data;
use actix_web::{HttpResponse, get};

use crate::api::app::App;
use crate::base::error::Result;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, credential, in_path};
use crate::base::outbound;
use crate::features::access::gate::credentials_required;
use crate::runtime::remote::files::MAX_FILE_BYTES;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_task_file);
}

/// A file that a remote agent's task links to
///
/// It is served to the task's caller, and to the organization's owners and admins, for as long as the task is kept.
#[utoipa::path(
    tag = "a2a",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Task, in_path::File),
    responses((status = 200, description = "The file, as an attachment.", content_type = "*/*"), Problem),
)]
#[get("/api/v1/a2a/tasks/{task}/files/{file}")]
async fn get_task_file(app: Data<App>, path: PathParams) -> Result<HttpResponse> {
    // The path names no organization, so the task says whose it is, and `may_read` checks the caller against that.
    let credential = credential(&path.0).ok_or_else(credentials_required)?;
    let file = app.engine.open_file(credential, path.id("task", "file")?, path.text("file")).await?;

    let mut response = HttpResponse::Ok();
    let media_type = file.headers().get("content-type").and_then(|value| value.to_str().ok());
    response.content_type(media_type.unwrap_or("application/octet-stream"));
    // The agent chose the bytes and their type, and the console is on this origin.
    response.insert_header((CONTENT_DISPOSITION, "attachment")).insert_header((CONTENT_SECURITY_POLICY, "sandbox"));
    if let Some(encoding) = file.headers().get("content-encoding").and_then(|value| value.to_str().ok()) {
        response.insert_header(("content-encoding", encoding));
    }
    if let Some(bytes) = file.content_length() {
        response.no_chunking(bytes);
    }
    Ok(response.streaming(outbound::bounded_stream(file, MAX_FILE_BYTES)))
}
