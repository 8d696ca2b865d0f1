//! The `portico` command.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use super::startup::{self, Listeners};
use super::{call, clear_urls, config_file, configuration, demo, org_recovery};
use crate::base::config::{Settings, Storage};
use crate::base::memory;
use crate::base::telemetry::{logs, traces};
use crate::engine::reconcile;
use crate::engine::revocation::channels;
use crate::features::agents::{output_schema, revisions};
use crate::features::auth::users;
use crate::features::knowledge::extract;
use crate::features::knowledge::format::Format;
use crate::features::signing;
use crate::model::ids::OrgId;
use crate::runtime::remote::probe;
use crate::store::embedded::Sharing;
use crate::store::storage::Database;
use crate::store::{Db, key_rotation, migrations};

/// The front door for an organization's AI agents.
#[derive(Parser)]
#[command(name = "portico", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Migrate, then serve.
    Serve(Box<Serve>),
    /// Apply migrations.
    Migrate(Storage),
    /// Print the OpenAPI document.
    Openapi,
    /// Recompute every balance and hold from the ledger and usage. Exits 1 on any difference.
    Audit(Storage),
    /// Give a locked-out user a new password, print it, end their logins and lift their throttle.
    ResetPassword {
        email: String,
        #[command(flatten)]
        storage: Storage,
    },
    /// Make someone an owner of an organization whose owner is lost. An email with no account is given one.
    RecoverOrg {
        /// The organization's id.
        org: OrgId,
        email: String,
        #[command(flatten)]
        storage: Storage,
    },
    /// Hand the platform's channel back to the API, once no replica has the configuration file that set it.
    ForgetConfigFile(Storage),
    /// Seal every stored secret under PORTICO_SECRET_KEY, so that PORTICO_PREVIOUS_SECRET_KEY can go.
    RotateSecretKey(Storage),
    /// Talk to an A2A agent. The key comes from PORTICO_KEY.
    Call {
        /// The agent's card, or its endpoint.
        url: String,
        /// What to say. Without it, each line of standard input is a turn of one conversation.
        text: Option<String>,
    },
    /// Make an organization match a YAML file. The service token comes from PORTICO_TOKEN.
    Apply(configuration::Apply),
    /// Print an organization's configuration as YAML, with a ${VARIABLE} for each secret.
    Export(configuration::Server),
    /// What the server runs to read an upload apart from itself.
    #[command(hide = true)]
    ReadDocument { format: Format, memory_mib: u32 },
    /// What the server runs to use an output schema apart from itself.
    #[command(hide = true)]
    CheckSchema { memory_mib: u64 },
}

#[derive(clap::Args)]
struct Serve {
    /// Also make a demo organization, agent and key, once.
    #[arg(long, env = "PORTICO_DEMO", value_parser = clap::builder::BoolishValueParser::new())]
    demo: bool,

    /// The demo assistant's model [default: OPENAI_MODEL or ANTHROPIC_MODEL]
    #[arg(long, env = "PORTICO_DEMO_MODEL")]
    demo_model: Option<String>,

    #[command(flatten)]
    settings: Settings,
}

/// Here and not in the binary, which would compile the whole server's futures a second time.
#[tokio::main]
pub async fn main() -> ExitCode {
    Cli::parse().run().await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

impl Cli {
    async fn run(self) -> anyhow::Result<ExitCode> {
        if !matches!(self.command, Command::Serve(_)) {
            logs::init();
        }
        match self.command {
            Command::Serve(command) => serve(*command).await?,
            Command::RotateSecretKey(storage) => {
                let resealed = with_database(&storage, Sharing::JoinExisting, async |database| {
                    key_rotation::reseal(&database.pools.general, &database.master_key(&storage).await?).await
                });
                println!("{} secrets were sealed again. Only PORTICO_SECRET_KEY is needed now.", resealed.await?);
            }
            Command::Call { url, text } => return call::run(&url, text).await,
            Command::Apply(command) => configuration::apply(command).await?,
            Command::Export(server) => configuration::export(server).await?,
            Command::Openapi => writeln!(std::io::stdout(), "{:#}", super::routes::document())?,
            Command::ReadDocument { format, memory_mib } => extract::serve_request(format, memory_mib)?,
            Command::CheckSchema { memory_mib } => output_schema::serve_request(memory_mib)?,
            Command::Migrate(storage) => {
                with_database(&storage, Sharing::Join, async |database| {
                    migrations::apply(&database.pools.general, migrations::MIGRATIONS).await
                })
                .await?;
                println!("The database is up to date.");
            }
            Command::Audit(storage) => {
                return with_database(&storage, Sharing::JoinExisting, async |database| {
                    audit(&database.pools.general).await
                })
                .await;
            }
            Command::ResetPassword { email, storage } => {
                with_database(&storage, Sharing::JoinExisting, async |database| {
                    reset_password(&database.pools.general, &email).await
                })
                .await?;
            }
            Command::RecoverOrg { org, email, storage } => {
                let recovered = with_database(&storage, Sharing::JoinExisting, async |database| {
                    org_recovery::recover(&database.pools.general, org, &email).await
                })
                .await?;
                println!("{} is now an owner of {}.", recovered.email, recovered.org_name);
                if let Some(password) = recovered.made_password {
                    println!("Their account is new, with the password: {}", password.expose());
                }
            }
            Command::ForgetConfigFile(storage) => {
                let forgotten = with_database(&storage, Sharing::JoinExisting, async |database| {
                    Ok(channels::forget_file(&database.pools.general).await?)
                });
                if forgotten.await? {
                    println!("The channel that the API saved is in force again.");
                } else {
                    println!("No configuration file sets the channel.");
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn with_database<T>(
    storage: &Storage,
    sharing: Sharing,
    work: impl AsyncFnOnce(&Database) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let database = Database::open(storage, sharing).await?;
    let outcome = work(&database).await;
    database.close().await?;
    outcome
}

async fn serve(Serve { demo, demo_model, settings }: Serve) -> anyhow::Result<()> {
    let _logs = logs::init_in_background();
    let _traces = traces::Export::start(settings.otlp_endpoint.as_deref())?;
    allow_many_connections();
    // A bad file is reported before anything has been started or stored.
    settings.config.as_deref().map(config_file::read).transpose()?;
    let listeners = Listeners::open(&settings)?;
    with_database(&settings.storage.clone(), Sharing::Exclusive, async |database| {
        // Set up before anything is printed, so that a signal from whoever reads it is not missed.
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        migrations::apply(&database.pools.general, migrations::MIGRATIONS).await?;
        let master_key = database.master_key(&settings.storage).await?;
        let admin = users::ensure_platform_admin(&database.pools.general, &settings).await?;
        clear_urls::seal_all(&database.pools.general, &master_key).await.context("cannot seal the stored URLs")?;
        revisions::ensure_first(&database.pools.general).await?;
        signing::ensure_keys(&database.pools.general, &master_key).await?;
        let address = listeners.http.local_addr()?;
        let app = startup::start(settings, database.pools.clone(), master_key, &listeners).await?;

        println!("Portico is listening on http://{address}\nConsole: {0}/\nAPI reference: {0}/api/docs/", app.base_url);
        app.grpc_address.iter().for_each(|address| println!("gRPC: {address}"));
        println!("Login: {}", admin.user.email);
        match &admin.made_password {
            Some(password) => println!("Password: {} (shown only now)", password.expose()),
            None => println!("To get a new password, run: portico reset-password {}", admin.user.email),
        }
        if demo {
            let lines = demo::prepare(&app, &admin.user, demo_model).await.context("cannot make the demo")?;
            println!("\n{}\n", lines.join("\n"));
        }
        let file = config_file::ConfigFile::new(&app.settings, app.services.catalog.clone(), app.config_file.clone());
        std::sync::Arc::new(file).follow(&app.db, &app.jobs).await?;
        memory::trim_regularly(&app.jobs);
        tokio::spawn(probe::examine_all(app.services.clone()));
        let stop = async || {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        };
        tokio::select! {
            served = startup::serve(app, listeners, stop) => served,
            failed = database.supervise() => failed,
        }
    })
    .await
}

/// Every open stream is a descriptor, and the usual soft limit is 1,024.
fn allow_many_connections() {
    use nix::sys::resource::Resource::RLIMIT_NOFILE;
    use nix::sys::resource::{getrlimit, setrlimit};
    if let Ok((soft, hard)) = getrlimit(RLIMIT_NOFILE) {
        setrlimit(RLIMIT_NOFILE, hard.min(1 << 20).max(soft), hard).ok();
    }
}

async fn audit(db: &Db) -> anyhow::Result<ExitCode> {
    let differences = reconcile::differences(db).await?;
    if differences.is_empty() {
        println!("Every balance and hold agrees with the ledger and usage.");
        return Ok(ExitCode::SUCCESS);
    }
    println!("{}", differences.join("\n"));
    Ok(ExitCode::FAILURE)
}

async fn reset_password(db: &Db, email: &str) -> anyhow::Result<()> {
    let user = users::by_email(db, email).await?.with_context(|| format!("no user has the email {email}"))?;
    let new = users::reset_password(db, &user).await?;
    println!("New password for {}: {}", user.email, new.expose());
    Ok(())
}
