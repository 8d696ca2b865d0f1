//! A type for each kind of id, so that one kind cannot be passed for another.
//!
//! Each is stored, bound and serialized as the UUID that it holds, and its default is the nil UUID. utoipa knows a UUID
//! only by its type's name, so a field in the OpenAPI document needs `value_type = Uuid`. A digest that is no row's id
//! stays a plain `Uuid`.

use std::fmt;
use std::str::FromStr;

use sea_orm::sea_query::postgres_array::NotU8;
use sea_orm::sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr};
use sea_orm::{ColIdx, DbErr, QueryResult, TryFromU64, TryGetError, TryGetable, TryGetableArray, Value};
use serde::{Deserialize, Serialize};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo};
use sqlx::{Encode, Postgres};
use uuid::Uuid;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Uuid);

        #[allow(dead_code, reason = "not every kind of id needs every method")]
        impl $name {
            /// A new id. Ids rise with time.
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }

            /// For an id that is computed, such as a digest.
            pub const fn from_uuid(uuid: Uuid) -> Self {
                Self(uuid)
            }

            pub const fn as_bytes(&self) -> &[u8; 16] {
                self.0.as_bytes()
            }
        }

        impl From<$name> for Uuid {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, formatter)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        impl From<$name> for Value {
            fn from(id: $name) -> Self {
                id.0.into()
            }
        }

        impl Nullable for $name {
            fn null() -> Value {
                Uuid::null()
            }
        }

        // It lets a `Vec` of them be bound as an array.
        impl NotU8 for $name {}

        impl ValueType for $name {
            fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
                <Uuid as ValueType>::try_from(value).map(Self)
            }

            fn type_name() -> String {
                stringify!($name).to_owned()
            }

            fn array_type() -> ArrayType {
                ArrayType::Uuid
            }

            fn column_type() -> ColumnType {
                ColumnType::Uuid
            }
        }

        impl TryGetable for $name {
            fn try_get_by<I: ColIdx>(row: &QueryResult, column: I) -> Result<Self, TryGetError> {
                <Uuid as TryGetable>::try_get_by(row, column).map(Self)
            }
        }

        impl TryGetableArray for $name {
            fn try_get_by<I: ColIdx>(row: &QueryResult, column: I) -> Result<Vec<Self>, TryGetError> {
                let uuids = <Vec<Uuid> as TryGetable>::try_get_by(row, column)?;
                Ok(uuids.into_iter().map(Self).collect())
            }
        }

        impl sqlx::Type<Postgres> for $name {
            fn type_info() -> PgTypeInfo {
                <Uuid as sqlx::Type<Postgres>>::type_info()
            }
        }

        impl PgHasArrayType for $name {
            fn array_type_info() -> PgTypeInfo {
                Uuid::array_type_info()
            }
        }

        impl Encode<'_, Postgres> for $name {
            fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
                <Uuid as Encode<Postgres>>::encode_by_ref(&self.0, buffer)
            }
        }

        // sea-orm asks this of every primary key, though only one that counts up can come from a number.
        impl TryFromU64 for $name {
            fn try_from_u64(_: u64) -> Result<Self, DbErr> {
                Err(DbErr::ConvertFromU64(stringify!($name)))
            }
        }
    )*};
}

ids! {
    AgentId,
    /// One key's private copy of an agent.
    AgentCopyId,
    ApprovalId,
    AuditEntryId,
    /// Who owns a task: a key, a member, or a JWT's user.
    CallerId,
    ChannelId,
    ConnectorId,
    /// A member's consent to an OAuth client.
    ConsentId,
    ConversationId,
    DocumentId,
    GrantId,
    /// A JWT's user who is provisioned in an organization.
    IdentityId,
    InvitationId,
    /// An API key.
    KeyId,
    KnowledgeBaseId,
    LoginId,
    OAuthClientId,
    OAuthSessionId,
    OrgId,
    ProviderId,
    /// Whose limits a call counts against: a caller, or a service for all of its users.
    QuotaId,
    ServiceTokenId,
    SigningKeyId,
    TaskId,
    /// Portico's own id for a model's call of a tool.
    ToolCallId,
    /// The OAuth tokens of a connector or a remote agent.
    UpstreamTokenId,
    UserId,
    TopUpId,
    WebhookDeliveryId,
    WebhookEndpointId,
}

impl ApprovalId {
    pub(crate) fn of_call(call_id: ToolCallId) -> Self {
        Self(call_id.0)
    }
}

impl CallerId {
    pub(crate) fn of_key(key_id: KeyId) -> Self {
        Self(key_id.0)
    }

    pub(crate) fn of_member(user_id: UserId) -> Self {
        Self(user_id.0)
    }
}

impl ChannelId {
    /// The channel that serves `/api/a2a`.
    pub const PLATFORM: Self = Self(Uuid::nil());

    pub(crate) fn of_org(org_id: OrgId) -> Self {
        Self(org_id.0)
    }

    /// `None` for the platform's.
    pub fn org_id(self) -> Option<OrgId> {
        if self == Self::PLATFORM { None } else { Some(OrgId(self.0)) }
    }
}

impl QuotaId {
    /// A key shares its limits with the users of the OAuth clients that are bound to it.
    pub(crate) fn of_key(key_id: KeyId) -> Self {
        Self(key_id.0)
    }

    /// For a caller who shares its limits with nobody.
    pub fn of_caller(caller_id: CallerId) -> Self {
        Self(caller_id.0)
    }
}
