//! An organization's configuration as one document, in JSON or YAML.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, get, put};
use serde::Deserialize;
use utoipa::IntoParams;

use super::app::App;
use super::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::body::{self, Body};
use crate::base::http::listing::Query;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{header, in_path};
use crate::base::limits::blocking;
use crate::base::{json, yaml};
use crate::engine::configuration::{self as engine, ApplyRequest};
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::configuration::{self, Applied, Configuration};

const YAML: &str = "application/yaml";

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(export_configuration).service(apply_configuration);
}

fn names_yaml(request: &HttpRequest, name: &str) -> bool {
    header(request, name).is_some_and(|value| String::from_utf8_lossy(value).contains("yaml"))
}

/// The providers, connectors, knowledge bases, agents and channel
///
/// Each secret is a `${VARIABLE}`.
#[utoipa::path(
    tag = "configuration",
    params(in_path::Org),
    responses((status = 200, content((Configuration = "application/json"), (String = "application/yaml"))), Problem),
)]
#[get("/api/v1/orgs/{org}/config")]
async fn export_configuration(app: Data<App>, org: InOrg<ReadSettings>, request: HttpRequest) -> Result<HttpResponse> {
    let _permit = app.management_limits.configurations.take(org.id).await?;
    let document = configuration::export(&app.db, &app.master_key, org.id).await?;
    if names_yaml(&request, "accept") {
        return Ok(HttpResponse::Ok()
            .content_type(YAML)
            .body(blocking::run(org.id, move || yaml::write(&document)).await??));
    }
    Ok(HttpResponse::Ok().json(document))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ApplyOptions {
    /// Only say what would change.
    #[param(value_type = Option<bool>)]
    dry_run: Option<String>,
    /// Also delete what a section does not list, and revoke the grants that an agent's `grants` do not.
    #[param(value_type = Option<bool>)]
    prune: Option<String>,
}

fn is_set(name: &str, value: Option<String>) -> Result<bool> {
    match value.map(|value| value.to_ascii_lowercase()).as_deref() {
        Some("true" | "1") => Ok(true),
        None | Some("false" | "0") => Ok(false),
        Some(_) => Err(Error::invalid(name, "must be true or false")),
    }
}

/// Make the organization match a configuration
///
/// It is one transaction, so an error changes nothing. A secret that is a `${VARIABLE}` keeps the stored one. YAML can
/// be 2 MiB, and its errors name the line.
#[utoipa::path(
    tag = "configuration",
    params(in_path::Org, ApplyOptions),
    request_body(content((Configuration = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Applied), Problem),
)]
#[put("/api/v1/orgs/{org}/config")]
async fn apply_configuration(
    app: Data<App>,
    org: InOrg<Manage>,
    request: HttpRequest,
    query: Query,
    body: Body,
) -> Result<Json<Applied>> {
    let (_, ApplyOptions { dry_run, prune }) = query.filtered()?;
    // A query's empty values count as left out, and a bare `?dry_run` must not apply for real.
    if dry_run.is_none() && request.query_string().split('&').any(|pair| pair.trim_end_matches('=') == "dry_run") {
        return Err(Error::invalid("dry_run", "must be true or false"));
    }
    let dry_run = is_set("dry_run", dry_run)?;
    let prune = is_set("prune", prune)?;
    let (document, lines) = if names_yaml(&request, "content-type") {
        let bytes = body.bytes().await?;
        let yaml::Document { value, lines } = blocking::run(org.id, move || configuration::read_file(&bytes)).await??;
        (body::checked_object(value.into()).map_err(|error| lines.locate(error))?, lines)
    } else {
        (body.checked_object().await?, yaml::Lines::default())
    };
    let _permit = app.management_limits.configurations.take(org.id).await?;
    let apply = async {
        let configuration = json::typed(document, "body")?;
        let request = ApplyRequest {
            org_id: org.id,
            rights: org.rights,
            by_operator: org.is_operator(),
            configuration,
            dry_run,
            prune,
        };
        engine::apply(&app.services, &request, async || org.change(&app.db).await).await
    };
    apply.await.map(Json).map_err(|error| lines.locate(error))
}
