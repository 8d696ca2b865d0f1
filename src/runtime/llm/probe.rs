//! The connection test: one short step, sent with the same workarounds as a real call.

use std::time::Duration;

use super::attempt::Sink;
use super::message::{ChatMessage, Content, Speaker};
use super::model::Model;
use super::prompt::Prompt;
use super::quirks::Quirk;
use super::request::Sampling;
use super::step::{self, RetryPolicy};
use super::tools::builtin;
use crate::base::error::Result;
use crate::base::outbound::HttpError;
use crate::features::providers;
use crate::features::providers::endpoint::Endpoint;
use crate::model::agent::spec::LlmSpec;
use crate::model::tariff::Usage;
use crate::runtime::Services;
use crate::runtime::output::Output;
use crate::store::entity::agent;

/// A local server may have to load the model first.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const TAKES_NO_TOOLS: &str = " It takes no tools.";
/// An answer that is cut off passes the test too.
const OUTPUT_CAP: i64 = 16;

/// Tests the agent's own model, with its settings.
pub(crate) async fn test_agent(
    spec: &LlmSpec,
    agent: &agent::Model,
    services: &Services,
) -> Result<Result<String, String>> {
    let endpoint = Model::load(services, agent, spec.provider, &spec.model).await?.endpoint;
    let sampling = Sampling::of(spec);
    let outcome = test(endpoint, &spec.model, sampling, services).await;
    let has_own_tools =
        !spec.connectors.is_empty() || !spec.sub_agents.is_empty() || spec.builtin_tools.iter().flatten().count() > 0;
    Ok(outcome.and_then(|detail| {
        if has_own_tools && detail.ends_with(TAKES_NO_TOOLS) {
            Err(format!("{detail} This agent needs them."))
        } else {
            Ok(detail)
        }
    }))
}

/// It ignores the quirks that are stored, and replaces them with what it learns. Success and failure are each a
/// sentence for the owner.
pub(crate) async fn test(
    endpoint: Endpoint,
    model: &str,
    sampling: Sampling,
    services: &Services,
) -> Result<String, String> {
    let mut model = Model::new(endpoint, model);
    let prompt = Prompt {
        system: "This is a connection test.".into(),
        messages: vec![ChatMessage::new(Speaker::User, vec![Content::Text("Reply with the word OK.".into())])],
        tools: builtin::definitions().map(|(_, tool)| tool).collect(),
        sampling,
        ..Prompt::default()
    };
    let (output, _) = Output::channel();
    let sink =
        Sink { output: &output, allowed: Usage { output_tokens: OUTPUT_CAP, ..Usage::default() }, earlier_text: "" };
    let step = step::take_with(&mut model, &prompt, sink, RetryPolicy::NONE, services);
    match tokio::time::timeout(TIME_LIMIT, step).await {
        Ok(Ok(_)) => {
            let tools = if model.has(Quirk::NoTools) { TAKES_NO_TOOLS } else { "" };
            Ok(format!("The model answered, over {}.{tools}", model.api().name()))
        }
        Ok(Err(error)) => Err(providers::describe_failure(&error.cause, &error.detail)),
        Err(_) => Err(providers::describe_failure(&HttpError::TimedOut.to_string(), "")),
    }
}
