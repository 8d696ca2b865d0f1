//! Settings. Each is a flag and an environment variable.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use url::Url;

use super::http::client::TrustedProxies;
use super::outbound::policy::AddressPolicy;
use super::secrets::Secret;
use super::validate::MAX_AMOUNT_MICROS;

const MIN_MEMORY_BUDGET: ByteSize = ByteSize::mib(64);

/// Where the data lives. Every command that opens the database takes these.
#[derive(Debug, Clone, Args)]
pub(crate) struct Storage {
    /// An outside Postgres, 15 or later. Without it, Portico runs its own in the data directory.
    #[arg(long, env = "PORTICO_DATABASE_URL", hide_env_values = true)]
    pub(crate) database_url: Option<Secret>,

    /// Holds the embedded Postgres and its secret key [default: ~/.local/share/portico; as root, /var/lib/portico]
    #[arg(long, env = "PORTICO_DATA_DIR")]
    pub(crate) data_dir: Option<PathBuf>,

    /// 32 bytes in base64 that seal stored secrets. Required with an outside Postgres.
    #[arg(long, env = "PORTICO_SECRET_KEY", hide_env_values = true)]
    pub(crate) secret_key: Option<Secret>,

    /// While the secret key is being changed, the other one. It opens secrets, and seals none.
    #[arg(long, env = "PORTICO_PREVIOUS_SECRET_KEY", hide_env_values = true)]
    pub(crate) previous_secret_key: Option<Secret>,
}

#[derive(Debug, Clone, Args)]
pub(crate) struct Settings {
    #[command(flatten)]
    pub(crate) storage: Storage,

    /// The address to serve HTTP on.
    #[arg(long, env = "PORTICO_LISTEN", default_value = "127.0.0.1:8080")]
    pub(crate) listen: String,

    /// The address to serve gRPC on. Without it, gRPC is off.
    #[arg(long, env = "PORTICO_GRPC_LISTEN")]
    pub(crate) grpc_listen: Option<String>,

    /// Where cards tell clients to reach gRPC, such as grpc.example.com:443 [default: its listen address]
    #[arg(long, env = "PORTICO_GRPC_PUBLIC_ADDRESS")]
    pub(crate) grpc_public_address: Option<String>,

    /// The public URL, which may have a path prefix [default: the listen address]
    #[arg(long, env = "PORTICO_BASE_URL", value_parser = parse_base_url)]
    pub(crate) base_url: Option<String>,

    /// The first platform admin's email.
    #[arg(long, env = "PORTICO_ADMIN_EMAIL", default_value = "admin@portico.localhost")]
    pub(crate) admin_email: String,

    /// The first platform admin's password [default: made, and printed once]
    #[arg(long, env = "PORTICO_ADMIN_PASSWORD", hide_env_values = true)]
    pub(crate) admin_password: Option<Secret>,

    /// Who may sign up.
    #[arg(long, env = "PORTICO_SIGNUP", value_enum, default_value_t = Signup::Invite)]
    pub(crate) signup: Signup,

    /// Proxies whose X-Forwarded-For names the client: addresses or CIDRs, separated by commas.
    #[arg(long, env = "PORTICO_TRUSTED_PROXIES", default_value = "", hide_default_value = true)]
    pub(crate) trusted_proxies: TrustedProxies,

    /// Origins of other web pages that may call over MCP, separated by commas, or * for any.
    #[arg(long, env = "PORTICO_MCP_ORIGINS", value_delimiter = ',')]
    pub(crate) mcp_origins: Vec<String>,

    /// Credited once per user, to the first organization that they create.
    #[arg(long, env = "PORTICO_STARTER_CREDIT_MICROS", default_value_t = 5_000_000,
          value_parser = clap::value_parser!(i64).range(0..=MAX_AMOUNT_MICROS))]
    pub(crate) starter_credit_micros: i64,

    /// The longest wait at shutdown for work that cannot move to another replica, such as a tool call.
    #[arg(long, env = "PORTICO_DRAIN", default_value = "30m", value_parser = parse_wait)]
    pub(crate) drain: Duration,

    /// Valkey or Redis, for rate windows that replicas share.
    #[arg(long, env = "PORTICO_REDIS_URL", hide_env_values = true)]
    pub(crate) redis_url: Option<Secret>,

    /// An OpenTelemetry collector's OTLP/HTTP address, such as http://collector:4318.
    #[arg(long, env = "PORTICO_OTLP_ENDPOINT", value_parser = parse_base_url)]
    pub(crate) otlp_endpoint: Option<String>,

    /// Where the console sends a customer to add funds: an http, https or mailto URL.
    #[arg(long, env = "PORTICO_ADD_FUNDS_URL", value_parser = parse_link)]
    pub(crate) add_funds_url: Option<String>,

    /// Stripe's secret key. With it and the webhook's secret, customers add funds through Checkout.
    #[arg(long, env = "PORTICO_STRIPE_SECRET_KEY", hide_env_values = true)]
    pub(crate) stripe_secret_key: Option<Secret>,

    /// The signing secret of Stripe's webhook to /api/platform/stripe/webhook.
    #[arg(long, env = "PORTICO_STRIPE_WEBHOOK_SECRET", hide_env_values = true)]
    pub(crate) stripe_webhook_secret: Option<Secret>,

    /// Where Stripe's API is.
    #[arg(long, env = "PORTICO_STRIPE_API_URL", default_value = "https://api.stripe.com", value_parser = parse_base_url)]
    pub(crate) stripe_api_url: String,

    /// The mail server, such as smtps://user:password@smtp.example.com. Without it, no mail is sent.
    #[arg(long, env = "PORTICO_SMTP_URL", hide_env_values = true)]
    pub(crate) smtp_url: Option<Secret>,

    /// The sender of that mail, such as "Portico <portico@example.com>".
    #[arg(long, env = "PORTICO_MAIL_FROM")]
    pub(crate) mail_from: Option<String>,

    /// A built console to serve in place of the one in the binary.
    #[arg(long, env = "PORTICO_CONSOLE_DIR")]
    pub(crate) console_dir: Option<PathBuf>,

    /// Private CIDRs that tenants' URLs may reach, separated by commas, such as provider=10.1.2.3/32:8000.
    #[arg(long, env = "PORTICO_EGRESS_ALLOW", default_value = "", hide_default_value = true)]
    pub(crate) egress_allow: AddressPolicy,

    /// The memory, in MiB, that reading one uploaded document may take. Two are read at a time.
    #[arg(long, env = "PORTICO_DOCUMENT_MEMORY_MIB", default_value_t = 320,
          value_parser = clap::value_parser!(u32).range(32..))]
    pub(crate) document_memory_mib: u32,

    /// A YAML file. It is read again whenever it changes.
    #[arg(long, env = "PORTICO_CONFIG")]
    pub(crate) config: Option<PathBuf>,

    /// Holds a directory for each conversation with a coding agent [default: ~/.local/share/portico-workspaces; as
    /// root, /var/lib/portico-workspaces]
    #[arg(long, env = "PORTICO_WORKSPACES_DIR")]
    pub(crate) workspaces_dir: Option<PathBuf>,

    /// The bytes that requests, runs and replies may hold, such as 512MiB. Give the process twice as much.
    #[arg(long, env = "PORTICO_MEMORY_BUDGET", default_value = "512MiB", value_parser = parse_memory_budget)]
    pub(crate) memory_budget: usize,

    /// A bearer token that may read /metrics.
    #[arg(long, env = "PORTICO_METRICS_TOKEN", hide_env_values = true)]
    pub(crate) metrics_token: Option<Secret>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, serde::Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signup {
    /// Anyone.
    Open,
    /// Only people with an invitation.
    Invite,
}

/// A public URL, without a trailing slash, ready to have paths added.
pub(crate) fn parse_base_url(text: &str) -> Result<String, String> {
    let url = Url::parse(text.trim()).map_err(|error| format!("is not a URL ({error})"))?;
    let bare = url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
    if !matches!(url.scheme(), "http" | "https") || !bare || url.password().is_some() {
        return Err("must be an http or https URL with no credentials, query or fragment".into());
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn parse_wait(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text.trim()).map_err(|_| "must be a duration, such as 90s or 30m")
}

fn parse_memory_budget(text: &str) -> Result<usize, String> {
    let size: ByteSize = text.trim().parse().map_err(|_| "must be a size, such as 512MiB, or a number of bytes")?;
    if size < MIN_MEMORY_BUDGET {
        return Err(format!("must be at least {MIN_MEMORY_BUDGET}, to take the largest request"));
    }
    Ok(size.as_u64() as usize)
}

fn parse_link(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
    url.map(String::from).ok_or("must be an http, https or mailto URL")
}

pub(crate) fn user_data_home() -> Option<PathBuf> {
    std::env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .or_else(|| std::env::home_dir().map(|home| home.join(".local/share")))
}
