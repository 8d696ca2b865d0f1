//! What a task has cost, with the tasks that it delegated below it.

use std::collections::HashMap;

use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::cost_lines::{self, Lines};
use crate::base::error::{Error, Result};
use crate::features::conversations::privacy::{Viewer, readable_sql};
use crate::model::ids::TaskId;
use crate::model::state::State;
use crate::store::{json_rows, sql};

/// The tasks nearest to the root are shown, and the rest are only added to the totals above them.
const MAX_SHOWN: usize = 200;
const MAX_COUNTED: usize = 10_000;

#[derive(Serialize, ToSchema)]
pub(crate) struct CostTree {
    #[serde(flatten)]
    root: CostNode,
    /// False if the tree has over 10,000 tasks. The totals then leave out the rest.
    complete: bool,
}

#[derive(Serialize, ToSchema)]
struct CostNode {
    #[schema(value_type = Uuid)]
    task_id: TaskId,
    /// A slug.
    agent: String,
    agent_name: String,
    state: State,
    /// This task alone.
    own: TaskCost,
    /// With every task below it.
    total: TaskCost,
    #[serde(flatten)]
    lines: Lines,
    /// Oldest first. A tree shows up to 200 tasks.
    #[schema(no_recursion)]
    children: Vec<CostNode>,
    /// The tasks below it that count in `total`, and are under none of `children`.
    omitted_tasks: usize,
}

/// Of the turns that have ended, but for `held_micros`.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
struct TaskCost {
    /// Portico's charge: the sum of the next three.
    cost_micros: i64,
    run_fee_micros: i64,
    token_micros: i64,
    tool_call_micros: i64,
    /// What the models cost at their providers, which is not taken from the balance.
    provider_cost_micros: i64,
    held_micros: i64,
    runs: i64,
    /// Runs that used a model with no known price, which `provider_cost_micros` leaves out.
    unpriced_runs: i64,
    /// Runs whose tokens are a remote agent's own word.
    self_reported_runs: i64,
    estimated_runs: i64,
    input_tokens: i64,
    output_tokens: i64,
    tool_calls: i64,
}

impl std::ops::AddAssign for TaskCost {
    fn add_assign(&mut self, other: Self) {
        self.cost_micros += other.cost_micros;
        self.run_fee_micros += other.run_fee_micros;
        self.token_micros += other.token_micros;
        self.tool_call_micros += other.tool_call_micros;
        self.provider_cost_micros += other.provider_cost_micros;
        self.held_micros += other.held_micros;
        self.runs += other.runs;
        self.unpriced_runs += other.unpriced_runs;
        self.self_reported_runs += other.self_reported_runs;
        self.estimated_runs += other.estimated_runs;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.tool_calls += other.tool_calls;
    }
}

#[derive(Deserialize)]
struct Row {
    id: TaskId,
    parent_id: Option<TaskId>,
    agent: String,
    agent_name: String,
    state: State,
    /// The last turn that `own` counts.
    last_turn: i32,
    own: TaskCost,
}

pub(crate) async fn of(db: &impl ConnectionTrait, viewer: Viewer, task_id: TaskId) -> Result<CostTree> {
    let mut rows = read(db, viewer, task_id).await?;
    let complete = rows.len() <= MAX_COUNTED;
    rows.truncate(MAX_COUNTED);
    let shown: Vec<(TaskId, i32)> = rows.iter().take(MAX_SHOWN).map(|row| (row.id, row.last_turn)).collect();
    let mut lines = cost_lines::of_each(db, &shown).await?;

    // From the leaves up, so that each task finds its children finished.
    let mut below: HashMap<TaskId, Vec<(bool, CostNode)>> = HashMap::new();
    for (index, row) in rows.into_iter().enumerate().rev() {
        let mut node = CostNode {
            task_id: row.id,
            agent: row.agent,
            agent_name: row.agent_name,
            state: row.state,
            own: row.own,
            total: row.own,
            lines: lines.remove(&row.id).unwrap_or_default(),
            children: Vec::new(),
            omitted_tasks: 0,
        };
        for (is_shown, child) in below.remove(&row.id).unwrap_or_default().into_iter().rev() {
            node.total += child.total;
            if is_shown {
                node.children.push(child);
            } else {
                node.omitted_tasks += 1 + child.omitted_tasks;
            }
        }
        match row.parent_id {
            Some(parent_id) if index > 0 => below.entry(parent_id).or_default().push((index < MAX_SHOWN, node)),
            _ => return Ok(CostTree { root: node, complete }),
        }
    }
    Err(Error::not_found("task"))
}

/// The task and those below it that the viewer may read, a level at a time.
async fn read(db: &impl ConnectionTrait, viewer: Viewer, task_id: TaskId) -> Result<Vec<Row>> {
    let readable = readable_sql("source", "$2");
    // Postgres stops the recursion at the limit. A charge never passes its hold, so each part is limited by it.
    let query = format!(
        "WITH RECURSIVE tree AS (
            SELECT id, parent_id, agent_id, state, held_micros, 0 AS depth FROM task
            WHERE id = $3 AND org_id = $1 AND {readable}
            UNION ALL
            SELECT child.*, depth + 1 FROM tree, LATERAL (
                SELECT id, parent_id, agent_id, state, held_micros FROM task t
                WHERE t.parent_id = tree.id AND {readable} OFFSET 0
            ) child
        )
        SELECT json_build_object(
            'id', id, 'parent_id', parent_id, 'agent', slug, 'agent_name', name, 'state', state,
            'last_turn', last_turn, 'own', own
        )::text
        FROM (SELECT * FROM tree LIMIT {}) t,
        LATERAL (SELECT slug, name FROM agent WHERE id = t.agent_id OFFSET 0) a,
        LATERAL (
            SELECT coalesce(max(turn), 0) AS last_turn, t.held_micros, count(*) AS runs, total(cost_micros) AS cost_micros,
                total(fee) AS run_fee_micros, total(fees - fee) AS tool_call_micros, total(cost_micros - fees) AS token_micros,
                total(provider_cost_micros) AS provider_cost_micros, total({}) AS unpriced_runs,
                count(*) FILTER (WHERE self_reported) AS self_reported_runs, count(*) FILTER (WHERE estimated) AS estimated_runs,
                total(input_tokens) AS input_tokens, total(output_tokens) AS output_tokens, total(tool_calls) AS tool_calls
            FROM usage, least(run_micros, cost_micros) fee, least(run_micros + tool_call_micros * tool_calls, cost_micros) fees
            WHERE task_id = t.id
        ) own
        ORDER BY depth, id",
        MAX_COUNTED + 1,
        super::UNPRICED_RUNS,
    );
    json_rows(db, sql(&query, [viewer.org_id.into(), viewer.only_author.into(), task_id.into()])).await
}
