//! Puts the rows of a batch of admissions into a statement.

use sea_orm::ActiveEnum;

use super::rows::{ClaimRow, ConversationRow, RetryId, Rows, TurnRow};
use crate::base::error::Result;
use crate::features::webhooks;
use crate::store::LEASE;
use crate::store::compound::{Compound, Table};
use crate::store::transaction::Transaction;

impl Rows {
    /// Saves the push configs, and gives the steps that write the rest.
    pub(crate) async fn into_statement(self, txn: &Transaction) -> Result<Compound> {
        webhooks::save_endpoints(txn, self.endpoints).await?;
        let mut statement = Compound::default();
        open_conversations(&mut statement, &self.conversations);
        create_tasks(&mut statement, &self.new_tasks);
        resume_tasks(&mut statement, &self.resumed);
        insert_claims(&mut statement, &self.claims);
        insert_retry_keys(&mut statement, &self.retry_ids);
        Ok(statement)
    }
}

/// A header's claim lasts for a day. One that has expired may still be stored.
fn insert_claims(statement: &mut Compound, claims: &[ClaimRow]) {
    const CLAIM: &str = "
        INSERT INTO request_claim (digest, content, task_id, expires_at) SELECT *, now() + interval '24 hours' FROM claims
        ON CONFLICT (digest) DO UPDATE
        SET content = excluded.content, task_id = excluded.task_id, expires_at = excluded.expires_at";
    if claims.is_empty() {
        return;
    }
    statement
        .table("claims", claims)
        .column("digest", |claim| claim.digest)
        .column("content", |claim| claim.content)
        .column("task_id", |claim| claim.task_id)
        .end();
    statement.step("claimed", CLAIM);
}

fn insert_retry_keys(statement: &mut Compound, ids: &[RetryId]) {
    const INSERT: &str =
        "INSERT INTO retry_key SELECT id_key(org_id, id), task_id FROM retry_ids ON CONFLICT DO NOTHING";
    if ids.is_empty() {
        return;
    }
    statement
        .table("retry_ids", ids)
        .column("org_id", |retry| retry.org_id)
        .column("task_id", |retry| retry.task_id)
        .column("id", |retry| &retry.id)
        .end();
    statement.step("retry_keys", INSERT);
}

fn open_conversations(statement: &mut Compound, conversations: &[ConversationRow]) {
    const OPEN: &str = "
        INSERT INTO conversation (org_id, id, agent_id, caller_id, context_id, source, title, delegated)
        SELECT * FROM conversations";
    if conversations.is_empty() {
        return;
    }
    statement
        .table("conversations", conversations)
        .column("org_id", |row| row.org_id)
        .column("id", |row| row.id)
        .column("agent_id", |row| row.agent_id)
        .column("caller_id", |row| row.caller_id)
        .column("context_id", |row| &row.context_id)
        .column("source", |row| row.source.to_value())
        .column("title", |row| &row.title)
        .column("delegated", |row| row.delegated)
        .end();
    statement.step("opened", OPEN);
}

/// The columns that every turn sets.
fn turn_table<'a>(statement: &'a mut Compound, name: &str, turns: &'a [TurnRow]) -> Table<'a, TurnRow> {
    statement
        .table(name, turns)
        .column("id", |turn| turn.id)
        .column("state", |turn| turn.state.to_value())
        .column("status_at", |turn| turn.status_at)
        .column("last_seq", |turn| turn.last_seq)
        .column("epoch", |turn| turn.epoch)
        .column("leased", |turn| turn.leased)
        .column("held_micros", |turn| turn.held.charge_micros)
        .column("provider_held_micros", |turn| turn.held.provider_micros)
        .column("terms", |turn| &turn.config_json)
        .column("revision", |turn| turn.revision)
        .column("claim", |turn| turn.claim)
        .column("opening", |turn| &turn.opening_json)
        .column("message_id", |turn| &turn.message_id_json)
        .column("request_id", |turn| turn.request_ids.ours)
        .column("client_request_id", |turn| turn.request_ids.client.as_deref())
}

/// The `started_at` and `due_at` of the turn `t`. One that waits for its context has neither.
fn lease_times() -> String {
    format!(
        "CASE WHEN t.leased THEN t.status_at END, CASE WHEN t.leased THEN now() + interval '{} s' END",
        LEASE.as_secs()
    )
}

fn create_tasks(statement: &mut Compound, turns: &[TurnRow]) {
    if turns.is_empty() {
        return;
    }
    turn_table(statement, "first_turns", turns)
        .column("org_id", |turn| turn.org_id)
        .column("agent_id", |turn| turn.agent_id)
        .column("root_agent_id", |turn| turn.root_agent_id)
        .column("caller_id", |turn| turn.caller_id)
        .column("quota_id", |turn| turn.quota_id)
        .column("parent_id", |turn| turn.parent_id)
        .column("conversation_id", |turn| turn.conversation_id)
        .column("context_id", |turn| &turn.context_id)
        .column("source", |turn| turn.source.to_value())
        .end();
    let create = format!(
        "INSERT INTO open_task (
            id, state, status_at, accepted_at, first_seq, last_seq, epoch, leased, held_micros, terms, claim, opening,
            message_id, request_id, client_request_id, org_id, agent_id, root_agent_id, caller_id, quota_id, parent_id,
            conversation_id, context_id, source, revision, provider_held_micros, turn, started_at, due_at
        )
        SELECT id, state, status_at, status_at, last_seq, last_seq, epoch, leased, held_micros, terms::json, claim, opening,
            message_id, request_id, client_request_id, org_id, agent_id, root_agent_id, caller_id, quota_id, parent_id,
            conversation_id, context_id, source, revision, provider_held_micros, 1, {}
        FROM first_turns t",
        lease_times(),
    );
    statement.step("created", &create);
}

fn resume_tasks(statement: &mut Compound, turns: &[TurnRow]) {
    if turns.is_empty() {
        return;
    }
    let ids = turn_table(statement, "later_turns", turns).end();
    // `= ANY` repeats the join's condition, so that the tasks are found by their primary key.
    let resume = format!(
        "UPDATE open_task task SET
            state = t.state, status_at = t.status_at, accepted_at = t.status_at, first_text_at = NULL, turn = turn + 1,
            first_seq = t.last_seq, last_seq = t.last_seq, epoch = t.epoch, queue_position = nextval('task_queue'),
            leased = t.leased, (started_at, due_at) = ({}), held_micros = t.held_micros, terms = t.terms::json,
            provider_held_micros = t.provider_held_micros,
            crashes = 0, recovered = false, claim = t.claim, opening = t.opening, message_id = t.message_id,
            request_id = t.request_id, client_request_id = t.client_request_id, revision = t.revision
        FROM later_turns t WHERE task.id = ANY({ids}) AND task.id = t.id",
        lease_times(),
    );
    statement.step("resumed", &resume);
}
