//! A caller's list of its own tasks, until they age out.

use chrono::{DateTime, Utc};
use sea_orm::FromQueryResult;

use super::queries::Position;
use super::{Authorized, Engine, log};
use crate::base::error::Result;
use crate::base::memory::{Held, STORED_COPIES};
use crate::base::validate;
use crate::engine::every_source;
use crate::model::ids::{AgentId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::store::json_row;
use crate::store::params::Params;

/// A page ends early once its tasks' events pass this.
const MAX_PAGE_BYTES: i64 = 16 << 20;

#[derive(Default)]
pub struct TaskFilter {
    pub context_id: Option<String>,
    pub state: Option<State>,
    pub(crate) changed_since: Option<DateTime<Utc>>,
    pub(crate) page_size: usize,
    pub(crate) page_token: Option<String>,
    pub(crate) with_artifacts: bool,
    /// More agents, beside the caller's own, that it is known to have access to.
    pub(crate) also_agents: Vec<AgentId>,
}

#[derive(Default)]
pub(crate) struct TaskPage {
    pub(crate) tasks: Vec<Snapshot>,
    pub(crate) next_page_token: Option<String>,
    pub(crate) total: i64,
}

#[derive(FromQueryResult)]
struct Listed {
    id: TaskId,
    context_id: String,
    status_at: DateTime<Utc>,
    last_seq: i32,
    bytes: i64,
}

impl Engine {
    /// Most recently changed first.
    pub(crate) async fn list(&self, caller: &Authorized, filter: TaskFilter) -> Result<TaskPage> {
        let db = &self.services.db;
        let before = filter.page_token.as_deref().map(str::parse::<Position>).transpose()?;
        let matching = Matching::new(caller, &filter)?;
        let total = json_row(db, matching.params.clone().statement(&matching.total())).await?;
        let mut listed = Listed::find_by_statement(matching.page(before, &filter)).all(db).await?;

        let mut kept = 0;
        let mut bytes = 0;
        while kept < listed.len().min(filter.page_size) && bytes < MAX_PAGE_BYTES {
            bytes += listed[kept].bytes;
            kept += 1;
        }
        let mut held = Held::default();
        held.grow(bytes as usize * STORED_COPIES).await?;
        held.keep();
        let has_more = kept < listed.len();
        listed.truncate(kept);
        let next_page_token = match listed.last() {
            Some(last) if has_more => Some(Position { at: last.status_at, id: last.id }.to_string()),
            _ => None,
        };
        Ok(TaskPage { tasks: self.snapshots(listed, filter.with_artifacts).await?, next_page_token, total })
    }

    /// Each task as it was when it was listed, so that it matches the filter and the order.
    async fn snapshots(&self, listed: Vec<Listed>, with_artifacts: bool) -> Result<Vec<Snapshot>> {
        let mut logs = log::of_each(&self.db, listed.iter().map(|task| task.id).collect(), with_artifacts).await?;
        let fold = |task: Listed| {
            let log = logs.remove(&task.id)?.into_iter().take_while(|logged| logged.seq <= task.last_seq);
            let mut snapshot = Snapshot::empty(task.id, task.context_id).with(log);
            snapshot.task.artifacts = with_artifacts.then(|| snapshot.task.artifacts.take().unwrap_or_default());
            Some(snapshot)
        };
        Ok(listed.into_iter().filter_map(fold).collect())
    }
}

/// The parts of SQL that find the tasks which match a filter.
struct Matching {
    params: Params,
    /// What a task's row must meet, in `open_task` or in `turn`.
    condition: String,
    /// The same for a row of `task_count`.
    count_condition: String,
    agents: String,
    since: String,
    in_one_context: bool,
}

impl Matching {
    fn new(caller: &Authorized, filter: &TaskFilter) -> Result<Self> {
        let mut params = Params::default();
        let agents = params.add(filter.also_agents.iter().copied().chain([caller.agent.id]).collect::<Vec<_>>());
        let caller_id = params.add(caller.caller_id);
        let since = filter.changed_since.map(|time| validate::time("statusTimestampAfter", time)).transpose()?;
        let since = format!("coalesce({}, '-infinity')", params.add(since));
        // A literal, so that the plan can use the partial index of unsuccessful tasks.
        let in_state = filter.state.map(|state| format!(" AND state = '{state}'")).unwrap_or_default();
        let count_condition = format!("caller_id = {caller_id}{in_state}");
        let mut condition = format!("{count_condition} AND parent_id IS NULL AND status_at >= {since}");
        if let Some(context_id) = &filter.context_id {
            validate::storable("contextId", context_id)?;
            condition += &format!(
                " AND conversation_id = ANY(ARRAY(
                    SELECT id FROM conversation WHERE agent_id = ANY({agents}) AND caller_id = {caller_id} AND context_id = {}
                ))",
                params.add(context_id),
            );
        }
        Ok(Self { params, condition, count_condition, agents, since, in_one_context: filter.context_id.is_some() })
    }

    /// A task that no other delegated has its own agent as its root, which leads the index.
    fn open_tasks(&self) -> String {
        format!("FROM open_task WHERE root_agent_id = ANY({}) AND {}", self.agents, self.condition)
    }

    fn ended_tasks(&self) -> String {
        format!("FROM turn WHERE closes AND NOT erased AND expires_at > now() AND {}", self.condition)
    }

    /// For each agent and each `task_ttl` that it has had, the times between which tasks ended that can still be fetched.
    /// Without these, a scan for a page would go on through all that have aged out.
    fn ranges(&self) -> String {
        let Self { agents, count_condition, since, .. } = self;
        let sources = every_source();
        format!(
            "ranges AS (
                SELECT agent_id, ttl_seconds, max(start) + stretch_length(ttl_seconds) AS until,
                    greatest(min(start), now() - make_interval(secs => ttl_seconds), {since}) AS since
                FROM task_count WHERE agent_id = ANY({agents}) AND {count_condition} GROUP BY 1, 2
            ), slices AS (SELECT * FROM ranges, {sources} source)"
        )
    }

    /// Whole stretches come from their counts, and only the one that a range begins in from its tasks.
    fn total(&self) -> String {
        let open = format!("(SELECT count(*) {})", self.open_tasks());
        if self.in_one_context {
            return format!("SELECT ({open} + (SELECT count(*) {}))::text", self.ended_tasks());
        }
        format!(
            "WITH {} SELECT ({open} + (
                SELECT coalesce(sum(tasks), 0) FROM ranges r JOIN task_count USING (agent_id, ttl_seconds)
                WHERE {} AND start >= r.since
            ) + (
                SELECT coalesce(sum(tasks), 0) FROM slices s, LATERAL (
                    SELECT count(*) AS tasks {} AND {IN_SLICE}
                    AND status_at < stretch_start(s.since - interval '1 us', s.ttl_seconds) + stretch_length(s.ttl_seconds)
                ) counted
            ))::text",
            self.ranges(),
            self.count_condition,
            self.ended_tasks(),
        )
    }

    fn page(mut self, before: Option<Position>, filter: &TaskFilter) -> sea_orm::Statement {
        let limit = filter.page_size + 1;
        let before = before.map(|before| format!("({}, {})", self.params.add(before.at), self.params.add(before.id)));
        let newest = |id: &str, tasks: String| {
            let before = before.as_ref().map(|before| format!(" AND (status_at, {id}) < {before}")).unwrap_or_default();
            format!(
                "(SELECT {id} AS id, context_id, status_at, last_seq {tasks}{before}
                ORDER BY status_at DESC, {id} DESC LIMIT {limit})"
            )
        };
        let ended = if self.in_one_context {
            newest("task_id", self.ended_tasks())
        } else {
            let in_slice = newest("task_id", format!("{} AND {IN_SLICE}", self.ended_tasks()));
            format!("SELECT found.* FROM slices s, LATERAL {in_slice} found")
        };
        let kinds = if filter.with_artifacts { "" } else { "AND NOT is_artifact" };
        let page = format!(
            "WITH {} SELECT *, {} AS bytes FROM (
                {} UNION ALL {ended} ORDER BY status_at DESC, id DESC LIMIT {limit}
            ) page ORDER BY status_at DESC, id DESC",
            self.ranges(),
            log::bytes_sql(&format!("page.id {kinds}")),
            newest("id", self.open_tasks()),
        );
        self.params.statement(&page)
    }
}

/// One run of the index `turn_by_caller`, which is in the order of time.
const IN_SLICE: &str = "
    agent_id = s.agent_id AND source = s.source AND ttl_seconds = s.ttl_seconds
    AND status_at >= s.since AND status_at < s.until";
