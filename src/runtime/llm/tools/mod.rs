//! Carries out a step's tool calls: in parallel, each at most once, and none that is gated and undecided.

pub(super) mod builtin;
pub(super) mod call;
mod fan_out;
mod names;
pub(super) mod pauses;
mod toolbox;
mod verdicts;

use std::collections::HashSet;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;

use self::call::{Call, Stage, Target};
use self::fan_out::FanOut;
pub(crate) use self::toolbox::Toolbox;
use super::message::{ChatMessage, Content, Speaker};
use super::progress::Progress;
use crate::base::error::Code;
use crate::features::connectors::arguments::Arguments;
use crate::model::agent::guardrails::{Approver, Verdict};
use crate::model::failure::{Failure, Reason};
use crate::model::tariff::Usage;
use crate::protocol::{Message, Part, Role, Task, TaskState, text_of};
use crate::runtime::mcp::{self, ToolResult};
use crate::runtime::pause::Pause;
use crate::runtime::{Host, Turn};

const DENIED: &str = "The agent's guardrails deny this tool. Nothing was done.";

/// Goes on until every call has its result in the transcript, or some wait for a person.
pub(super) async fn run_calls(
    toolbox: &Toolbox,
    progress: &mut Progress,
    turn: &Turn,
    host: &Host<'_>,
) -> Result<Option<Pause>, Failure> {
    if progress.calls.iter().any(|call| matches!(call.stage, Stage::Started)) {
        let message = "The run was interrupted during a tool call. Its outcome is unknown, so it was not made again.";
        return Err(Failure::new(Reason::OutcomeUnknown, message));
    }
    while progress.calls.iter().any(|call| call.result().is_none()) {
        pauses::take_decisions(&mut progress.calls, turn, &host.services.db).await?;
        prepare(toolbox, &mut progress.calls, turn, host).await;
        run_ready(toolbox, progress, turn, host).await?;
        if let Some(pause) = pauses::next(progress, turn, &host.services.db).await? {
            return Ok(Some(pause));
        }
    }
    let results = progress
        .calls
        .drain(..)
        .filter_map(|call| Some(Content::ToolResult { result: call.result()?.clone(), id: call.id }));
    let content: Vec<Content> = results.collect();
    if !content.is_empty() {
        progress.transcript.push(ChatMessage::new(Speaker::User, content));
    }
    Ok(None)
}

/// Finishes the calls that need no request, such as refused ones and reports. MCP sessions are opened here, before any
/// fee is held, so that a server that is down costs nothing.
async fn prepare(toolbox: &Toolbox, calls: &mut [Call], turn: &Turn, host: &Host<'_>) {
    join_all(calls.iter_mut().map(async |call| {
        if matches!(call.stage, Stage::CallerApproved) {
            let is_owners = toolbox.verdict(&call.target) == Verdict::Ask(Approver::Owner);
            call.stage = if is_owners { Stage::NeedsOwner } else { Stage::Ready };
        }
        let result = match (&call.stage, &call.target) {
            (Stage::Refused(result), _) => result.clone(),
            // The guardrails may have changed during a pause.
            (Stage::Ready, target) if toolbox.denies(target) => ToolResult::failure(DENIED),
            (Stage::Ready, Target::Report) => match builtin::report(call.key.to_string(), &call.arguments.to_map()) {
                Ok(report) => {
                    host.output.artifact(report);
                    ToolResult::success("The report has been delivered. Do not repeat it.")
                }
                Err(problem) => ToolResult::failure(problem),
            },
            (Stage::Ready, Target::Mcp { connector_id, .. }) => match toolbox.connection(*connector_id) {
                Some(connection) => match connection.open().await {
                    Ok(_) => return,
                    Err(cause) => mcp::unreachable(&cause),
                },
                None => mcp::unreachable("the agent no longer has it"),
            },
            _ => return,
        };
        call.announce_result(&result, turn, host.output);
        call.stage = Stage::Done(result);
    }))
    .await;
}

/// Holds the fees, then commits that the ready calls have started. Only after that may they go out.
async fn start(progress: &mut Progress, fan_out: FanOut, host: &Host<'_>) -> Result<(), Failure> {
    let ready = fan_out.startable(&mut progress.calls);
    if ready.is_empty() {
        return Ok(());
    }
    if ready.iter().any(|call| !matches!(call.target, Target::Agent { .. })) {
        host.handover.begin_unrepeatable().await;
    }
    let fees = Usage { tool_calls: ready.len() as i64, ..Usage::default() };
    host.output.reserve(fees, None).await?;
    progress.tool_calls += ready.len() as u32;
    for call in ready {
        call.stage = match call.target {
            Target::Agent { .. } => Stage::Delegating { message: Box::new(message_for_sub_agent(&call.arguments)) },
            _ => Stage::Started,
        };
    }
    host.output.meter(fees);
    progress.save(host.output).await;
    Ok(())
}

/// Makes the ready calls and collects their results. Sub-agents start as there is room for them.
async fn run_ready(toolbox: &Toolbox, progress: &mut Progress, turn: &Turn, host: &Host<'_>) -> Result<(), Failure> {
    let fan_out = FanOut::of(&progress.calls, host.delegator.max_children());
    let mut under_way = FuturesUnordered::new();
    let mut sent = HashSet::new();
    let mut failure = None;
    loop {
        if failure.is_none() {
            failure = start(progress, fan_out, host).await.err();
        }
        // The run may fail or move only while no MCP call is under way, since its result would be lost. A sub-agent's
        // task does not hold it up: any later run finds that again.
        if !progress.calls.iter().any(|call| matches!(call.stage, Stage::Started)) {
            host.handover.allow();
            if let Some(failure) = failure {
                return Err(failure);
            }
        }
        for index in fan_out.under_way(&progress.calls).filter(|index| sent.insert(*index)) {
            let call = &progress.calls[index];
            let message = match &call.stage {
                Stage::Delegating { message } => Some(Message::clone(message)),
                _ => None,
            };
            let target = call.target.clone();
            let arguments = call.arguments.clone();
            under_way.push(async move { (index, perform(toolbox, host, target, arguments, message, fan_out).await) });
        }
        let Some(outcomes) = under_way.by_ref().ready_chunks(progress.calls.len()).next().await else { return Ok(()) };
        for (index, outcome) in outcomes {
            let call = &mut progress.calls[index];
            match outcome {
                Ok(stage) => call.stage = stage,
                Err(cause) => failure = Some(cause),
            }
            if let Some(result) = call.result() {
                call.announce_result(result, turn, host.output);
            }
        }
        progress.save(host.output).await;
    }
}

async fn perform(
    toolbox: &Toolbox,
    host: &Host<'_>,
    target: Target,
    arguments: Arguments,
    message: Option<Message>,
    fan_out: FanOut,
) -> Result<Stage, Failure> {
    let result = match (target, message) {
        (Target::Agent { slug }, Some(message)) => match host.delegator.delegate(&slug, message, fan_out.share).await {
            Ok(child) => return Ok(child_stage(child, &slug)),
            Err(error)
                if matches!(
                    error.code,
                    Code::Unavailable | Code::InsufficientFunds | Code::BudgetSpent | Code::TaskCostLimit
                ) =>
            {
                return Err(error.into());
            }
            Err(error) => ToolResult::failure(error.message),
        },
        (Target::Mcp { connector_id, tool, .. }, _) if let Some(connection) = toolbox.connection(connector_id) => {
            connection.call(&tool, arguments).await
        }
        _ => ToolResult::failure("There is no such tool."),
    };
    Ok(Stage::Done(result))
}

/// The sub-agent gets the one string argument. If the model ignored the tool's schema, it gets all the arguments as
/// JSON.
fn message_for_sub_agent(arguments: &Arguments) -> Message {
    let fields = arguments.to_map();
    let only_text = fields.values().next().filter(|_| fields.len() == 1).and_then(Value::as_str);
    Message::new(Role::User, vec![Part::text(only_text.unwrap_or(arguments.text()))])
}

fn child_stage(child: Task, slug: &str) -> Stage {
    let status_text = child.status.message.as_ref().map(|message| text_of(&message.parts)).unwrap_or_default();
    match child.status.state {
        TaskState::Completed => {
            let texts: Vec<String> =
                child.artifacts.iter().flatten().map(|artifact| text_of(&artifact.parts)).collect();
            Stage::Done(ToolResult::success(texts.join("\n\n")))
        }
        TaskState::InputRequired if let Some(request) = &child.status.message => Stage::ChildPaused {
            request: Box::new(pauses::as_parents_request(request, &child, slug)),
            task_id: child.id,
            asked: false,
        },
        _ => Stage::Done(ToolResult::failure(format!("The agent did not finish. {status_text}"))),
    }
}
