//! `portico apply` and `portico export`: an organization's configuration as a YAML file.

use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::call::transcript::printable;
use crate::base::config::parse_base_url;
use crate::base::error::{Code, Error};
use crate::base::outbound::policy::AddressPolicy;
use crate::base::outbound::{HttpError, Outbound, UrlTrust};
use crate::base::{validate, yaml};
use crate::features::configuration::{self, Action, Applied, ItemChange, Kind, MAX_FILE_BYTES, secrets};
use crate::model::ids::OrgId;

const TOKEN_VARIABLE: &str = "PORTICO_TOKEN";

// The token is no argument, since other users of the machine can read those.
#[derive(clap::Args)]
pub(super) struct Server {
    /// The server's address.
    #[arg(long, env = "PORTICO_URL", default_value = "http://127.0.0.1:8080", value_parser = parse_base_url)]
    url: String,

    /// The organization's id [default: the only one that the token opens]
    #[arg(long, env = "PORTICO_ORG")]
    org: Option<OrgId>,
}

#[derive(clap::Args)]
pub(super) struct Apply {
    /// The YAML file, of up to 2 MiB, or - for standard input.
    file: PathBuf,

    /// Print the difference, and change nothing.
    #[arg(long)]
    dry_run: bool,

    /// Also delete what a section of the file does not list.
    #[arg(long)]
    prune: bool,

    #[command(flatten)]
    server: Server,
}

#[derive(Deserialize)]
struct Problem {
    detail: String,
    field: Option<String>,
}

pub(super) async fn export(server: Server) -> anyhow::Result<()> {
    let path = format!("/orgs/{}/config", server.org_id().await?);
    let document: Value = server.send(Method::GET, &path, None).await??;
    Ok(std::io::stdout().write_all(yaml::write(&document)?.as_bytes())?)
}

pub(super) async fn apply(Apply { file, dry_run, prune, server }: Apply) -> anyhow::Result<()> {
    let name = file.display().to_string();
    let read = || -> anyhow::Result<yaml::Document> {
        let source: Box<dyn Read> =
            if name == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(&file)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(configuration::read_file(&bytes)?)
    };
    let yaml::Document { mut value, lines } = read().with_context(|| name.clone())?;
    // A CI system gives an empty value for a secret that it does not have.
    secrets::fill_in(&mut value, |variable| std::env::var(variable).ok().filter(|value| !value.is_empty()))?;
    let path = format!("/orgs/{}/config?dry_run={dry_run}&prune={prune}", server.org_id().await?);
    let outcome = server.send(Method::PUT, &path, Some(&value)).await?;
    let applied: Applied = outcome.map_err(|error| anyhow!("{name}: {}", lines.locate(error)))?;

    for warning in &applied.warnings {
        eprintln!("warning: {}", printable(warning));
    }
    let mut out = std::io::stdout();
    for change in &applied.changes {
        out.write_all(printable(&describe(change)).as_bytes())?;
    }
    let count = |action| applied.changes.iter().filter(|change| change.action == action).count();
    let (created, updated, deleted) = (count(Action::Create), count(Action::Update), count(Action::Delete));
    match (applied.changes.is_empty(), dry_run) {
        (true, _) => writeln!(out, "No changes.")?,
        (false, true) => writeln!(out, "Dry run: {created} to create, {updated} to update, {deleted} to delete.")?,
        (false, false) => writeln!(out, "{created} created, {updated} updated, {deleted} deleted.")?,
    }
    Ok(())
}

fn describe(ItemChange { action, kind, r#ref, id, fields }: &ItemChange) -> String {
    let sign = match action {
        Action::Create => '+',
        Action::Update => '~',
        Action::Delete => '-',
    };
    let mut text = match (kind, id) {
        (Kind::Channel, _) => format!("{sign} channel\n"),
        (Kind::Agent, Some(slug)) => format!("{sign} agent {ref} ({slug})\n"),
        _ => format!("{sign} {} {ref}\n", kind.noun()),
    };
    for field in fields {
        match action {
            Action::Create => text += &format!("    {}: {}\n", field.field, field.to),
            _ => text += &format!("    {}: {} -> {}\n", field.field, field.from, field.to),
        }
    }
    text
}

impl Server {
    async fn org_id(&self) -> anyhow::Result<OrgId> {
        if let Some(org_id) = self.org {
            return Ok(org_id);
        }
        let page: Value = self.send(Method::GET, "/orgs?limit=2", None).await??;
        match page["items"].as_array().map(Vec::as_slice) {
            Some([only]) => Ok(OrgId::deserialize(&only["id"])?),
            _ => bail!("{TOKEN_VARIABLE} is not for one organization. Name one with --org or PORTICO_ORG"),
        }
    }

    /// The inner error is the server's refusal.
    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Result<T, Error>> {
        let token = validate::header_secret(TOKEN_VARIABLE, &std::env::var(TOKEN_VARIABLE).unwrap_or_default())?;
        if token.is_empty() {
            bail!("set {TOKEN_VARIABLE} to a service token of the organization");
        }
        let url = Url::parse(&format!("{}/api/v1{path}", self.url))?;
        let mut request =
            Outbound::new(AddressPolicy::default()).request(UrlTrust::Operator, method, &url)?.bearer_auth(token);
        if let Some(body) = body {
            request = request.json(body);
        }
        let response =
            request.send().await.map_err(HttpError::from).with_context(|| format!("cannot reach {}", self.url))?;
        let status = response.status();
        let not_portico = || format!("{} answered HTTP {}, and not as Portico does", self.url, status.as_u16());
        if status.is_success() {
            return Ok(Ok(response.json().await.ok().with_context(not_portico)?));
        }
        let Problem { detail, field } = response.json().await.ok().with_context(not_portico)?;
        let mut refusal = Error::new(Code::InvalidParams, printable(&detail));
        refusal.field = field;
        Ok(Err(refusal))
    }
}
