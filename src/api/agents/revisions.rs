//! An agent's revisions: listing, comparing and restoring them.

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Agent, tag_of};
use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tagged};
use crate::base::http::{PathParams, in_path};
use crate::base::json::{self, Difference};
use crate::engine::agent_updates::AgentUpdate;
use crate::features::agents::patch::AgentPatch;
use crate::features::agents::{self, revisions};
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::connectors;
use crate::model::agent::exposure::Exposure;
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::spec::RuntimeSpec;
use crate::store::entity::agent_revision::{Column, Entity, Model};

/// Each is read whole, and can hold a long prompt.
const MAX_ON_A_PAGE: u64 = 100;

pub(super) fn configure(routes: &mut Routes) {
    routes.service(list_revisions).service(get_revision).service(restore_revision);
}

#[derive(Serialize, ToSchema)]
struct RevisionSummary {
    number: i32,
    created_at: DateTime<Utc>,
    /// As in the audit log. Null for the settings that the agent had before revisions were kept.
    actor: Option<String>,
    restored_from: Option<i32>,
    /// The fields that differ from the revision before it.
    changed: Vec<String>,
}

fn changes(earlier: Option<&Model>, revision: &Model) -> Vec<Difference> {
    let compare = |earlier| json::differences(&revisions::settings(earlier), &revisions::settings(revision));
    earlier.map(compare).unwrap_or_default()
}

/// An agent's revisions, newest first
///
/// A page has at most 100.
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug, Paging),
    responses((status = 200, body = Page<RevisionSummary>), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/revisions")]
async fn list_revisions(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    path: PathParams,
    query: Query,
) -> Result<Json<Page<RevisionSummary>>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let paging = query.paging()?.at_most(MAX_ON_A_PAGE);
    let before = paging.cursor()?.unwrap_or(i32::MAX);
    let rows = Entity::find().filter(Column::AgentId.eq(agent.id)).filter(Column::Number.lt(before));
    let rows = rows.order_by_desc(Column::Number).limit(paging.limit() + 1).all(&app.db).await?;
    let summaries = rows.iter().enumerate().map(|(index, row)| RevisionSummary {
        number: row.number,
        created_at: row.created_at,
        actor: row.actor.clone(),
        restored_from: row.restored_from,
        changed: changes(rows.get(index + 1), row).into_iter().map(|change| change.field).collect(),
    });
    Ok(Json(paging.cut(summaries.collect(), |last| last.number.to_string())))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Comparison {
    /// The number of the revision to compare it with. Default: the one before it.
    against: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Revision {
    number: i32,
    created_at: DateTime<Utc>,
    actor: Option<String>,
    restored_from: Option<i32>,
    runtime: RuntimeSpec,
    guardrails: Guardrails,
    a2a: Exposure,
    /// From the revision that it is compared with, to this one.
    changes: Vec<Difference>,
}

/// One revision, compared with another
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug, in_path::Number, Comparison),
    responses((status = 200, body = Revision), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/revisions/{number}")]
async fn get_revision(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    path: PathParams,
    query: Query,
) -> Result<Json<Revision>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let revision = revisions::find(&app.db, agent.id, path.id("number", "revision")?).await?;
    let other = match query.filtered::<Comparison>()?.1.against {
        Some(text) => {
            let number = text.parse().map_err(|_| Error::invalid("against", "must be a revision's number"))?;
            Some(revisions::find(&app.db, agent.id, number).await?)
        }
        None => Entity::find_by_id((agent.id, revision.number - 1)).one(&app.db).await?,
    };
    let changes = changes(other.as_ref(), &revision);
    let Model { number, created_at, actor, restored_from, runtime, guardrails, exposure, .. } = revision;
    Ok(Json(Revision { number, created_at, actor, restored_from, runtime, guardrails, a2a: exposure, changes }))
}

/// Go back to a revision, as a new one
///
/// The doors and the knowledge base stay as they are, and a secret that has been dropped since stays dropped. The reply's
/// `warnings` name each of those.
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug, in_path::Number, IfMatch),
    responses((status = 200, body = Agent), Problem),
)]
#[post("/api/v1/orgs/{org}/agents/{slug}/revisions/{number}/restore")]
async fn restore_revision(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
) -> Result<Tagged<Agent>> {
    let current = agents::find(&app.db, org.id, path.text("slug")).await?;
    let revision = revisions::find(&app.db, current.id, path.id("number", "revision")?).await?;
    let (exposure, mut warnings) = revisions::restored_exposure(&revision, &current.exposure);
    let patch = AgentPatch {
        runtime: Some(revision.runtime.clone()),
        guardrails: Some(revision.guardrails),
        exposure: Some(exposure),
        cause: revisions::Cause { restored_from: Some(revision.number), has_new_secrets: false },
        ..AgentPatch::default()
    };
    let connectors = connectors::of_org(&app.db, org.id).await?;
    let update = AgentUpdate::prepare(&app.services, &current, patch, &connectors, org.is_operator()).await?;
    warnings.extend(update.warnings());

    let change = org.change(&app.db).await?;
    let agent = agents::find(&change.txn, org.id, &current.slug).await?;
    if_match.check(tag_of(&agent))?;
    // What was prepared rests on the doors and the secrets as they were read.
    if (agent.revision, &agent.sealed_secrets) != (current.revision, &current.sealed_secrets) {
        return Err(Error::changed_meanwhile("agent"));
    }
    let agent = update.apply(&change, &app.services, agent).await?;
    change.commit().await?;
    if agent.runtime != revision.runtime {
        warnings.push("A secret of this revision is no longer stored, so it was left out. Give it again.".into());
    } else if agent.sealed_secrets.is_some() {
        warnings.push("A revision holds no secret or sealed URL, so those stay as they are now.".into());
    }
    Agent::tagged(&app, org.rights, agent, warnings).await
}
