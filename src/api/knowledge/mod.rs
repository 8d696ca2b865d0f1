//! Knowledge bases, and trying a search.

mod documents;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::app::App;
use super::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::Result;
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::limits::MAX_WAIT;
use crate::base::validate;
use crate::base::validate::Name;
use crate::features::auth::permission::{Converse, Manage, ReadSettings};
use crate::features::knowledge;
use crate::features::knowledge::search::{self, Passage};
use crate::model::ids::{KnowledgeBaseId, OrgId};
use crate::store::entity::knowledge_base::{Column, Entity, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_knowledge_base).service(list_knowledge_bases).service(get_knowledge_base);
    routes.service(rename_knowledge_base).service(delete_knowledge_base).service(search_knowledge_base);
    routes.configure(documents::configure);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BaseName {
    #[schema(value_type = Name)]
    name: String,
}

#[derive(Serialize, ToSchema)]
struct KnowledgeBase {
    #[schema(value_type = Uuid)]
    id: KnowledgeBaseId,
    name: String,
    chunks: i64,
    created_at: DateTime<Utc>,
}

impl From<Model> for KnowledgeBase {
    fn from(Model { id, name, chunks, created_at, .. }: Model) -> Self {
        Self { id, name, chunks, created_at }
    }
}

pub(super) async fn named(db: &impl ConnectionTrait, org_id: OrgId, path: &PathParams) -> Result<Model> {
    knowledge::find(db, org_id, path.id("base", "knowledge base")?).await
}

/// Make a knowledge base
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, Idempotent),
    request_body = BaseName,
    responses((status = 201, body = KnowledgeBase), Problem),
)]
#[post("/api/v1/orgs/{org}/knowledge-bases")]
async fn create_knowledge_base(
    app: Data<App>,
    org: InOrg<Manage>,
    once: Idempotent,
    body: Body,
) -> Result<HttpResponse> {
    let make = async |BaseName { name }| {
        let name = validate::name("name", &name)?;
        let change = org.change(&app.db).await?;
        let base = knowledge::create(&change, org.id, KnowledgeBaseId::generate(), name).await?;
        Ok((change, KnowledgeBase::from(base)))
    };
    once.create(org.id, body, make).await
}

/// The knowledge bases
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, Paging),
    responses((status = 200, body = Page<KnowledgeBase>), Problem),
)]
#[get("/api/v1/orgs/{org}/knowledge-bases")]
async fn list_knowledge_bases(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    query: Query,
) -> Result<Json<Page<KnowledgeBase>>> {
    let bases = Entity::find().filter(Column::OrgId.eq(org.id));
    Ok(Json(
        query.paging()?.newest_first::<KnowledgeBaseId, _>(&app.db, bases, Column::Id).await?.map(KnowledgeBase::from),
    ))
}

/// One knowledge base
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base),
    responses((status = 200, body = KnowledgeBase), Problem),
)]
#[get("/api/v1/orgs/{org}/knowledge-bases/{base}")]
async fn get_knowledge_base(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    path: PathParams,
) -> Result<Tagged<KnowledgeBase>> {
    let base = named(&app.db, org.id, &path).await?;
    Ok(Tagged(Tag::of(&base.name), base.into()))
}

/// Rename a knowledge base
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base, IfMatch),
    request_body = BaseName,
    responses((status = 200, body = KnowledgeBase), Problem),
)]
#[patch("/api/v1/orgs/{org}/knowledge-bases/{base}")]
async fn rename_knowledge_base(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<KnowledgeBase>> {
    const READ_ONLY: ReadOnly = ReadOnly { fixed: &["id"], ignored: &["chunks", "created_at"] };
    let shown = KnowledgeBase::from(named(&app.db, org.id, &path).await?);
    let name = validate::name("name", &body.update::<BaseName>(&shown, READ_ONLY).await?.name)?;
    let worker = app.documents.worker(org.id).await?;
    let (change, base) = documents::change_base(&app, &org, &path, &worker).await?;
    if_match.check(Tag::of(&base.name))?;
    let base = knowledge::rename(&change, base, name).await?;
    change.commit().await?;
    Ok(Tagged(Tag::of(&base.name), base.into()))
}

/// Delete a knowledge base that no agent uses, with its documents
#[utoipa::path(tag = "knowledge", params(in_path::Org, in_path::Base), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/knowledge-bases/{base}")]
async fn delete_knowledge_base(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let worker = app.documents.worker(org.id).await?;
    let (change, base) = documents::change_base(&app, &org, &path, &worker).await?;
    knowledge::delete(&change, base).await?;
    change.commit().await?;
    Ok(no_content())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A question, in plain words.
    q: Option<String>,
}

/// The passages that an agent would be given for a question
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base, Search),
    responses((status = 200, body = Page<Passage>), Problem),
)]
#[get("/api/v1/orgs/{org}/knowledge-bases/{base}/search")]
async fn search_knowledge_base(
    app: Data<App>,
    org: InOrg<Converse>,
    path: PathParams,
    query: Query,
) -> Result<Json<Page<Passage>>> {
    let base = named(&app.db, org.id, &path).await?;
    let (_, Search { q }) = query.filtered()?;
    let slot = app.services.searches.take_within(org.id, MAX_WAIT).await?;
    let items = search::best_passages(&app.db, slot, org.id, base.id, &q.unwrap_or_default()).await?;
    Ok(Json(Page { items, next_cursor: None }))
}
