//! `portico call`: a conversation with any A2A agent, from the terminal.

pub(super) mod transcript;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use futures_util::StreamExt;
use reqwest::header::ACCEPT;
use reqwest::{Method as HttpMethod, RequestBuilder, Response};
use tokio::io::{AsyncBufReadExt, BufReader};

use self::transcript::{Transcript, printable};
use crate::base::outbound::policy::AddressPolicy;
use crate::base::outbound::{self, HttpError, Outbound, UrlTrust};
use crate::base::{json, validate};
use crate::protocol::envelope::Method;
use crate::protocol::{Message, Part, Role};
use crate::runtime::remote::card::{self, CARD_PATH, Interface, MAX_CARD_BYTES};
use crate::runtime::remote::client::{RpcError, events_of};

const KEY_VARIABLE: &str = "PORTICO_KEY";

/// Fails if any turn did.
pub(crate) async fn run(url: &str, text: Option<String>) -> anyhow::Result<ExitCode> {
    let mut conversation = Conversation::open(url).await?;
    let mut went_well = true;
    if let Some(text) = text {
        went_well = conversation.say(text).await;
    } else {
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        let interactive = std::io::stdin().is_terminal();
        loop {
            eprint!("{}", if interactive { "> " } else { "" });
            let Some(line) = lines.next_line().await.context("cannot read standard input")? else { break };
            if !line.trim().is_empty() {
                went_well &= conversation.say(line).await;
            }
        }
    }
    Ok(if went_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Conversation {
    outbound: Outbound,
    key: Option<String>,
    card: Interface,
    context_id: Option<String>,
    /// A task that waits for the next line.
    paused_task_id: Option<String>,
}

impl Conversation {
    async fn open(url: &str) -> anyhow::Result<Self> {
        let mut url = outbound::parse_url("URL", url)?;
        if !url.path().ends_with(".json") {
            url.set_path(&format!("{}{CARD_PATH}", url.path().trim_end_matches('/')));
        }
        let key = validate::header_secret(KEY_VARIABLE, &std::env::var(KEY_VARIABLE).unwrap_or_default())?;
        let outbound = Outbound::new(AddressPolicy::default());
        let request = outbound.request(UrlTrust::Operator, HttpMethod::GET, &url)?;
        let response = send(request).await.with_context(|| format!("cannot read the card at {url}"))?;
        let card = json::parse(&outbound::bounded_body(response, MAX_CARD_BYTES).await?).ok();
        let card = card::read(&card.with_context(|| format!("{url} is not an agent card"))?, &url)
            .map_err(|why| anyhow!(printable(&why)))?
            .remove(0);
        outbound::parse_url("the card's URL", card.url.as_str())?;
        Ok(Self { outbound, key: (!key.is_empty()).then_some(key), card, context_id: None, paused_task_id: None })
    }

    async fn say(&mut self, text: String) -> bool {
        let mut transcript = Transcript::default();
        let outcome = self.turn(text, &mut transcript).await;
        transcript.end_line();
        self.context_id = transcript.context_id.take().or(self.context_id.take());
        if transcript.state.is_some() {
            self.paused_task_id = transcript.paused_task_id();
        }
        let outcome = outcome.and_then(|()| transcript.outcome());
        outcome.inspect_err(|error| eprintln!("error: {}", printable(&format!("{error:#}")))).is_ok()
    }

    async fn turn(&self, text: String, transcript: &mut Transcript) -> anyhow::Result<()> {
        let context_id = self.context_id.clone();
        let task_id = self.paused_task_id.clone();
        let message = Message { context_id, task_id, ..Message::new(Role::User, vec![Part::text(text)]) };
        let params = self.card.send_params(&message);
        let (method, params) =
            if self.card.streams { (Method::Stream, params) } else { (Method::Send, self.card.blocking(params, true)) };
        let mut request =
            self.card.call(method, params, |method, url| self.outbound.request(UrlTrust::Operator, method, url))?;
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let request = request.header(ACCEPT, "text/event-stream, application/json");
        let response = send(request).await?;
        let explain = |error: RpcError| match error {
            RpcError::Rpc { .. } => anyhow!("the agent refused: {error}"),
            _ => anyhow!("the agent failed: {error}"),
        };
        let mut events = events_of(response, self.card.wire).await.map_err(explain)?;
        while let Some(event) = events.next().await {
            transcript.show(event.map_err(explain)?)?;
        }
        Ok(())
    }
}

/// A refusal becomes an error that says what the server said, and what to do about it.
async fn send(request: RequestBuilder) -> anyhow::Result<Response> {
    let response = request.send().await.map_err(HttpError::from)?;
    let status = response.status();
    let wait = outbound::retry_after(&response);
    if status.is_success() {
        return Ok(response);
    }
    let body = outbound::bounded_body(response, MAX_CARD_BYTES).await.ok().and_then(|body| json::parse(&body).ok());
    let body = body.unwrap_or_default();
    let cause = body["error"]["message"].as_str().or(body["detail"].as_str()).unwrap_or("It gave no reason.");
    let advice = match (status.as_u16(), wait) {
        (401, _) => format!(" Set {KEY_VARIABLE} to a key that is granted to this agent."),
        (404, _) => " Check the URL, that A2A is on for the agent, and that the key is granted to it.".to_owned(),
        (_, Some(wait)) => format!(" Try again in {} s.", wait.as_secs()),
        _ => String::new(),
    };
    bail!("HTTP {status}. {}{advice}", printable(&format!("{cause:.500}")))
}
