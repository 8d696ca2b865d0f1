//! Reads what a batch of admissions is decided by, most often in one statement. The organizations are locked, so none
//! of it can change before the commit.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::AdmissionRequest;
use super::state::{CallerState, KnownContext, StoredClaim, StoredState};
use crate::base::error::Result;
use crate::features::access::{Access, Credential};
use crate::features::billing::prices::Prices;
use crate::model::ids::{AgentId, CallerId, ChannelId, OrgId, QuotaId, TaskId};
use crate::store::transaction::Transaction;
use crate::store::{json_param, json_row, json_rows, sql};

/// A caller, or one of its contexts, that the statement is asked about.
#[derive(Serialize, PartialEq, Eq, Hash)]
struct Lookup<'a> {
    org_id: OrgId,
    agent_id: AgentId,
    caller_id: CallerId,
    quota_id: QuotaId,
    root_agent_id: AgentId,
    parent_id: Option<TaskId>,
    channel_id: Option<ChannelId>,
    context_id: Option<&'a str>,
}

impl<'a> Lookup<'a> {
    fn new(access: &Access, context_id: Option<&'a str>) -> Self {
        Self {
            org_id: access.org_id(),
            agent_id: access.agent.id,
            caller_id: access.caller_id,
            quota_id: access.quota.id,
            root_agent_id: access.root_agent_id(),
            parent_id: access.parent_task_id(),
            channel_id: access.channel_id(),
            context_id,
        }
    }
}

#[derive(Deserialize)]
struct Found {
    callers: Vec<CallerState>,
    /// By their claim.
    messages: Vec<(Uuid, TaskId)>,
    #[serde(default)]
    headers: Vec<(Uuid, StoredClaim)>,
    #[serde(default)]
    contexts: Vec<KnownContext>,
    /// The id of the list in force, and the list itself unless that id was known.
    #[serde(deserialize_with = "crate::base::json::lenient")]
    price_list: (i32, Option<Prices>),
}

/// Also gives the price list in force and its id, unless that is `known_price_list`.
pub(super) async fn stored_state(
    txn: &Transaction,
    batch: &[&AdmissionRequest],
    known_price_list: i32,
) -> Result<(StoredState, Option<(i32, Prices)>)> {
    let mut callers = HashSet::new();
    let mut contexts = HashSet::new();
    let mut headers = Vec::new();
    for AdmissionRequest { access, request, claim, .. } in batch {
        callers.insert(Lookup::new(access, None));
        if let Some(context_id) = &request.message.context_id {
            contexts.insert(Lookup::new(access, Some(context_id)));
        }
        headers.extend(claim.by_header);
    }
    let values = [
        json_param(&callers),
        headers.clone().into(),
        json_param(&contexts),
        known_price_list.into(),
        batch.iter().map(|request| request.claim.by_message).collect::<Vec<_>>().into(),
        batch.iter().map(|request| request.access.org_id()).collect::<Vec<_>>().into(),
        batch.iter().map(|request| request.message_id_json()).collect::<Vec<_>>().into(),
    ];
    let found: Found = json_row(txn, sql(&query(batch, !contexts.is_empty(), !headers.is_empty()), values)).await?;

    // Few batches can continue a stored task, so that takes a statement of its own.
    let mut tasks = Vec::new();
    let named_tasks: Vec<TaskId> = batch.iter().filter_map(|request| request.resumes).collect();
    if !named_tasks.is_empty() || found.callers.iter().any(|caller| caller.resendable > 0) {
        let parts: Vec<Uuid> = batch.iter().map(|request| request.claim.parts).collect();
        let values = [named_tasks.into(), json_param(&callers), parts.into()];
        tasks = json_rows(txn, sql(include_str!("known_tasks.sql"), values)).await?;
    }
    let Found { callers, messages, headers: mut claims, contexts, price_list: (price_list_id, prices) } = found;
    // A message's claim is a digest of its content, so that need not be stored beside it.
    let content_of =
        |digest| batch.iter().find(|request| request.claim.by_message == digest).map(|request| request.claim.content);
    for (digest, task_id) in messages {
        claims.push((digest, StoredClaim { content: content_of(digest).unwrap_or_default(), task_id }));
    }
    Ok((
        StoredState { callers, claims, contexts, tasks, own_prices: HashMap::new() },
        prices.map(|prices| (price_list_id, prices)),
    ))
}

/// The columns of a [`CallerState`] that confirm this kind of credential, for the caller `s` and its grant `g`.
fn credential_columns(credential: &Credential) -> &'static str {
    match credential {
        Credential::Key { .. } => {
            ", (SELECT g.id FROM live_key WHERE id = g.key_id) AS grant_id, g.version AS grant_version,
            (SELECT labels FROM api_key WHERE id = g.key_id) AS key_labels"
        }
        Credential::Jwt { .. } => ", (SELECT version FROM channel WHERE id = s.channel_id) AS channel_version",
        Credential::Member { .. } => {
            ", (SELECT role FROM membership WHERE org_id = s.org_id AND user_id = s.caller_id) AS role"
        }
        Credential::Delegated(_) => ", (SELECT state FROM open_task WHERE id = s.parent_id) AS parent_state",
    }
}

/// Postgres sets up every subquery that a statement has, so this one has only those that the batch needs.
///
/// Its plan is made once, perhaps while the tables are empty, and must stay right when they are large. So each table
/// is read by a `LATERAL` or scalar subquery, which is one index lookup for each caller or context. `OFFSET 0` and
/// `LIMIT 1` keep the planner from merging such a subquery into a join that starts from the table.
fn query(batch: &[&AdmissionRequest], names_contexts: bool, has_headers: bool) -> String {
    const HEADERS: &str = "
        'headers', ARRAY(
            SELECT json_build_array(digest, row_to_json(c)) FROM request_claim c WHERE digest = ANY($2) AND expires_at > now()
        ),";
    const CONTEXTS: &str = "
        'contexts', ARRAY(SELECT context FROM (
            SELECT n.agent_id, n.caller_id, n.context_id, c.id AS conversation_id, EXISTS (
                SELECT FROM open_task WHERE conversation_id = c.id AND state IN ('submitted', 'working') OFFSET 0
            ) AS busy
            FROM json_to_recordset($3::json) n (agent_id uuid, caller_id uuid, context_id text),
            LATERAL (
                SELECT id FROM conversation
                WHERE agent_id = n.agent_id AND caller_id = n.caller_id AND context_id = n.context_id LIMIT 1
            ) c
        ) context),";
    // Sorted, so that the same kinds give the same text, and so the same prepared statement.
    let credentials: BTreeSet<&str> =
        batch.iter().map(|request| credential_columns(&request.access.credential)).collect();
    let credentials = String::from_iter(credentials);
    let contexts = if names_contexts { CONTEXTS } else { "" };
    let headers = if has_headers { HEADERS } else { "" };
    // `coalesce(parent_id, s.parent_id) IS NULL`: a child counts against no limit, and none is counted for a child.
    // A message's claim lasts until its task ages out. The days are those that such a turn can be under, with tomorrow in
    // case this transaction began just before midnight.
    format!(
        "SELECT json_build_object({contexts}{headers}
            'callers', ARRAY(SELECT caller_state FROM (
                SELECT s.*, tasks.*, g.has_budget,
                    (SELECT id FROM org_price_list WHERE org_id = s.org_id) AS price_list_id,
                    (SELECT version FROM agent WHERE id = s.agent_id) AS agent_version{credentials}
                FROM json_to_recordset($1::json) s (
                    org_id uuid, agent_id uuid, root_agent_id uuid, caller_id uuid, quota_id uuid, channel_id uuid,
                    parent_id uuid
                )
                LEFT JOIN LATERAL (
                    SELECT id, key_id, version, monthly_budget_micros IS NOT NULL AS has_budget FROM key_grant
                    WHERE key_id = s.quota_id AND agent_id = s.root_agent_id OFFSET 0
                ) g ON true,
                LATERAL (
                    SELECT count(*) FILTER (WHERE state IN ('submitted', 'working')) AS running,
                        count(*) FILTER (WHERE state NOT IN ('submitted', 'working') AND caller_id = s.caller_id) AS paused,
                        count(resend_digests) AS resendable
                    FROM open_task
                    WHERE root_agent_id = s.agent_id AND quota_id = s.quota_id
                      AND coalesce(parent_id, s.parent_id) IS NULL
                ) tasks
            ) caller_state),
            'messages', ARRAY(
                SELECT json_build_array(m.claim, found.id) FROM (
                    SELECT unnest($5::uuid[]) AS claim, unnest($6::uuid[]) AS org_id, unnest($7::text[]) AS id
                ) m, LATERAL (
                    SELECT id FROM open_task WHERE claim = m.claim
                    UNION ALL
                    SELECT task_id FROM turn
                    WHERE key_day = ANY((
                        SELECT ARRAY[0, key_day(now(), 0) - 1, key_day(now(), 0), key_day(now() + interval '1 hour', 0)]
                    )::integer[]) AND message_key = id_key(m.org_id, m.id) AND claim = m.claim AND expires_at > now()
                    LIMIT 1
                ) found
            ),
            'price_list', (
                SELECT json_build_array(id, CASE WHEN id <> $4 THEN prices END) FROM price_list ORDER BY id DESC LIMIT 1
            )
        )::text"
    )
}
