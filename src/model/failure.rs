//! Why a turn ended without its answer.

use std::fmt;

use crate::base::error::Error;

const MAX_DETAIL_CHARS: usize = 4000;

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident $name:literal;)*) => {
        /// What a caller reads in `portico/reason`. docs/failure-reasons.md explains each, and a test keeps it complete.
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum Reason {
            $($(#[$doc])* $variant,)*
            /// A name that is not in the table, such as one that a newer version stored. It is passed on unchanged.
            Other(String),
        }

        impl Reason {
            pub const KNOWN: &[Self] = &[$(Self::$variant),*];

            /// As it is stored and sent. It never changes.
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(name) => name,
                }
            }
        }
    };
}

reasons! {
    // Any agent.
    /// The task is completed, with nothing to show.
    EmptyAnswer "EMPTY_ANSWER";
    OutputLimit "OUTPUT_LIMIT";
    OutcomeUnknown "OUTCOME_UNKNOWN";
    RunTimeout "RUN_TIMEOUT";
    PauseExpired "PAUSE_EXPIRED";
    TaskTooLarge "TASK_TOO_LARGE";
    AccessRevoked "ACCESS_REVOKED";
    Suspended "SUSPENDED";
    CanceledByOwner "CANCELED_BY_OWNER";
    ParentEnded "PARENT_ENDED";
    Interrupted "INTERRUPTED";
    Overloaded "OVERLOADED";

    // One runtime.
    ProviderError "PROVIDER_ERROR";
    StepLimit "STEP_LIMIT";
    InvalidOutput "INVALID_OUTPUT";
    RemoteError "REMOTE_ERROR";
    RemoteRefused "REMOTE_REFUSED";
    RemoteTimeout "REMOTE_TIMEOUT";
    RemoteEnded "REMOTE_ENDED";
    UnusablePause "UNUSABLE_PAUSE";
    TokenUnreadable "TOKEN_UNREADABLE";
    OAuthFailed "OAUTH_FAILED";
    AgentProcessError "AGENT_PROCESS_ERROR";

    // An `Error` that stops a run. Each has the name of the error's `Code`, in upper case.
    InsufficientFunds "INSUFFICIENT_FUNDS";
    BudgetSpent "BUDGET_SPENT";
    TaskCostLimit "TASK_COST_LIMIT";
    UnpricedModel "UNPRICED_MODEL";
    InvalidParams "INVALID_PARAMS";
    AddressRefused "ADDRESS_REFUSED";
    NotFound "NOT_FOUND";
    InternalError "INTERNAL_ERROR";
    /// No task ends with it: the engine runs the turn again.
    Unavailable "UNAVAILABLE";
}

impl Reason {
    pub fn named(name: &str) -> Self {
        let known = Self::KNOWN.iter().find(|reason| reason.name() == name);
        known.cloned().unwrap_or_else(|| Self::Other(name.to_owned()))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Why a turn failed. The caller reads it, so it names the cause and nothing of the owner's set-up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// The provider's or remote agent's own words, less any secret. Only owners and admins read them.
    pub detail: Option<String>,
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), detail: None }
    }

    pub(crate) fn cut_off(cause: &str) -> Self {
        Self::new(Reason::OutputLimit, format!("The answer was cut off: {cause}."))
    }

    /// Whether Portico itself was unavailable, so that the turn should be taken up again.
    pub fn is_outage(&self) -> bool {
        self.reason == Reason::Unavailable
    }

    /// `detail` must have been redacted already: it is cut to length here, which could leave half of a secret.
    pub(crate) fn with_detail(mut self, detail: &str) -> Self {
        let detail = detail.trim();
        self.detail = if detail.is_empty() { None } else { Some(format!("{detail:.MAX_DETAIL_CHARS$}")) };
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(Reason::named(&error.reason()), error.message)
    }
}
