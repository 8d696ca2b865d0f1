//! Files on a remote agent's own origin, which its callers cannot reach. Each gets a link to Portico, with the real
//! URL sealed inside it, and is fetched with the agent's credentials when the link is followed.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures_util::{Stream, StreamExt};
use percent_encoding::percent_decode_str;
use reqwest::{Method, Response};
use url::{Position, Url};

use super::backend::{Backend, Connection};
use crate::base::error::{Code, Error, Result};
use crate::base::json::{RawJson, RawObject};
use crate::base::outbound::HttpError;
use crate::base::secrets::{MasterKey, Secret};
use crate::features::caller_tokens::Caller;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::{ConversationId, TaskId};
use crate::model::prior::PriorMessages;
use crate::protocol::Message;
use crate::runtime::{Services, Turn};
use crate::store::entity::agent;

pub(crate) const MAX_FILE_BYTES: usize = 64 << 20;
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(30);

/// Makes the links of one turn.
pub(crate) struct FileLinks {
    agent_url: Url,
    task_id: TaskId,
    base_url: Arc<str>,
    master_key: MasterKey,
    /// The turn's message, its request's metadata, and the conversation that the caller brought.
    request: (Message, RawObject, Option<Box<PriorMessages>>),
    /// Built when first needed, since few answers have a file.
    mentions: OnceLock<Mentions>,
}

impl FileLinks {
    pub(crate) fn new(connection: &Connection, turn: &Turn, services: &Services) -> Self {
        Self {
            agent_url: connection.backend.url.clone(),
            task_id: turn.task_id,
            base_url: services.base_url.clone(),
            master_key: services.master_key.clone(),
            request: (turn.message.clone(), turn.request_metadata.clone(), turn.prior.clone()),
            mentions: OnceLock::new(),
        }
    }

    /// `None` for a file that is elsewhere, or that the caller named. The same file always gets the same link.
    pub(super) fn link_to(&self, url: &str) -> Option<String> {
        let url = if url.starts_with('/') { self.agent_url.join(url) } else { Url::parse(url) }.ok()?;
        let mentions = || self.mentions.get_or_init(|| Mentions::of(&RawJson::of(&self.request), &self.agent_url));
        if !is_on_origin(&url, &self.agent_url) || mentions().include(&url) {
            return None;
        }
        let sealed = self.master_key.seal_repeatably(self.task_id, &Secret::new(url));
        let file = BASE64_URL_SAFE_NO_PAD.encode(sealed);
        Some(format!("{}/api/v1/a2a/tasks/{}/files/{file}", self.base_url, self.task_id))
    }
}

/// A `blob:` URL has the origin of the one inside it.
fn is_on_origin(url: &Url, agent_url: &Url) -> bool {
    url.scheme() == agent_url.scheme() && url.origin() == agent_url.origin()
}

/// The URLs and paths that a caller's message mentions. If the agent repeats one, Portico must not fetch it with the
/// agent's credentials, or a caller could read any file on the agent's origin.
#[derive(Default)]
struct Mentions {
    text: String,
    targets: HashSet<String>,
}

impl Mentions {
    fn of(request: &RawJson, agent_url: &Url) -> Self {
        let mut mentions = Self::default();
        request.strings().for_each(|text| mentions.add_text(&text, agent_url));
        mentions
    }

    fn add_text(&mut self, text: &str, agent_url: &Url) {
        self.text.extend([plain(text).as_str(), "\n"]);
        // A URL can be spelt in many ways, such as with `..`, so each is also kept as a parser reads it.
        let words = text.split(|character: char| character.is_whitespace() || "\"'`<>()[]".contains(character));
        for word in words.flat_map(|word| [word, word.trim_end_matches(['.', ',', ';', '!', '?'])]).chain([text]) {
            if word.contains(['/', '\\']) {
                self.targets.extend(agent_url.join(word).iter().map(target));
            }
        }
    }

    fn include(&self, url: &Url) -> bool {
        let target = target(url);
        self.targets.contains(&target) || target != "/" && self.text.contains(&target)
    }
}

/// The path and query.
fn target(url: &Url) -> String {
    plain(&url[Position::BeforePath..Position::AfterQuery])
}

fn plain(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().to_lowercase()
}

/// The agent and task that a file came from.
pub(crate) struct FileSource<'a> {
    pub(crate) agent: &'a agent::Model,
    pub(crate) task_id: TaskId,
    pub(crate) conversation_id: ConversationId,
}

/// Starts to fetch the file whose link ends in `file`. The body must be read within [`MAX_FILE_BYTES`].
///
/// `requests` is everything that the caller has sent in the conversation.
pub(crate) async fn fetch(
    source: FileSource<'_>,
    file: &str,
    requests: impl Stream<Item = Result<RawJson>>,
    services: &Services,
) -> Result<Response> {
    let missing = || Error::not_found("file");
    let RuntimeSpec::Remote(spec) = &source.agent.runtime else { return Err(missing()) };
    let backend = Backend::of(spec, &source.agent.into(), services).map_err(|_| missing())?;
    let sealed = BASE64_URL_SAFE_NO_PAD.decode(file).map_err(|_| missing())?;
    let url = services.master_key.try_open(source.task_id, &sealed).and_then(|url| Url::parse(url.expose()).ok());
    // The agent may have moved since, and its credentials are for where it is now.
    let url = url.filter(|url| is_on_origin(url, &backend.url)).ok_or_else(missing)?;
    if was_named_in(requests, &url).await? {
        return Err(missing());
    }
    let connection = backend.connect(source.conversation_id).await.ok_or_else(|| failed("its token cannot be read"))?;
    if let Some(caller) = Caller::of_conversation(&services.db, source.agent, source.conversation_id).await? {
        connection.credentials.act_for(caller);
    }
    // A kept connection would stay with this web worker's thread.
    let request = connection.request(Method::GET, &url).map_err(failed)?.header("connection", "close");
    let response = tokio::time::timeout(FIRST_BYTE_TIMEOUT, connection.send(request)).await;
    let response = response.map_err(|_| failed(HttpError::TimedOut))?.map_err(failed)?;
    match (response.status().as_u16(), response.content_length()) {
        (200, Some(bytes)) if bytes > MAX_FILE_BYTES as u64 => Err(failed(HttpError::TooLarge(MAX_FILE_BYTES))),
        (200, _) => Ok(response),
        (404 | 410, _) => Err(missing()),
        (status, _) => Err(failed(format_args!("it answered HTTP {status}"))),
    }
}

/// An agent can remember a URL from any earlier turn. Reading those waits until a file is asked for.
async fn was_named_in(requests: impl Stream<Item = Result<RawJson>>, url: &Url) -> Result<bool> {
    let mut requests = std::pin::pin!(requests);
    while let Some(request) = requests.next().await {
        if Mentions::of(&request?, url).include(url) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::BackendFailed, format!("The remote agent did not give the file: {cause}."))
}
