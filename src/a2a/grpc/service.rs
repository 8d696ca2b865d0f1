//! The A2A 1.0 service. A request's `tenant` is the agent's slug.

use a2a::StreamResponse;
use a2a_pb::proto::a2a_service_server::A2aService;
use a2a_pb::{proto as pb, protojson};
use actix_web::web::Data;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status};

use super::proto;
use crate::a2a::envelope::{Call, Method, Version};
use crate::a2a::headers::Headers;
use crate::a2a::operations::{Answer, Operations};
use crate::app::App;
use crate::error::Error;
use crate::http::credential_in;
use crate::limits::allowance;
use crate::runtime::hitl;
use crate::telemetry::visit::Visit;

/// gRPC has no event ids, so each event's metadata holds the one to send as `last-event-id`.
const EVENT_ID_KEY: &str = "portico/event-id";

type Reply<T> = Result<Response<T>, Status>;
type Events = BoxStream<'static, Result<pb::StreamResponse, Status>>;

pub struct Service(pub Data<App>);

impl Service {
    async fn perform<Json>(&self, method: Method, request: &Request<impl Message>, tenant: &str) -> Reply<Answer>
    where
        Json: Message + Default + Serialize,
    {
        let visit = Visit::begin(|name| request.metadata().get(name)?.to_str().ok());
        let (answered, limit_headers) =
            allowance::with_headers(visit.run(self.answer::<Json>(method, request, tenant))).await;
        visit.end(
            "POST",
            format!("grpc/{method:?}"),
            answered.as_ref().map_or_else(|error| error.code.http_status(), |_| 200),
        );
        let mut reply = answered.map_err(Status::from);
        let metadata = match &mut reply {
            Ok(response) => response.metadata_mut(),
            Err(status) => status.metadata_mut(),
        };
        for (name, value) in limit_headers {
            metadata.insert(name, value.into());
        }
        reply
    }

    async fn answer<Json>(
        &self,
        method: Method,
        request: &Request<impl Message>,
        tenant: &str,
    ) -> Result<Response<Answer>, Error>
    where
        Json: Message + Default + Serialize,
    {
        let (app, metadata) = (&self.0, request.metadata());
        let credential = credential_in(|name| metadata.get(name)?.to_str().ok());
        let headers = Headers::read(|name| metadata.get_all(name).into_iter().map(MetadataValue::as_encoded_bytes));
        let operations = Operations::new(app, headers);
        let access = app.gate.identify(credential, tenant).await?;
        let call = proto::read::<Json>(request.get_ref()).map(|params| Call { method, version: Version::V1, params });
        let mut response = Response::new(operations.perform(access, call).await?);
        for name in &operations.headers.asking_for_hitl {
            response.metadata_mut().insert(*name, MetadataValue::from_static(hitl::URI));
        }
        Ok(response)
    }
}

fn unary<Json: Message + DeserializeOwned, Proto: Message + Default>(response: Response<Answer>) -> Reply<Proto> {
    let (metadata, answer, extensions) = response.into_parts();
    let document = match answer {
        Answer::Sent(item) => json!(item),
        Answer::Document(document) => document,
        Answer::Stream(_) => return Err(Error::internal("a unary method gave a stream").into()),
    };
    Ok(Response::from_parts(metadata, proto::write::<Json, Proto>(document)?, extensions))
}

fn empty(response: Response<Answer>) -> Reply<()> {
    Ok(response.map(drop))
}

fn streaming(response: Response<Answer>) -> Reply<Events> {
    let (metadata, Answer::Stream(updates), extensions) = response.into_parts() else {
        return Err(Error::internal("a streaming method gave no stream").into());
    };
    let events = updates.map(|(seq, update)| {
        let mut item = update?.item;
        let metadata = match &mut item {
            StreamResponse::Task(task) => &mut task.metadata,
            StreamResponse::Message(message) => &mut message.metadata,
            StreamResponse::StatusUpdate(update) => &mut update.metadata,
            StreamResponse::ArtifactUpdate(update) => &mut update.metadata,
        };
        metadata.get_or_insert_default().insert(EVENT_ID_KEY.to_owned(), seq.to_string().into());
        Ok(proto::write::<protojson::StreamResponse, _>(json!(item))?)
    });
    Ok(Response::from_parts(metadata, events.boxed(), extensions))
}

macro_rules! service {
    ($($name:ident: $method:ident($request:ident) -> $reply:ty = $finish:expr;)*) => {
        #[tonic::async_trait]
        impl A2aService for Service {
            type SendStreamingMessageStream = Events;
            type SubscribeToTaskStream = Events;

            $(async fn $name(&self, request: Request<pb::$request>) -> Reply<$reply> {
                $finish(self.perform::<protojson::$request>(Method::$method, &request, &request.get_ref().tenant).await?)
            })*
        }
    };
}

service! {
    send_message: Send(SendMessageRequest) -> pb::SendMessageResponse = unary::<protojson::SendMessageResponse, _>;
    send_streaming_message: Stream(SendMessageRequest) -> Events = streaming;
    get_task: Get(GetTaskRequest) -> pb::Task = unary::<protojson::Task, _>;
    list_tasks: List(ListTasksRequest) -> pb::ListTasksResponse = unary::<protojson::ListTasksResponse, _>;
    cancel_task: Cancel(CancelTaskRequest) -> pb::Task = unary::<protojson::Task, _>;
    subscribe_to_task: Subscribe(SubscribeToTaskRequest) -> Events = streaming;
    create_task_push_notification_config: SetPush(TaskPushNotificationConfig)
        -> pb::TaskPushNotificationConfig = unary::<protojson::TaskPushNotificationConfig, _>;
    get_task_push_notification_config: GetPush(GetTaskPushNotificationConfigRequest)
        -> pb::TaskPushNotificationConfig = unary::<protojson::TaskPushNotificationConfig, _>;
    list_task_push_notification_configs: ListPush(ListTaskPushNotificationConfigsRequest)
        -> pb::ListTaskPushNotificationConfigsResponse = unary::<protojson::ListTaskPushNotificationConfigsResponse, _>;
    delete_task_push_notification_config: DeletePush(DeleteTaskPushNotificationConfigRequest) -> () = empty;
    get_extended_agent_card: ExtendedCard(GetExtendedAgentCardRequest) -> pb::AgentCard = unary::<protojson::AgentCard, _>;
}
