//! Every error that a user or caller can be given, in one table.

use std::fmt::Display;
use std::panic::Location;
use std::time::Duration;

use sea_orm::{DbErr, RuntimeErr};

pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($variant:ident $name:literal $status:literal $($rpc:literal)?;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code { $($variant),* }

        impl Code {
            /// The stable name: a problem document's `code` and, in upper case, an ErrorInfo `reason`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn http_status(self) -> u16 {
                match self { $(Self::$variant => $status),* }
            }

            /// The A2A specification's number. An error without one is a refusal.
            pub fn protocol_code(self) -> Option<i32> {
                match self { $(Self::$variant => None$(.or(Some($rpc)))?),* }
            }
        }
    };
}

codes! {
    InvalidJson "parse_error" 400 -32700;
    InvalidRequest "invalid_request" 400 -32600;
    MethodNotFound "method_not_found" 404 -32601;
    InvalidParams "invalid_params" 400 -32602;
    AddressRefused "address_refused" 400 -32602;
    TaskNotFound "task_not_found" 404 -32001;
    TaskNotCancelable "task_not_cancelable" 400 -32002;
    UnsupportedOperation "unsupported_operation" 400 -32004;
    ContentTypeNotSupported "content_type_not_supported" 400 -32005;
    VersionNotSupported "version_not_supported" 400 -32009;

    InsufficientFunds "insufficient_funds" 400;
    BudgetSpent "budget_spent" 400;
    TaskCostLimit "task_cost_limit" 400;
    UnpricedModel "unpriced_model" 400;
    UnreadableFile "unreadable_file" 400;
    SsoFailed "sso_failed" 400;
    ConsentFailed "consent_failed" 400;
    Unauthenticated "unauthenticated" 401;
    WrongCredentials "wrong_credentials" 401;
    Forbidden "forbidden" 403;
    Suspended "suspended" 403;
    SsoRequired "sso_required" 403;
    InvitationRequired "invitation_required" 403;
    InvalidInvitation "invalid_invitation" 403;
    NotFound "not_found" 404;
    RequestTimeout "request_timeout" 408;
    Conflict "conflict" 409;
    LastOwner "last_owner" 409;
    RequestIdReused "request_id_reused" 409;
    PreconditionFailed "precondition_failed" 412;
    BodyTooLarge "body_too_large" 413;
    RateLimited "rate_limited" 429;
    TooManyTasks "too_many_tasks" 429;
    Internal "internal_error" 500;
    TaskFailed "task_failed" 500 -32603;
    ConnectorFailed "connector_failed" 502;
    ProviderFailed "provider_failed" 502;
    BackendFailed "backend_failed" 502;
    StripeFailed "stripe_failed" 502;
    BackendUnavailable "backend_unavailable" 503;
    Unavailable "unavailable" 503;
    // The same to a caller. Inside, it is no outage to wait out.
    Overloaded "unavailable" 503;
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// The path of the field at fault, such as `runtime.model`.
    pub field: Option<String>,
    pub(crate) retry_after: Option<Duration>,
    /// Postgres is up, but a lock was not had in time.
    pub(crate) is_lock_timeout: bool,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), field: None, retry_after: None, is_lock_timeout: false }
    }

    pub fn invalid(field: impl Into<String>, problem: impl Display) -> Self {
        let field = field.into();
        Self { field: Some(field.clone()), ..Self::new(Code::InvalidParams, format!("{field}: {problem}")) }
    }

    pub(crate) fn not_found(what: &str) -> Self {
        Self::new(Code::NotFound, format!("No such {what}."))
    }

    /// For a change that was prepared without the organization's lock, and finds that another got there first.
    pub(crate) fn changed_meanwhile(what: &str) -> Self {
        Self::new(Code::Conflict, format!("The {what} changed meanwhile, so nothing was saved. Try again."))
    }

    /// Logs the cause with the file and line that called this, and tells the caller nothing about it.
    #[track_caller]
    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::internal_at(Location::caller(), cause)
    }

    pub(crate) fn internal_at(at: &Location, cause: impl Display) -> Self {
        tracing::error!(%cause, %at, "internal error");
        Self::new(Code::Internal, "Portico could not complete the request. The cause is in its log.")
    }

    /// For a helper that runs other code's statements, and logs that code's place. `?` logs its own.
    pub(crate) fn from_database(error: DbErr, at: &Location) -> Self {
        if is_lock_timeout(&error) {
            Self::lock_timeout()
        } else if is_transient(&error) {
            tracing::warn!(%error, %at, "the database is unavailable");
            Self::database_unavailable()
        } else {
            Self::internal_at(at, error)
        }
    }

    /// The error's own text can quote a stored message, which must stay out of the log.
    pub(crate) fn from_stored_json(error: &serde_json::Error, at: &Location) -> Self {
        Self::internal_at(
            at,
            format_args!("unreadable stored JSON ({:?}, column {})", error.classify(), error.column()),
        )
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, message).retry_after(Duration::from_secs(1))
    }

    pub(crate) fn database_unavailable() -> Self {
        Self::unavailable("The database is unavailable. Try again shortly.")
    }

    pub(crate) fn lock_timeout() -> Self {
        Self { is_lock_timeout: true, ..Self::unavailable("Another change is under way. Try again shortly.") }
    }

    pub(crate) fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// If the fault is at the field `from`, names that `to`.
    pub(crate) fn moved(self, from: &str, to: &str) -> Self {
        if self.field.as_deref() != Some(from) {
            return self;
        }
        Self { field: Some(to.to_owned()), message: self.message.replacen(from, to, 1), ..self }
    }

    /// For the fault of one part of a larger document, whose path is `root`.
    pub(crate) fn under(self, root: &str) -> Self {
        match self.field.clone() {
            Some(field) if field == "body" => self.moved(&field, root),
            Some(field) if field.starts_with('[') => self.moved(&field, &format!("{root}{field}")),
            Some(field) => self.moved(&field, &format!("{root}.{field}")),
            None if self.code.http_status() >= 500 => self,
            None => Self { field: Some(root.to_owned()), message: format!("{root}: {}", self.message), ..self },
        }
    }

    pub(crate) fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub fn reason(&self) -> String {
        self.code.name().to_ascii_uppercase()
    }
}

impl From<DbErr> for Error {
    #[track_caller]
    fn from(error: DbErr) -> Self {
        Self::from_database(error, Location::caller())
    }
}

impl From<serde_json::Error> for Error {
    #[track_caller]
    fn from(error: serde_json::Error) -> Self {
        Self::from_stored_json(&error, Location::caller())
    }
}

/// `map_err(Error::internal)` would log a line of the standard library as the place.
pub(crate) trait OrInternal<T> {
    fn or_internal(self) -> Result<T>;
}

impl<T, E: Display> OrInternal<T> for Result<T, E> {
    #[track_caller]
    fn or_internal(self) -> Result<T> {
        let at = Location::caller();
        self.map_err(|cause| Error::internal_at(at, cause))
    }
}

fn is_lock_timeout(error: &DbErr) -> bool {
    let (DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause))) = error else {
        return false;
    };
    cause.as_database_error().and_then(|database| database.code()).is_some_and(|code| code == "55P03")
}

fn is_transient(error: &DbErr) -> bool {
    match error {
        DbErr::ConnectionAcquire(_) | DbErr::Conn(_) => true,
        DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause)) => match &**cause {
            // SQLSTATE classes: connection, rollback, resources, lock not available, operator intervention,
            // a transaction that was ended for idling, and a server that is read-only, as during a failover.
            sqlx::Error::Database(database) => database.code().is_some_and(|code| {
                ["08", "40", "53", "55P03", "57", "25P03", "25006"].iter().any(|class| code.starts_with(class))
            }),
            sqlx::Error::Io(_) | sqlx::Error::Protocol(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => true,
            _ => false,
        },
        _ => false,
    }
}
