//! The tools that an agent has, under the names that its model sees, and what may happen to a call of each.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;

use super::builtin;
use super::call::{Call, Stage, Target};
use super::names::NamedTools;
use super::verdicts::Verdicts;
use crate::base::error::Result;
use crate::features::caller_tokens::Caller;
use crate::features::connectors::arguments::Arguments;
use crate::features::{agents, connectors};
use crate::model::agent::guardrails::{Approver, Verdict};
use crate::model::agent::spec::{BuiltinTool, DEFAULT_TOOL_BUDGET, LlmSpec};
use crate::model::ids::{ConnectorId, ToolCallId};
use crate::runtime::inventory::{ConnectorTools, Inventory};
use crate::runtime::llm::message::{self, ChatMessage, Content};
use crate::runtime::llm::reply::RequestedCall;
use crate::runtime::mcp::{Connection, Tool, ToolMemory, ToolResult};
use crate::runtime::{Services, Turn};

pub(crate) struct Toolbox {
    /// Each definition has the model's name for the tool.
    tools: Vec<(Tool, Target)>,
    connections: Vec<Connection>,
    verdicts: Verdicts,
    budget: u32,
    has_outage: bool,
}

impl Toolbox {
    pub(crate) async fn load(spec: &LlmSpec, turn: &Turn, services: &Services) -> Result<Self> {
        let org_id = turn.agent.org_id;
        let connectors = connectors::find_all(&services.db, org_id, &spec.connectors).await?;
        let connections = Connection::prepare(connectors, services)?;
        let memory = ToolMemory::default();
        let listings = connections.iter().map(async |connection| {
            let tools = list(connection, services).await.filter(|tools| memory.admit(tools));
            ConnectorTools::new(&connection.connector, tools)
        });
        let inventory = Inventory::new(spec, join_all(listings).await);
        // Only now, since a list of tools is cached for every caller and agent.
        if !connections.is_empty() {
            let caller = Caller::of(&services.db, &turn.agent, turn.caller_id).await?;
            connections.iter().for_each(|connection| connection.act_for(caller.clone()));
        }

        let mut named = NamedTools::default();
        named.add_connectors(&inventory.connectors);
        for slug in &spec.sub_agents {
            if let Some(agent) = agents::try_find(&services.db, org_id, slug).await? {
                let description =
                    format!("Hand a task to the agent {:?}, and get its answer. {}", agent.name, agent.description);
                let input_schema =
                    json!({"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]})
                        .into();
                let tool = Tool { name: agent.slug, description, input_schema, ..Tool::default() };
                named.add(tool, Target::Agent { slug: slug.clone() });
            }
        }
        for (name, tool) in builtin::definitions().filter(|(name, _)| spec.has_builtin(*name)) {
            let target = match name {
                BuiltinTool::AskUser => Target::AskUser,
                BuiltinTool::CreateReport => Target::Report,
            };
            named.add(tool, target);
        }
        let targets = named.tools.iter().map(|(tool, target)| (target.clone(), tool.is_destructive)).collect();
        Ok(Self {
            tools: named.tools,
            connections,
            has_outage: !inventory.is_complete(),
            verdicts: Verdicts::load(targets, inventory, turn, services).await?,
            budget: spec.tool_budget.unwrap_or(DEFAULT_TOOL_BUDGET),
        })
    }

    /// The agent's own tools come first.
    pub(crate) fn definitions(&self) -> Vec<Tool> {
        self.offered().map(|(tool, _)| tool.clone()).collect()
    }

    pub(crate) fn own_count(&self) -> usize {
        self.offered().filter(|(_, target)| !target.is_builtin()).count()
    }

    /// The model is not offered what it may never call.
    fn offered(&self) -> impl Iterator<Item = &(Tool, Target)> {
        self.tools.iter().filter(|(_, target)| !self.denies(target))
    }

    pub(crate) fn outage_notice(&self) -> Option<String> {
        self.has_outage
            .then(|| "Some of your tools cannot be reached right now. If you need one that you lack, say so.".into())
    }

    pub(crate) fn connection(&self, connector_id: ConnectorId) -> Option<&Connection> {
        self.connections.iter().find(|connection| connection.connector.id == connector_id)
    }

    pub(super) fn denies(&self, target: &Target) -> bool {
        self.verdict(target) == Verdict::Deny
    }

    pub(crate) fn verdict(&self, target: &Target) -> Verdict {
        self.verdicts.of(target)
    }

    /// Decides what each of a step's calls needs before it can run. `spent` calls have been made in this turn.
    /// Also gives them as the model made them, for the transcript.
    pub(crate) fn plan(
        &self,
        requested: &[RequestedCall],
        transcript: &[ChatMessage],
        spent: u32,
        turn: &Turn,
    ) -> (Vec<Call>, Vec<Content>) {
        let mut used_ids: HashSet<String> =
            transcript.iter().flat_map(|message| &message.content).filter_map(Content::call_id).collect();
        let mut left = self.budget.saturating_sub(spent);
        let plan_one = |request: &RequestedCall| {
            let key = ToolCallId::generate();
            let is_usable = !request.id.is_empty() && used_ids.insert(request.id.clone());
            let id = if is_usable { request.id.clone() } else { message::portable_call_id(key.as_bytes()) };
            let tool = self.tools.iter().find(|(tool, _)| tool.name == request.name);
            let target = tool.map_or(Target::Unknown, |(_, target)| target.clone());
            let given = Arguments::parse(&request.arguments);
            let stage = match &given {
                Some(arguments) => self.first_stage(&target, arguments, &mut left, turn),
                None => Err("The arguments are not a valid JSON object.".into()),
            };
            let stage = stage.unwrap_or_else(|refusal| Stage::Refused(ToolResult::failure(refusal)));
            let given = given.unwrap_or_default();
            let arguments = tool.map_or_else(|| given.clone(), |(tool, _)| given.clone().renamed(&tool.renamed));
            let call = Call { key, id: id.clone(), name: request.name.clone(), arguments, target, stage };
            (call, Content::ToolCall { id, name: request.name.clone(), arguments: given })
        };
        requested.iter().map(plan_one).collect()
    }

    /// The error is what the model is told.
    fn first_stage(
        &self,
        target: &Target,
        arguments: &Arguments,
        left: &mut u32,
        turn: &Turn,
    ) -> Result<Stage, String> {
        let verdict = self.verdict(target);
        match target {
            Target::Unknown => return Err("There is no such tool.".into()),
            _ if verdict == Verdict::Deny => return Err(super::DENIED.into()),
            Target::AskUser => {
                return Ok(Stage::NeedsAnswer { questions: builtin::questions(&arguments.to_map())?, asked: false });
            }
            Target::Report => return Ok(Stage::Ready),
            Target::Mcp { .. } | Target::Agent { .. } => {}
        }
        let spent =
            || format!("The tool budget of {} calls for this turn is spent. Answer with what you have.", self.budget);
        *left = left.checked_sub(1).ok_or_else(spent)?;
        Ok(match verdict {
            Verdict::Ask(Approver::Caller) if turn.takes_hitl => Stage::NeedsCaller { asked: false },
            Verdict::Ask(_) => Stage::NeedsOwner,
            Verdict::Allow | Verdict::Deny => Stage::Ready,
        })
    }
}

/// A failure is not remembered, so a connector that comes back is used at once.
async fn list(connection: &Connection, services: &Services) -> Option<Arc<Vec<Tool>>> {
    let connector = &connection.connector;
    let listing = services
        .tool_lists
        .try_get_with((connector.id, connector.version), async { connection.tools().await.map(Arc::new) });
    listing.await.inspect_err(|_| tracing::warn!(connector_id = %connector.id, "cannot list a connector's tools")).ok()
}
