//! The authorization endpoint, and the two routes behind the console's consent page.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, get, post};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{in_path, pass_on_to_console};
use crate::features::access::key::agents_of;
use crate::features::auth::logins::Login;
use crate::features::auth::permission::{Consent, OrgRights};
use crate::features::auth::principal::Principal;
use crate::features::oauth::authorization::{AuthorizationRequest, ValidRequest};
use crate::features::oauth::{OAuthError, clients, sessions};
use crate::features::orgs;
use crate::model::enums::Source;
use crate::model::ids::OrgId;
use crate::store::entity::oauth_client;

pub(super) fn configure(routes: &mut Routes) {
    routes.service(authorize).service(preview_authorization).service(give_consent);
}

async fn read(app: &App, query: &str) -> Result<AuthorizationRequest> {
    AuthorizationRequest::read(&app.db, &app.client_documents, &app.base_url, query).await
}

/// Ask a member to authorize a client
///
/// It takes OAuth's usual parameters, with PKCE, and sends the browser on to the console.
#[utoipa::path(tag = "oauth", security(()), responses((status = 303), Problem))]
#[get("/api/v1/oauth/authorize")]
async fn authorize(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    read(&app, request.query_string()).await?;
    Ok(pass_on_to_console(&app.base_url, "/consent", &request))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AuthorizationQuery {
    /// The query that the client sent to the authorization endpoint.
    query: String,
}

#[derive(Serialize, ToSchema)]
struct AuthorizationPreview {
    redirect_uri: String,
    /// Each of the user's organizations that has bound the client.
    choices: Vec<ConsentChoice>,
    /// Set if the request itself is wrong. There are no choices then.
    problem: Option<String>,
    /// Where to send the browser if they decline, or if there is a `problem`.
    refusal_url: String,
}

#[derive(Serialize, ToSchema)]
struct ConsentChoice {
    #[schema(value_type = Uuid)]
    org_id: OrgId,
    org_name: String,
    client_name: String,
    /// The names of the agents that the client could call.
    agents: Vec<String>,
    /// They must first sign in through that organization's provider.
    needs_sso: bool,
}

/// What a client asks the user to consent to
#[utoipa::path(tag = "oauth", request_body = AuthorizationQuery, responses((status = 200, body = AuthorizationPreview), Problem))]
#[post("/api/v1/oauth/authorize/preview")]
async fn preview_authorization(app: Data<App>, login: Login, body: Body) -> Result<Json<AuthorizationPreview>> {
    let request = read(&app, &body.json::<AuthorizationQuery>().await?.query).await?;
    let mut choices = Vec::new();
    let (problem, refusal) = match request.validate() {
        Ok(valid) => {
            for client in request.bindings(&app.db, login.user.id).await? {
                choices.extend(choice(&app, &login, client, &valid).await?);
            }
            (None, OAuthError::new("access_denied", "The user did not consent."))
        }
        Err(error) => (Some(error.description.clone()), error),
    };
    let refusal_url = request.answer(Err(&refusal))?;
    Ok(Json(AuthorizationPreview { redirect_uri: request.redirect_uri, choices, problem, refusal_url }))
}

/// `None` if the login cannot consent there, or if the request is for another organization's agent.
async fn choice(
    app: &App,
    login: &Login,
    client: oauth_client::Model,
    valid: &ValidRequest,
) -> Result<Option<ConsentChoice>> {
    let needs_sso = match OrgRights::of(&app.db, &Principal::Person(login.clone()), client.org_id).await {
        Ok(rights) if rights.has::<Consent>() => false,
        Err(error) if error.code == Code::SsoRequired => true,
        Err(error) if error.code != Code::NotFound => return Err(error),
        _ => return Ok(None),
    };
    let audience = valid.audience();
    let source = audience.as_ref().map_or(Source::A2a, |audience| audience.source);
    let slug = audience.and_then(|audience| audience.slug);
    let mut agents = agents_of(&app.db, client.key_id, source).await?;
    agents.retain(|agent| slug.as_ref().is_none_or(|slug| *slug == agent.slug));
    if slug.is_some() && agents.is_empty() {
        return Ok(None);
    }
    Ok(Some(ConsentChoice {
        org_id: client.org_id,
        org_name: orgs::find(&app.db, client.org_id).await?.name,
        client_name: client.name,
        agents: agents.into_iter().filter(|_| !needs_sso).map(|agent| agent.name).collect(),
        needs_sso,
    }))
}

#[derive(Serialize, ToSchema)]
struct ConsentGiven {
    /// Send the browser there. It has the code.
    url: String,
}

/// Consent to a client's request, as a member
#[utoipa::path(
    tag = "oauth",
    params(in_path::Org),
    request_body = AuthorizationQuery,
    responses((status = 200, body = ConsentGiven), Problem),
)]
#[post("/api/v1/orgs/{org}/oauth-consents")]
async fn give_consent(app: Data<App>, org: InOrg<Consent>, body: Body) -> Result<Json<ConsentGiven>> {
    let login = org.principal.person()?;
    let request = read(&app, &body.json::<AuthorizationQuery>().await?.query).await?;
    let valid = request.validate().map_err(|error| Error::invalid("query", error.description))?;
    let bound = request.bindings(&app.db, login.user.id).await?.into_iter().find(|client| client.org_id == org.id);
    let client_id = bound.ok_or_else(|| Error::not_found("client"))?.id;
    let change = org.change(&app.db).await?;
    let client = clients::find(&change.txn, org.id, client_id).await?;
    let code = sessions::begin(&change, &client, login, &request, valid).await?;
    change.commit().await?;
    Ok(Json(ConsentGiven { url: request.answer(Ok(code.expose()))? }))
}
