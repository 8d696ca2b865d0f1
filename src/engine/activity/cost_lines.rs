//! One task's own cost, by tool and by model.

use std::collections::{BTreeMap, HashMap};

use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::error::Result;
use crate::base::memory::{Held, STORED_COPIES};
use crate::engine::log;
use crate::model::event::{Event, Logged};
use crate::model::ids::TaskId;
use crate::model::provider_cost::{ModelUse, ProviderUse};
use crate::model::state::State;
use crate::model::tariff::round_up_to_micros;
use crate::protocol::steps;
use crate::store::{json_rows, sql};

/// Tools' names are read from tasks' logs, up to this much for one tree.
const MAX_LOG_BYTES: usize = 4 << 20;

#[derive(Default, Serialize, ToSchema)]
#[schema(as = CostLines)]
pub(super) struct Lines {
    /// Its own tool calls, a sub-agent's among them. They sum to `own.tool_call_micros`.
    tools: Vec<ToolCost>,
    /// Its own requests to models. With `lost_micros`, they sum to `own.provider_cost_micros`.
    models: Vec<ModelCost>,
    /// What was held for requests that a crash lost under a cap, and so counts as their cost.
    lost_micros: i64,
}

#[derive(Serialize, ToSchema)]
struct ToolCost {
    /// Null for the calls that the record cannot name, as after an erasure.
    name: Option<String>,
    calls: i64,
    cost_micros: i64,
}

#[derive(Serialize, ToSchema)]
struct ModelCost {
    #[serde(flatten)]
    used: ModelUse,
    /// Null if the model had no known price.
    provider_cost_micros: Option<i64>,
}

/// What a task's ended turns used.
#[derive(Deserialize)]
struct Used {
    task_id: TaskId,
    providers: Vec<ProviderUse>,
    tool_calls: i64,
    tool_micros: i64,
    /// Of one call. `None` if there was none, or if the price changed between its turns.
    tool_price_micros: Option<i64>,
    /// The last event of those turns.
    last_seq: i32,
    log_bytes: usize,
}

/// Each task comes with the last turn to count, so that its lines agree with totals that were read earlier.
pub(super) async fn of_each(db: &impl ConnectionTrait, tasks: &[(TaskId, i32)]) -> Result<HashMap<TaskId, Lines>> {
    let query = format!(
        "SELECT to_json(used)::text FROM unnest($1::uuid[], $2::integer[]) WITH ORDINALITY t (id, last_turn, place), LATERAL (
            SELECT t.id AS task_id, total(tool_calls) AS tool_calls, total(tool_calls * tool_call_micros) AS tool_micros,
                coalesce(json_agg(provider_usage ORDER BY turn) FILTER (WHERE provider_usage IS NOT NULL), '[]') AS providers,
                CASE WHEN count(DISTINCT tool_call_micros) FILTER (WHERE tool_calls > 0) = 1
                    THEN min(tool_call_micros) FILTER (WHERE tool_calls > 0) END AS tool_price_micros,
                coalesce((SELECT last_seq FROM turn WHERE task_id = t.id AND turn = t.last_turn), 0) AS last_seq,
                {} AS log_bytes
            FROM usage WHERE task_id = t.id AND turn <= t.last_turn
        ) used ORDER BY place",
        log::bytes_sql("t.id"),
    );
    let (task_ids, last_turns): (Vec<TaskId>, Vec<i32>) = tasks.iter().copied().unzip();
    let all_used: Vec<Used> = json_rows(db, sql(&query, [task_ids.into(), last_turns.into()])).await?;

    let mut to_read = Vec::new();
    let mut bytes = 0;
    for used in &all_used {
        if used.tool_price_micros.is_some() && bytes + used.log_bytes <= MAX_LOG_BYTES {
            bytes += used.log_bytes;
            to_read.push(used.task_id);
        }
    }
    let mut held = Held::default();
    held.grow(bytes * STORED_COPIES).await?;
    let logs = if to_read.is_empty() { HashMap::new() } else { log::of_each(db, to_read, false).await? };

    let lines = all_used.iter().map(|used| {
        let lines = Lines {
            tools: by_tool(used, logs.get(&used.task_id).map_or(&[], Vec::as_slice)),
            models: by_model(&used.providers),
            lost_micros: used.providers.iter().map(|turn| turn.lost_micros).sum(),
        };
        (used.task_id, lines)
    });
    Ok(lines.collect())
}

/// A turn's cost is rounded once, so each model gets what it adds to the rounded sum.
fn by_model(turns: &[ProviderUse]) -> Vec<ModelCost> {
    let mut lines: Vec<ModelCost> = Vec::new();
    for turn in turns {
        let mut millionths = 0;
        for used in &turn.models {
            let before_micros = round_up_to_micros(millionths);
            millionths += used.cost_millionths();
            let micros = round_up_to_micros(millionths) - before_micros;
            match lines.iter_mut().find(|line| line.used.is_same_model_and_rates(used)) {
                Some(line) => {
                    line.used.add(used);
                    line.provider_cost_micros = line.provider_cost_micros.map(|sum| sum.saturating_add(micros));
                }
                None => lines.push(ModelCost { used: used.clone(), provider_cost_micros: used.rates.map(|_| micros) }),
            }
        }
    }
    lines
}

/// The log has every call that the model asked for, but one that was refused or never sent is free. One that succeeded
/// was charged. The other charges get a name only where there is one way to place them.
fn by_tool(used: &Used, log: &[Logged]) -> Vec<ToolCost> {
    let tallies = tally_calls(log.iter().take_while(|logged| logged.seq <= used.last_seq));
    let unplaced = used.tool_calls - tallies.values().map(|tally| tally.succeeded).sum::<i64>();
    let in_doubt: Vec<i64> = tallies.values().map(Tally::in_doubt).filter(|calls| *calls > 0).collect();
    let can_place = in_doubt.len() == 1 || in_doubt.iter().sum::<i64>() == unplaced;

    let mut lines = Vec::new();
    let mut unnamed = ToolCost { name: None, calls: used.tool_calls, cost_micros: used.tool_micros };
    if let Some(price_micros) = used.tool_price_micros
        && unplaced >= 0
    {
        for (name, tally) in tallies {
            let calls = tally.succeeded + if can_place { tally.in_doubt().min(unplaced) } else { 0 };
            unnamed.calls -= calls;
            unnamed.cost_micros -= calls * price_micros;
            lines.push(ToolCost { name: Some(name), calls, cost_micros: calls * price_micros });
        }
    }
    lines.push(unnamed);
    lines.retain(|line| line.calls > 0);
    lines
}

#[derive(Default)]
struct Tally {
    asked: i64,
    succeeded: i64,
}

impl Tally {
    fn in_doubt(&self) -> i64 {
        (self.asked - self.succeeded).max(0)
    }
}

fn tally_calls<'a>(log: impl Iterator<Item = &'a Logged>) -> BTreeMap<String, Tally> {
    let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
    // A caller's message and a pause's question can have such parts too.
    let messages = log.filter_map(|logged| match &logged.event {
        Event::Hidden { .. } | Event::Status { state: State::Working, .. } => logged.event.message(),
        _ => None,
    });
    for part in messages.flat_map(|message| &message.parts) {
        let (Some(marker), Some(data)) = (steps::marker_of(part), part.as_data()) else { continue };
        let Some(name) = data.get("name").as_string() else { continue };
        let tally = tallies.entry(name).or_default();
        if marker == steps::CALL {
            tally.asked += 1;
        } else if data.get("response").find("result").is_some() {
            tally.succeeded += 1;
        }
    }
    tallies
}
