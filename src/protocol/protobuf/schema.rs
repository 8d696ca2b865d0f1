//! The fields of A2A 1.0's protobuf messages, by number, with their names in JSON.

use self::Kind::{Bool, Bytes, Enum, Int, List, Map, Message, Struct, Text, Timestamp, Value};
use crate::protocol::envelope::Method;

pub(crate) const SERVICE_NAME: &str = "lf.a2a.v1.A2AService";

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Bytes,
    Bool,
    Int,
    /// The names, from 0.
    Enum(&'static [&'static str]),
    Timestamp,
    Struct,
    Value,
    Message(Fields),
    List(&'static Kind),
    /// From text to this kind. No request has one.
    Map(&'static Kind),
}

pub(crate) type Fields = &'static [(u32, &'static str, Kind)];

const ROLE: Kind = Enum(&["ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"]);
const STATE: Kind = Enum(&[
    "TASK_STATE_UNSPECIFIED",
    "TASK_STATE_SUBMITTED",
    "TASK_STATE_WORKING",
    "TASK_STATE_COMPLETED",
    "TASK_STATE_FAILED",
    "TASK_STATE_CANCELED",
    "TASK_STATE_INPUT_REQUIRED",
    "TASK_STATE_REJECTED",
    "TASK_STATE_AUTH_REQUIRED",
]);
const TEXTS: Kind = List(&Text);
const PARTS: Kind = List(&Message(&[
    (1, "text", Text),
    (2, "raw", Bytes),
    (3, "url", Text),
    (4, "data", Value),
    (5, "metadata", Struct),
    (6, "filename", Text),
    (7, "mediaType", Text),
]));
const MESSAGE: Kind = Message(&[
    (1, "messageId", Text),
    (2, "contextId", Text),
    (3, "taskId", Text),
    (4, "role", ROLE),
    (5, "parts", PARTS),
    (6, "metadata", Struct),
    (7, "extensions", TEXTS),
    (8, "referenceTaskIds", TEXTS),
]);
const ARTIFACT: Kind = Message(&[
    (1, "artifactId", Text),
    (2, "name", Text),
    (3, "description", Text),
    (4, "parts", PARTS),
    (5, "metadata", Struct),
    (6, "extensions", TEXTS),
]);
const STATUS: Kind = Message(&[(1, "state", STATE), (2, "message", MESSAGE), (3, "timestamp", Timestamp)]);
const TASK: Fields = &[
    (1, "id", Text),
    (2, "contextId", Text),
    (3, "status", STATUS),
    (4, "artifacts", List(&ARTIFACT)),
    (5, "history", List(&MESSAGE)),
    (6, "metadata", Struct),
];
const STATUS_UPDATE: Fields =
    &[(1, "taskId", Text), (2, "contextId", Text), (3, "status", STATUS), (4, "metadata", Struct)];
const ARTIFACT_UPDATE: Fields = &[
    (1, "taskId", Text),
    (2, "contextId", Text),
    (3, "artifact", ARTIFACT),
    (4, "append", Bool),
    (5, "lastChunk", Bool),
    (6, "metadata", Struct),
];
/// A send's response has the first two of these.
const STREAM_RESPONSE: Fields = &[
    (1, "task", Message(TASK)),
    (2, "message", MESSAGE),
    (3, "statusUpdate", Message(STATUS_UPDATE)),
    (4, "artifactUpdate", Message(ARTIFACT_UPDATE)),
];
const PUSH_CONFIG: Fields = &[
    (1, "tenant", Text),
    (2, "id", Text),
    (3, "taskId", Text),
    (4, "url", Text),
    (5, "token", Text),
    (6, "authentication", Message(&[(1, "scheme", Text), (2, "credentials", Text)])),
];
const SEND_CONFIGURATION: Fields = &[
    (1, "acceptedOutputModes", TEXTS),
    (2, "taskPushNotificationConfig", Message(PUSH_CONFIG)),
    (3, "historyLength", Int),
    (4, "returnImmediately", Bool),
];

const INTERFACE: Kind =
    Message(&[(1, "url", Text), (2, "protocolBinding", Text), (3, "tenant", Text), (4, "protocolVersion", Text)]);
const EXTENSION: Kind =
    Message(&[(1, "uri", Text), (2, "description", Text), (3, "required", Bool), (4, "params", Struct)]);
const CAPABILITIES: Kind = Message(&[
    (1, "streaming", Bool),
    (2, "pushNotifications", Bool),
    (3, "extensions", List(&EXTENSION)),
    (4, "extendedAgentCard", Bool),
]);
const HTTP_AUTH: Kind = Message(&[(1, "description", Text), (2, "scheme", Text), (3, "bearerFormat", Text)]);
const AUTHORIZATION_CODE: Kind = Message(&[
    (1, "authorizationUrl", Text),
    (2, "tokenUrl", Text),
    (3, "refreshUrl", Text),
    (4, "scopes", Map(&Text)),
    (5, "pkceRequired", Bool),
]);
const CLIENT_CREDENTIALS: Kind = Message(&[(1, "tokenUrl", Text), (3, "scopes", Map(&Text))]);
const OAUTH_FLOWS: Kind =
    Message(&[(1, "authorizationCode", AUTHORIZATION_CODE), (2, "clientCredentials", CLIENT_CREDENTIALS)]);
const OAUTH: Kind = Message(&[(2, "flows", OAUTH_FLOWS), (3, "oauth2MetadataUrl", Text)]);
/// A2A has three more kinds, which no card of Portico's offers.
const SECURITY_SCHEME: Kind = Message(&[(2, "httpAuthSecurityScheme", HTTP_AUTH), (3, "oauth2SecurityScheme", OAUTH)]);
const SECURITY_REQUIREMENTS: Kind = List(&Message(&[(1, "schemes", Map(&Message(&[(1, "list", TEXTS)])))]));
const SKILL: Kind = Message(&[
    (1, "id", Text),
    (2, "name", Text),
    (3, "description", Text),
    (4, "tags", TEXTS),
    (5, "examples", TEXTS),
    (6, "inputModes", TEXTS),
    (7, "outputModes", TEXTS),
    (8, "securityRequirements", SECURITY_REQUIREMENTS),
]);
const CARD: Fields = &[
    (1, "name", Text),
    (2, "description", Text),
    (3, "supportedInterfaces", List(&INTERFACE)),
    (4, "provider", Message(&[(1, "url", Text), (2, "organization", Text)])),
    (5, "version", Text),
    (6, "documentationUrl", Text),
    (7, "capabilities", CAPABILITIES),
    (8, "securitySchemes", Map(&SECURITY_SCHEME)),
    (9, "securityRequirements", SECURITY_REQUIREMENTS),
    (10, "defaultInputModes", TEXTS),
    (11, "defaultOutputModes", TEXTS),
    (12, "skills", List(&SKILL)),
    (13, "signatures", List(&Message(&[(1, "protected", Text), (2, "signature", Text), (3, "header", Struct)]))),
    (14, "iconUrl", Text),
];

pub(crate) fn request_of(method: Method) -> Fields {
    match method {
        Method::Send | Method::Stream => &[
            (1, "tenant", Text),
            (2, "message", MESSAGE),
            (3, "configuration", Message(SEND_CONFIGURATION)),
            (4, "metadata", Struct),
        ],
        Method::Get => &[(1, "tenant", Text), (2, "id", Text), (3, "historyLength", Int)],
        Method::List => &[
            (1, "tenant", Text),
            (2, "contextId", Text),
            (3, "status", STATE),
            (4, "pageSize", Int),
            (5, "pageToken", Text),
            (6, "historyLength", Int),
            (7, "statusTimestampAfter", Timestamp),
            (8, "includeArtifacts", Bool),
        ],
        Method::Cancel | Method::Subscribe => &[(1, "tenant", Text), (2, "id", Text)],
        Method::ExtendedCard => &[(1, "tenant", Text)],
        Method::SetPush => PUSH_CONFIG,
        Method::GetPush | Method::DeletePush => &[(1, "tenant", Text), (2, "taskId", Text), (3, "id", Text)],
        Method::ListPush => &[(1, "taskId", Text), (4, "tenant", Text)],
    }
}

pub(crate) fn response_of(method: Method) -> Fields {
    match method {
        Method::Send | Method::Stream | Method::Subscribe => STREAM_RESPONSE,
        Method::Get | Method::Cancel => TASK,
        Method::List => &[
            (1, "tasks", List(&Message(TASK))),
            (2, "nextPageToken", Text),
            (3, "pageSize", Int),
            (4, "totalSize", Int),
        ],
        Method::SetPush | Method::GetPush => PUSH_CONFIG,
        Method::ListPush => &[(1, "configs", List(&Message(PUSH_CONFIG))), (2, "nextPageToken", Text)],
        Method::DeletePush => &[],
        Method::ExtendedCard => CARD,
    }
}

/// The fields of `google.protobuf.Value`, of which it has one.
pub(super) mod value {
    pub(crate) const NULL: u32 = 1;
    pub(crate) const NUMBER: u32 = 2;
    pub(crate) const STRING: u32 = 3;
    pub(crate) const BOOL: u32 = 4;
    pub(crate) const STRUCT: u32 = 5;
    pub(crate) const LIST: u32 = 6;
}
