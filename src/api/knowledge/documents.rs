//! Uploading and deleting documents.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::{KnownFormat, ObjectBuilder, SchemaFormat};

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::limits::slots::Slot;
use crate::base::{schema, validate};
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::knowledge::extract::{self};
use crate::features::knowledge::slots::MAX_SLOT_WAIT;
use crate::features::knowledge::{self, documents};
use crate::model::ids::DocumentId;
use crate::store::change::Change;
use crate::store::entity::document::{Column, Entity, Model};
use crate::store::entity::knowledge_base;

const MAX_FILE_MIB: usize = 20;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(upload_document).service(list_documents).service(get_document).service(delete_document);
}

#[derive(Serialize, ToSchema)]
struct Document {
    #[schema(value_type = Uuid)]
    id: DocumentId,
    name: String,
    bytes: i64,
    chunks: i64,
    /// The pages of a PDF, counted from 1, whose text could not be read in full, such as scans.
    unread_pages: Vec<i32>,
    created_at: DateTime<Utc>,
}

impl From<Model> for Document {
    fn from(Model { id, name, bytes, chunks, unread_pages, created_at, .. }: Model) -> Self {
        Self { id, name, bytes, chunks, unread_pages, created_at }
    }
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it is only for the OpenAPI document")]
pub(crate) struct Upload {
    #[schema(schema_with = file_schema)]
    pub(crate) file: String,
}

fn file_schema() -> ObjectBuilder {
    let description = format!("Text, Markdown, HTML, CSV, PDF, DOCX, XLSX or PPTX, of up to {MAX_FILE_MIB} MiB.");
    schema::string().format(Some(SchemaFormat::KnownFormat(KnownFormat::Binary))).description(Some(description))
}

/// Locks the base and not the organization, because indexing takes seconds and calls must go on meanwhile.
/// `_worker` shows that the caller has its share of the connections that this takes.
pub(super) async fn change_base(
    app: &App,
    org: &InOrg<Manage>,
    path: &PathParams,
    _worker: &Slot,
) -> Result<(Change, knowledge_base::Model)> {
    let change = org.slow_change(&app.bulk).await?;
    let base = knowledge::lock(&change, org.id, path.id("base", "knowledge base")?).await?;
    Ok((change, base))
}

/// Upload a document
///
/// It can be searched as soon as this answers. A file that cannot be read is refused, with the cause.
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base, Idempotent),
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 201, body = Document), Problem),
)]
#[post("/api/v1/orgs/{org}/knowledge-bases/{base}/documents")]
async fn upload_document(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    once: Idempotent,
    body: Body,
) -> Result<HttpResponse> {
    super::named(&app.db, org.id, &path).await?;
    let _upload = app.documents.uploads.take_within(org.id, MAX_SLOT_WAIT).await?;
    let file = body.file(path.0.headers(), "file", MAX_FILE_MIB).await?;
    // Old browsers send the whole path.
    let name = validate::name("file", file.name.rsplit(['/', '\\']).next().unwrap_or_default())?;
    let bytes = Bytes::from(file.bytes);
    let format = extract::format_of(&name, file.media_type.as_deref())?;
    let worker = app.documents.worker(org.id).await?;
    let make = async {
        let extracted = extract::from_file(format, bytes.clone(), app.settings.document_memory_mib).await?;
        let (change, base) = change_base(&app, &org, &path, &worker).await?;
        let document = documents::add(&change, &base, name.clone(), bytes.len() as i64, extracted).await?;
        Ok((change, Document::from(document)))
    };
    once.create_from(org.id, &[name.as_bytes(), &bytes], make).await
}

/// A knowledge base's documents
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base, Paging),
    responses((status = 200, body = Page<Document>), Problem),
)]
#[get("/api/v1/orgs/{org}/knowledge-bases/{base}/documents")]
async fn list_documents(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    path: PathParams,
    query: Query,
) -> Result<Json<Page<Document>>> {
    let documents = Entity::find().filter(Column::BaseId.eq(super::named(&app.db, org.id, &path).await?.id));
    Ok(Json(query.paging()?.newest_first::<DocumentId, _>(&app.db, documents, Column::Id).await?.map(Document::from)))
}

/// One document
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base, in_path::Document),
    responses((status = 200, body = Document), Problem),
)]
#[get("/api/v1/orgs/{org}/knowledge-bases/{base}/documents/{document}")]
async fn get_document(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Json<Document>> {
    let base = super::named(&app.db, org.id, &path).await?;
    Ok(Json(documents::find(&app.db, &base, path.id("document", "document")?).await?.into()))
}

/// Delete a document, with effect from the next turn
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base, in_path::Document),
    responses((status = 204), Problem),
)]
#[delete("/api/v1/orgs/{org}/knowledge-bases/{base}/documents/{document}")]
async fn delete_document(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let worker = app.documents.worker(org.id).await?;
    let (change, base) = change_base(&app, &org, &path, &worker).await?;
    let document = documents::find(&change.txn, &base, path.id("document", "document")?).await?;
    documents::delete(&change, document).await?;
    change.commit().await?;
    Ok(no_content())
}
