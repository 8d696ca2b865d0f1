//! Uploading and deleting documents.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter, QuerySelect,
};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;
use utoipa::openapi::{KnownFormat, ObjectBuilder, SchemaFormat};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, OrInternal, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::{Created, PathParams, created, in_path, no_content};
use crate::base::limits::slots::Slot;
use crate::base::{clock, schema, validate};
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::knowledge::extract::{self, Extracted};
use crate::features::knowledge::slots::LONGEST_WAIT;
use crate::features::knowledge::{self, terms};
use crate::model::audit::AuditAction;
use crate::model::ids::DocumentId;
use crate::store::change::Change;
use crate::store::entity::document::{Column, Entity, Model};
use crate::store::entity::knowledge_base;
use crate::store::sql;

const MAX_FILE_MIB: usize = 20;
const BYTES_PER_STATEMENT: usize = 512 << 10;
pub fn configure(config: &mut ServiceConfig) {
    config.service(upload_document).service(list_documents).service(get_document).service(delete_document);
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
pub struct Upload {
    #[schema(schema_with = file_schema)]
    pub file: String,
}

fn file_schema() -> ObjectBuilder {
    let description = format!("Text, Markdown, HTML, CSV, PDF, DOCX, XLSX or PPTX, of up to {MAX_FILE_MIB} MiB.");
    schema::string().format(Some(SchemaFormat::KnownFormat(KnownFormat::Binary))).description(Some(description))
}

/// Locks the base and not the organization, because indexing takes seconds and calls must go on meanwhile.
pub(super) async fn change_base(
    app: &App,
    org: &InOrg<Manage>,
    path: &PathParams,
    _worker: &Slot,
) -> Result<(Change, knowledge_base::Model)> {
    let change = org.slow_change(&app.bulk).await?;
    change.txn.execute_unprepared("SET LOCAL lock_timeout = '60s'").await?;
    let base = knowledge::of_org(org.id, path.id("base", "knowledge base")?).lock_exclusive().one(&change.txn).await?;
    Ok((change, base.ok_or_else(|| Error::not_found("knowledge base"))?))
}

async fn index(change: &Change, document: &Model, chunks: Vec<String>) -> Result<()> {
    const INDEX: &str = "
        INSERT INTO chunk (document_id, terms, text)
        SELECT $1, to_tsvector('english', words) || array_to_tsvector(ARRAY[$2]), text FROM unnest($3::text[], $4::text[]) c (words, text)";
    let mut chunks = chunks.into_iter().peekable();
    while chunks.peek().is_some() {
        let (mut texts, mut bytes) = (Vec::new(), 0);
        while let Some(text) = chunks.next_if(|_| bytes < BYTES_PER_STATEMENT) {
            bytes += text.len();
            texts.push(text);
        }
        // Other requests share this thread.
        let prepare = move || (texts.iter().map(|text| terms::searchable(text)).collect::<Vec<_>>(), texts);
        let (words, texts) = tokio::task::spawn_blocking(prepare).await.or_internal()?;
        let values = [document.id.into(), terms::base_marker(document.base_id).into(), words.into(), texts.into()];
        change.txn.execute_raw(sql(INDEX, values)).await?;
    }
    Ok(())
}

/// Adds a document's chunks to its base's counts, or with a `sign` of -1, takes them away.
async fn count(change: &Change, document: &Model, sign: i64) -> Result<()> {
    const COUNT: &str = "
        WITH total AS (UPDATE knowledge_base SET chunks = chunks + $3 * $4 WHERE id = $1)
        MERGE INTO term t USING (
            SELECT lexeme, $3 * count(*) AS chunks FROM chunk, unnest(tsvector_to_array(terms)) lexeme
            WHERE document_id = $2 AND lexeme NOT LIKE '~%' GROUP BY 1
        ) d ON t.base_id = $1 AND t.lexeme = d.lexeme
        WHEN MATCHED AND t.chunks + d.chunks = 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET chunks = t.chunks + d.chunks
        WHEN NOT MATCHED THEN INSERT VALUES ($1, d.lexeme, d.chunks)";
    change
        .txn
        .execute_raw(sql(COUNT, [document.base_id.into(), document.id.into(), sign.into(), document.chunks.into()]))
        .await?;
    Ok(())
}

/// Upload a document
///
/// It can be searched as soon as this answers. A file that cannot be read is refused, with the cause.
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base),
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 201, body = Document), Problem),
)]
#[post("/api/v1/orgs/{org}/knowledge-bases/{base}/documents")]
async fn upload_document(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    body: Body,
) -> Result<Created<Document>> {
    super::named(&app.db, org.id, &path).await?;
    let _upload = app.documents.uploads.take_within(org.id, LONGEST_WAIT).await?;
    let file = body.file(path.0.headers(), "file", MAX_FILE_MIB).await?;
    // Old browsers send the whole path.
    let name = validate::name("file", file.name.rsplit(['/', '\\']).next().unwrap_or_default())?;
    let bytes = file.bytes.len() as i64;
    let format = extract::format_of(&name, file.media_type.as_deref())?;
    let worker = app.documents.worker(org.id).await?;
    let Extracted { chunks, unread_pages } =
        extract::from_file(format, file.bytes.into(), app.settings.document_memory_mib).await?;

    let (change, base) = change_base(&app, &org, &path, &worker).await?;
    let document = Model {
        id: DocumentId::generate(),
        org_id: org.id,
        base_id: base.id,
        name,
        bytes,
        chunks: chunks.len() as i64,
        unread_pages,
        created_at: clock::now(),
    };
    let document = document.into_active_model().insert(&change.txn).await?;
    index(&change, &document, chunks).await?;
    count(&change, &document, 1).await?;
    change
        .record(AuditAction::DocumentUploaded, document.id, json!({"name": document.name, "knowledge_base": base.id}))
        .await?;
    change.commit().await?;
    Ok(created(document.into()))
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

async fn named(db: &impl ConnectionTrait, base: &knowledge_base::Model, path: &PathParams) -> Result<Model> {
    let found = Entity::find_by_id(path.id::<DocumentId>("document", "document")?)
        .filter(Column::BaseId.eq(base.id))
        .one(db)
        .await?;
    found.ok_or_else(|| Error::not_found("document"))
}

/// One document
#[utoipa::path(
    tag = "knowledge",
    params(in_path::Org, in_path::Base, in_path::Document),
    responses((status = 200, body = Document), Problem),
)]
#[get("/api/v1/orgs/{org}/knowledge-bases/{base}/documents/{document}")]
async fn get_document(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Json<Document>> {
    Ok(Json(named(&app.db, &super::named(&app.db, org.id, &path).await?, &path).await?.into()))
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
    let document = named(&change.txn, &base, &path).await?;
    count(&change, &document, -1).await?;
    change
        .record(AuditAction::DocumentDeleted, document.id, json!({"name": document.name, "knowledge_base": base.id}))
        .await?;
    document.delete(&change.txn).await?;
    change.commit().await?;
    Ok(no_content())
}
