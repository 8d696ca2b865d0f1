//! A knowledge base's documents, and their chunks in its index.

use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter};
use serde_json::json;

use crate::base::clock;
use crate::base::error::{Error, OrInternal, Result};
use crate::features::knowledge::extract::Extracted;
use crate::features::knowledge::terms;
use crate::model::audit::AuditAction;
use crate::model::ids::DocumentId;
use crate::store::change::Change;
use crate::store::entity::document::{Column, Entity, Model};
use crate::store::entity::knowledge_base;
use crate::store::sql;

const BYTES_PER_STATEMENT: usize = 512 << 10;

pub(crate) async fn find(db: &impl ConnectionTrait, base: &knowledge_base::Model, id: DocumentId) -> Result<Model> {
    let found = Entity::find_by_id(id).filter(Column::BaseId.eq(base.id)).one(db).await?;
    found.ok_or_else(|| Error::not_found("document"))
}

/// Stores and indexes a file of `bytes` bytes. `change` must hold the base's lock.
pub(crate) async fn add(
    change: &Change,
    base: &knowledge_base::Model,
    name: String,
    bytes: i64,
    extracted: Extracted,
) -> Result<Model> {
    let Extracted { chunks, unread_pages } = extracted;
    let document = Model {
        id: DocumentId::generate(),
        org_id: base.org_id,
        base_id: base.id,
        name,
        bytes,
        chunks: chunks.len() as i64,
        unread_pages,
        created_at: clock::now(),
    };
    let document = document.into_active_model().insert(&change.txn).await?;
    index(change, &document, chunks).await?;
    adjust_counts(change, &document, 1).await?;
    change
        .record(AuditAction::DocumentUploaded, document.id, json!({"name": document.name, "knowledge_base": base.id}))
        .await?;
    Ok(document)
}

/// `change` must hold the base's lock.
pub(crate) async fn delete(change: &Change, document: Model) -> Result<()> {
    adjust_counts(change, &document, -1).await?;
    change
        .record(
            AuditAction::DocumentDeleted,
            document.id,
            json!({"name": document.name, "knowledge_base": document.base_id}),
        )
        .await?;
    document.delete(&change.txn).await?;
    Ok(())
}

async fn index(change: &Change, document: &Model, chunks: Vec<String>) -> Result<()> {
    const INDEX: &str = "
        INSERT INTO chunk (document_id, terms, text)
        SELECT $1, to_tsvector('english', words) || array_to_tsvector(ARRAY[$2]), text FROM unnest($3::text[], $4::text[]) c (words, text)";
    let mut chunks = chunks.into_iter().peekable();
    while chunks.peek().is_some() {
        let mut texts = Vec::new();
        let mut bytes = 0;
        while let Some(text) = chunks.next_if(|_| bytes < BYTES_PER_STATEMENT) {
            bytes += text.len();
            texts.push(text);
        }
        // Normalizing this much text would hold up the other requests on this thread.
        let prepare = move || (texts.iter().map(|text| terms::searchable(text)).collect::<Vec<_>>(), texts);
        let (words, texts) = tokio::task::spawn_blocking(prepare).await.or_internal()?;
        let values = [document.id.into(), terms::base_marker(document.base_id).into(), words.into(), texts.into()];
        change.txn.execute_raw(sql(INDEX, values)).await?;
    }
    Ok(())
}

/// Adds a document's chunks to its base's counts, or with a `sign` of -1, takes them away.
async fn adjust_counts(change: &Change, document: &Model, sign: i64) -> Result<()> {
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
