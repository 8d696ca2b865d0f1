//! The settings of the platform's JWT channel and of each organization's.

mod agents;
mod identities;
mod spend;

use actix_web::web::{Data, Json};
use actix_web::{get, post, put};
use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::app::App;
use super::extract::{InOrg, PlatformAdmin};
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::in_path;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::schema;
use crate::base::secrets::Secret;
use crate::engine::revocation::channels::save;
use crate::features::access::jwt::report::Report;
use crate::features::auth::permission::{Manage, ManageTrust, ReadSettings};
use crate::features::channels::config::{Channel, ChannelUpdate};
use crate::features::channels::file_state::FileState;
use crate::features::channels::{load, trust};
use crate::model::ids::ChannelId;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_platform_channel).service(set_platform_channel).service(check_platform_token);
    routes.service(get_org_channel).service(set_org_channel).service(check_org_token);
    routes.configure(agents::configure).configure(identities::configure).configure(spend::configure);
}

#[derive(Serialize, ToSchema)]
struct PlatformChannel {
    #[serde(flatten)]
    #[schema(schema_with = schema::flattened::<Channel>)]
    channel: Channel,
    /// Present when the configuration file sets the channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<FileStatus>,
}

#[derive(Serialize, ToSchema)]
struct FileStatus {
    /// Why the file's latest contents were refused, if they were.
    problem: Option<String>,
}

async fn platform_channel(app: &App) -> Result<PlatformChannel> {
    let stored = load(&app.db, ChannelId::PLATFORM).await?;
    let FileState { has_channel, problem } = app.config_file.lock().clone();
    let by_file = stored.from_file || has_channel;
    Ok(PlatformChannel { channel: stored.channel, file: by_file.then_some(FileStatus { problem }) })
}

/// The platform's JWT channel
#[utoipa::path(tag = "platform", responses((status = 200, body = PlatformChannel), Problem))]
#[get("/api/platform/channels/a2a")]
async fn get_platform_channel(app: Data<App>, _: PlatformAdmin) -> Result<Tagged<PlatformChannel>> {
    let channel = platform_channel(&app).await?;
    Ok(Tagged(Tag::of(&channel.channel), channel))
}

/// Replace the platform's JWT channel
///
/// It is 409 while the configuration file has `channels.a2a`.
#[utoipa::path(
    tag = "platform",
    params(IfMatch), request_body = ChannelUpdate,
    responses((status = 200, body = PlatformChannel), Problem),
)]
#[put("/api/platform/channels/a2a")]
async fn set_platform_channel(
    app: Data<App>,
    admin: PlatformAdmin,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<PlatformChannel>> {
    if platform_channel(&app).await?.file.is_some() {
        let message = "The configuration file (PORTICO_CONFIG) has `channels.a2a`, and it wins. Edit the file instead. \
                       If no replica has that file any more, run `portico forget-config-file`.";
        return Err(Error::new(Code::Conflict, message));
    }
    let update: ChannelUpdate = body.update(&(), ReadOnly { fixed: &[], ignored: &["file"] }).await?;
    let change = admin.change(&app.db).await?;
    change.txn.execute_unprepared("SELECT pg_advisory_xact_lock(hashtext('portico channel'))").await?;
    let old = load(&change.txn, ChannelId::PLATFORM).await?.channel;
    if_match.check(Tag::of(&old))?;
    let saved = save(&change, ChannelId::PLATFORM, update.applied_to(old.clone())?, true).await?;
    if let Some(slug) = saved.config.agent.filter(|slug| Some(slug) != old.config.agent.as_ref()) {
        trust::require_consent(&change, &admin.0, &slug).await?;
    }
    change.commit().await?;
    let channel = platform_channel(&app).await?;
    Ok(Tagged(Tag::of(&channel.channel), channel))
}

/// The organization's own issuers and allowed agents
#[utoipa::path(tag = "channels", params(in_path::Org), responses((status = 200, body = Channel), Problem))]
#[get("/api/v1/orgs/{org}/channels/a2a")]
async fn get_org_channel(app: Data<App>, org: InOrg<ReadSettings>) -> Result<Tagged<Channel>> {
    let channel = load(&app.db, ChannelId::of_org(org.id)).await?.channel;
    Ok(Tagged(Tag::of(&channel), channel))
}

/// Replace the organization's own issuers and allowed agents
///
/// Their tokens open each of its agents that has `allow_jwt`, at the agent's endpoint. So `agent` and `base_url`
/// have no effect here.
#[utoipa::path(
    tag = "channels",
    params(in_path::Org, IfMatch),
    request_body = ChannelUpdate,
    responses((status = 200, body = Channel), Problem),
)]
#[put("/api/v1/orgs/{org}/channels/a2a")]
async fn set_org_channel(
    app: Data<App>,
    org: InOrg<ManageTrust>,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Channel>> {
    let update: ChannelUpdate = body.json().await?;
    let by_platform_admin = org.is_operator();
    let (draft, by_operator) =
        trust::revise(load(&app.db, ChannelId::of_org(org.id)).await?, update.clone(), by_platform_admin)?;
    // Hosts are looked up before the organization is locked, and the channel is read again under the lock.
    if update.config.is_some() {
        trust::check_addresses(&draft, by_operator, &app.outbound).await?;
    }
    let change = org.change(&app.db).await?;
    let stored = load(&change.txn, ChannelId::of_org(org.id)).await?;
    if_match.check(Tag::of(&stored.channel))?;
    let (channel, by_operator) = trust::revise(stored, update, by_platform_admin)?;
    save(&change, ChannelId::of_org(org.id), channel.clone(), by_operator).await?;
    change.commit().await?;
    Ok(Tagged(Tag::of(&channel), channel))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TokenToCheck {
    /// It is neither stored nor logged.
    token: Secret,
}

/// Learn which step a token fails on the platform's channel, and why
#[utoipa::path(tag = "platform", request_body = TokenToCheck, responses((status = 200, body = Report), Problem))]
#[post("/api/platform/channels/a2a/check")]
async fn check_platform_token(app: Data<App>, _: PlatformAdmin, body: Body) -> Result<Json<Report>> {
    Ok(Json(app.gate.tokens.explain(&body.json::<TokenToCheck>().await?.token, ChannelId::PLATFORM).await?))
}

/// Learn which step a token fails with the organization's issuers, and why
#[utoipa::path(
    tag = "channels",
    params(in_path::Org),
    request_body = TokenToCheck,
    responses((status = 200, body = Report), Problem),
)]
#[post("/api/v1/orgs/{org}/channels/a2a/check")]
async fn check_org_token(app: Data<App>, org: InOrg<Manage>, body: Body) -> Result<Json<Report>> {
    Ok(Json(app.gate.tokens.explain(&body.json::<TokenToCheck>().await?.token, ChannelId::of_org(org.id)).await?))
}
