//! Opens a file that a remote agent's task links to, for somebody who may read that task.

use futures_util::Stream;
use reqwest::Response;
use sea_orm::{ColumnTrait, FromQueryResult, QueryFilter};

use super::Engine;
use crate::base::error::{Code, Error, Result};
use crate::base::json::RawJson;
use crate::base::secrets::Secret;
use crate::features::access::task_reader::{TaskOwner, TaskReader};
use crate::features::agents;
use crate::model::ids::{AgentId, ConversationId, TaskId};
use crate::runtime::remote::files::{self, FileSource};
use crate::store::entity::agent;
use crate::store::{Db, json_stream, sql};

#[derive(FromQueryResult)]
struct LinkingTask {
    agent_id: AgentId,
    conversation_id: ConversationId,
    /// By its caller. Members can read it for as long as it is on record.
    fetchable: bool,
    #[sea_orm(nested)]
    owner: TaskOwner,
}

impl Engine {
    /// Starts to fetch the file whose link ends in `file`. To anybody who may not read the task, there is no such file.
    pub(crate) async fn open_file(&self, credential: Secret, task_id: TaskId, file: &str) -> Result<Response> {
        // A link names no organization, so the task says whose it is, and the credential is checked against that.
        const FIND: &str = "
            SELECT t.org_id, agent_id, caller_id, conversation_id, fetchable, source, root_agent_id, a.slug AS root_slug
            FROM task t JOIN agent a ON a.id = root_agent_id WHERE t.id = $1 AND NOT erased";
        let db = &self.services.db;
        let missing = || Error::not_found("file");
        let task = LinkingTask::find_by_statement(sql(FIND, [task_id.into()])).one(db).await?.ok_or_else(missing)?;
        match self.may_read(credential, &task).await {
            Ok(true) => {}
            Err(error) if !matches!(error.code, Code::NotFound | Code::Forbidden) => return Err(error),
            _ => return Err(missing()),
        }
        let agent = agents::of_org(task.owner.org_id).filter(agent::Column::Id.eq(task.agent_id)).one(db).await?;
        let agent = agent.ok_or_else(missing)?;
        let source = FileSource { agent: &agent, task_id, conversation_id: task.conversation_id };
        files::fetch(source, file, requests_in(db.clone(), task.conversation_id), &self.services).await
    }

    async fn may_read(&self, credential: Secret, task: &LinkingTask) -> Result<bool> {
        match self.gate.identify_task_reader(credential, &task.owner).await? {
            TaskReader::Member { may_read } => Ok(may_read),
            TaskReader::Caller(access) => {
                let caller = self.authorize(&access).await?;
                Ok(task.fetchable && task.owner.is(&caller))
            }
        }
    }
}

/// Everything that the caller has sent in a conversation. The query runs only if the stream is read.
fn requests_in(db: Db, conversation_id: ConversationId) -> impl Stream<Item = Result<RawJson>> {
    // A turn's first event is its request, with the metadata.
    const REQUESTS: &str = r"
        SELECT split_part(events, E'\n', 1) FROM turn WHERE conversation_id = $1
        UNION ALL SELECT opening FROM open_task WHERE conversation_id = $1 AND opening IS NOT NULL";
    json_stream(db, sql(REQUESTS, [conversation_id.into()]))
}
