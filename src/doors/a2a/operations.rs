//! The A2A operations, the same for every binding. A binding only reads a [`Call`] and writes an [`OperationResult`].

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use serde_json::json;

use super::card::{self, CardEndpoint};
use super::clients::Client;
use super::headers::Headers;
use super::params::{ListParams, ReplyOptions, SendParams, TaskParams};
use super::push;
use crate::api::app::App;
use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson};
use crate::base::memory::{self, BODY_COPIES};
use crate::engine::listing::{TaskFilter, TaskPage};
use crate::engine::watch::{Update, Watch};
use crate::engine::{Authorized, SendRequest};
use crate::features::access::Access;
use crate::model::door::Entry;
use crate::model::ids::AgentId;
use crate::protocol::envelope::{Call, Method};
use crate::protocol::version::Version;
use crate::protocol::{StreamResponse, Task, new_message_id, v03};

pub(crate) enum OperationResult {
    /// A send's result: a task or a message.
    Sent(Box<StreamResponse>),
    /// In the call's version.
    Document(RawJson),
    /// Each event with its id. An error is the last, and has the id of the event before it.
    Stream(BoxStream<'static, (i32, Result<Update>)>),
}

impl OperationResult {
    fn stream(watch: Watch, client: Client, history_length: Option<usize>) -> Self {
        let mut seq = watch.seq();
        let shape = client.shape_of(&watch);
        let numbered = watch.shaped(shape).updates(history_length).map(move |update| {
            seq = update.as_ref().map_or(seq, |update| update.seq);
            (seq, update)
        });
        Self::Stream(numbered.boxed())
    }
}

pub(crate) struct Operations<'a> {
    pub(crate) app: &'a App,
    pub(crate) headers: Headers,
    /// More agents whose tasks a list includes, at a door that stands for several.
    pub(crate) also_listed_agents: Vec<AgentId>,
}

impl<'a> Operations<'a> {
    pub(crate) fn new(app: &'a App, headers: Headers) -> Self {
        Self { app, headers, also_listed_agents: Vec::new() }
    }

    pub(crate) async fn perform(&self, access: Arc<Access>, call: Result<Call>) -> Result<OperationResult> {
        let client = call.as_ref().map_or(Client::Other, |call| Client::of(&self.headers, call));
        let call = match call.and_then(|call| self.headers.check_version().map(|()| call)) {
            Ok(Call { method: method @ (Method::Send | Method::Stream), version, params }) => {
                match self.read_send(&access, version, params).await {
                    Ok((request, reply)) => return self.send(access, request, reply, method, client).await,
                    Err(error) => Err(error),
                }
            }
            other => other,
        };
        // A caller whose access has ended is told that, and not what is wrong with its request.
        let caller = self.app.engine.authorize(&access).await?;
        Box::pin(self.answer(&caller, call?, client)).await
    }

    async fn read_send(
        &self,
        access: &Access,
        version: Version,
        params: RawJson,
    ) -> Result<(SendRequest, ReplyOptions)> {
        let mut params = json::off_thread(params.text().len(), move || SendParams::read(params)).await?;
        if access.entry() == Entry::JwtChannel && params.message.message_id.is_empty() {
            params.message.message_id = new_message_id();
        }
        let reply = params.reply;
        Ok((self.request_of(params, version).await?, reply))
    }

    /// Joins a send's parameters with what its headers say.
    pub(crate) async fn request_of(&self, params: SendParams, version: Version) -> Result<SendRequest> {
        // The body was counted at its size on the wire. Many small parts, or protobuf turned into JSON, take more.
        memory::keep_at_least((params.message.weight() + params.metadata.text().len()) * BODY_COPIES)?;
        let push = match params.push_config {
            Some(config) => Some(Box::pin(self.app.engine.check_push(push::read_config(config, version)?)).await?),
            None => None,
        };
        let request_id = self.headers.request_id.clone();
        let takes_hitl = !self.headers.asking_for_hitl.is_empty();
        Ok(SendRequest { metadata: params.metadata, request_id, push, takes_hitl, ..SendRequest::of(params.message) })
    }

    async fn send(
        &self,
        access: Arc<Access>,
        request: SendRequest,
        ReplyOptions { blocking, history_length }: ReplyOptions,
        method: Method,
        client: Client,
    ) -> Result<OperationResult> {
        let watch = self.app.engine.send(access, request).await?;
        Ok(match method {
            Method::Stream => {
                let client = client.or_author_of(watch.requests());
                OperationResult::stream(watch, client, history_length)
            }
            _ if blocking => OperationResult::Sent(watch.wait_for_turn_end().await?.into_result(history_length).into()),
            _ => OperationResult::Sent(StreamResponse::Task(watch.now().into_task(history_length)).into()),
        })
    }

    async fn answer(
        &self,
        caller: &Authorized,
        Call { method, version, params }: Call,
        client: Client,
    ) -> Result<OperationResult> {
        let engine = &self.app.engine;
        Ok(OperationResult::Document(match method {
            Method::Get => {
                let TaskParams { id, history_length } = TaskParams::read(params)?;
                write_task(version, &engine.get(caller, &id).await?.into_task(history_length))
            }
            Method::Cancel => {
                let TaskParams { id, history_length } = TaskParams::read(params)?;
                write_task(version, &engine.cancel(caller, &id).await?.into_task(history_length))
            }
            Method::Subscribe => {
                let TaskParams { id, history_length } = TaskParams::read(params)?;
                let watch = engine.subscribe(caller, &id, self.headers.last_event_id()?).await?;
                return Ok(OperationResult::stream(watch, client, history_length));
            }
            Method::List => {
                let ListParams { filter, history_length } = ListParams::read(params)?;
                let page_size = filter.page_size;
                let filter = TaskFilter { also_agents: self.also_listed_agents.clone(), ..filter };
                task_page(engine.list(caller, filter).await?, page_size, history_length, version)
            }
            Method::ExtendedCard => {
                let endpoint = CardEndpoint::of_caller(self.app, caller).await?;
                card::signed(self.app, &endpoint, card::extended(&caller.agent, &endpoint), Some(version)).await?.into()
            }
            Method::SetPush => push::set(engine, caller, version, params).await?.into(),
            Method::GetPush => push::get(engine, caller, version, params).await?.into(),
            Method::ListPush => push::list(engine, caller, version, params).await?.into(),
            Method::DeletePush => push::delete(engine, caller, version, params).await?.into(),
            Method::Send | Method::Stream => return Err(Error::internal("a send was not dispatched")),
        }))
    }
}

fn write_task(version: Version, task: &Task) -> RawJson {
    match version {
        Version::V1 => RawJson::of(task),
        Version::V03 => v03::task(task),
    }
}

pub(crate) fn task_page(page: TaskPage, page_size: usize, history_length: Option<usize>, version: Version) -> RawJson {
    let tasks = page.tasks.into_iter().map(|task| write_task(version, &task.into_task(history_length)));
    RawJson::object([
        ("tasks", RawJson::array(tasks)),
        ("nextPageToken", json!(page.next_page_token.unwrap_or_default()).into()),
        ("pageSize", json!(page_size).into()),
        ("totalSize", json!(page.total).into()),
    ])
}
