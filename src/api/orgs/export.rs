//! Everything that an organization has stored, as JSON lines.

use actix_web::http::header::ContentDisposition;
use actix_web::web::Data;
use actix_web::{HttpResponse, get};
use bytes::Bytes;
use futures_util::TryStreamExt;
use serde_json::json;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::in_path;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::engine::queries;
use crate::features::auth::permission::Export;
use crate::model::audit::AuditAction;
use crate::store::{sql, text_stream};

/// Each kind of record and its query. Columns are named, so that a new secret cannot slip in.
const RECORDS: [(&str, &str); 27] = [
    ("organization", "id, name, content_retention_seconds, created_at FROM org WHERE id = $1"),
    ("member", "user_id, email, role, m.created_at FROM membership m JOIN user_account u ON u.id = user_id WHERE org_id = $1"),
    ("invitation", "id, email, role, status, created_at, expires_at FROM invitation WHERE org_id = $1"),
    ("provider", "id, name, kind, api, base_url, header_names, prices, created_at FROM provider WHERE org_id = $1"),
    ("connector", "id, name, url, header_names, oauth, created_at FROM connector WHERE org_id = $1"),
    ("agent", "id, slug, name, description, tags, labels, skills, runtime, guardrails, exposure AS a2a, created_at, deleted_at FROM agent WHERE org_id = $1"),
    ("agent_revision", "agent_id, number, runtime, guardrails, exposure AS a2a, actor, restored_from, created_at
        FROM agent_revision WHERE agent_id IN (SELECT id FROM agent WHERE org_id = $1)"),
    ("service_token", "id, name, role, hint, made_by, created_at, expires_at, last_used_at FROM service_token WHERE org_id = $1"),
    ("oauth_client", "id, name, key_id, client_id, redirect_uris, created_at FROM oauth_client WHERE org_id = $1"),
    ("oauth_consent", "id, client_id, user_id, caller_id, created_at, last_used_at FROM oauth_consent WHERE org_id = $1"),
    ("sso", "issuer, client_id, default_role, allowed_domains, required FROM sso WHERE id = $1"),
    ("key", "id, name, hint, scopes, labels, active, created_at, expires_at, revoked_at FROM api_key WHERE org_id = $1"),
    ("grant", "agent_id, key_id, monthly_budget_micros, monthly_provider_budget_micros, streaming, rate_limit, max_tasks,
        created_at, last_used_at FROM key_grant WHERE org_id = $1"),
    ("settings", "(SELECT saved FROM channel WHERE org_id = $1) AS a2a_channel,
        (SELECT settings FROM coordination WHERE org_id = $1) AS coordination,
        (SELECT threshold_micros FROM balance_alert WHERE org_id = $1) AS low_balance_micros,
        (SELECT json_object_agg(name, url) FROM webhook_endpoint WHERE org_id = $1 AND task_id IS NULL) AS webhooks"),
    ("identity", "id, issuer, subject, user_id, email, created_at FROM identity WHERE org_id = $1"),
    ("caller", "id, kind, name, issuer, subject, actor FROM caller WHERE org_id = $1"),
    ("former_name", "id, name, subject, actor, until FROM former_name WHERE org_id = $1"),
    ("knowledge_base", "id, name, created_at FROM knowledge_base WHERE org_id = $1"),
    ("document", "id, base_id, name, bytes, unread_pages, created_at, ARRAY(SELECT text FROM chunk WHERE document_id = d.id ORDER BY id) AS passages
        FROM document d WHERE base_id IN (SELECT id FROM knowledge_base WHERE org_id = $1)"),
    ("conversation", "id, agent_id, caller_id, context_id, source, title, created_at FROM conversation WHERE org_id = $1"),
    ("turn", "conversation_id, position, task_id, turn, revision, state, reason, request::json, reply::json, message_id::json, request_id,
        client_request_id, accepted_at, started_at, first_text_at, ended_at AS created_at, erased
        FROM turn WHERE conversation_id IN (SELECT id FROM conversation WHERE org_id = $1)"),
    ("task", queries::EXPORTED_TASKS),
    ("approval", "id, agent_id, caller_id, task_id, tool, connector, arguments::json, status, reason, decided_by, decided_at, created_at
        FROM approval WHERE org_id = $1"),
    ("usage", "task_id, turn, agent_id, caller_id, source, model, input_tokens, output_tokens, tool_calls, estimated, run_micros,
        tool_call_micros, input_micros_per_mtok, output_micros_per_mtok, cost_micros, cached_input_tokens, cache_write_tokens,
        reasoning_tokens, cached_input_micros_per_mtok, provider_cost_micros, provider_usage, priced, self_reported,
        end_user AS user, (SELECT labels FROM label_set s WHERE (s.org_id, s.id) = ($1, label_set_id)) AS labels,
        created_at FROM usage WHERE org_id = $1"),
    ("ledger_entry", "id, kind, amount_micros, reference, task_id, turn, created_at FROM ledger_entry WHERE org_id = $1"),
    ("top_up", "id, session_id, payment_intent, status, amount_micros, paid_micros, refunded_micros, disputed_micros,
        refund_taken_micros + dispute_taken_micros AS taken_back_micros, created_at, paid_at FROM top_up WHERE org_id = $1"),
    ("audit_entry", "id, actor, action, target, detail, created_at FROM audit_entry WHERE org_id = $1"),
];

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(export_org);
}

/// Export an organization's data
///
/// Each line is `{"type", "data"}`, and all are from one moment. Secrets are left out. A failure breaks the download off.
#[utoipa::path(
    tag = "organizations",
    params(in_path::Org),
    responses((status = 200, body = String, content_type = "application/jsonl"), Problem),
)]
#[get("/api/v1/orgs/{org}/export")]
async fn export_org(app: Data<App>, org: InOrg<Export>) -> Result<HttpResponse> {
    let change = org.slow_change(&app.db).await?;
    change.record(AuditAction::OrgExported, org.id, json!({})).await?;
    change.commit().await?;
    let selects = RECORDS.map(|(kind, query)| {
        format!("SELECT json_build_object('type', '{kind}', 'data', record)::text FROM (SELECT {query}) record")
    });
    let lines = text_stream(app.bulk.clone(), sql(&selects.join(" UNION ALL "), [org.id.into()]));
    let file = app.exports.download(Some(org.id), lines.map_ok(|line| Bytes::from(line + "\n"))).await?;
    Ok(HttpResponse::Ok()
        .content_type("application/jsonl")
        .insert_header(ContentDisposition::attachment("portico-export.jsonl"))
        .streaming(file))
}
