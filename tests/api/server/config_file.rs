//! The channel's configuration through the YAML file.

use std::fs;

use nix::sys::signal::Signal;
use portico::server::config_file::parse;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::features::channels::settings::bad_changes;
use crate::support::assertions::assert_mentions;
use crate::support::channel::{CHANNEL, Enterprise, FORBIDDEN, SERVED, at_channel, enabled, knock, with};
use crate::support::client::Client;
use crate::support::eventually;
use crate::support::issuer::{AUDIENCE, ISS, Issuer};
use crate::support::rig::Rig;
use crate::support::server::Server;
use crate::support::tenant::Tenant;

fn yaml(jwks_url: &str, actor: &str) -> String {
    format!(
        r#"channels:
  a2a:
    enabled: true
    base_url: https://agents.acme.test
    task_ttl: 36h
    default_audience: "{AUDIENCE}"
    require_actor_claim: false  # users may call for themselves
    trusted_issuers:
      - name: "Café login"
        issuer: "{ISS}"
        jwks_url: {jwks_url}
        user_claim: sub
    allowed_agents:
      - name: Partner
        issuer: Café login # by name
        rate_limit: 0
        max_tasks: 10
        actor_sub: {actor}
"#
    )
}

/// Only parsed, never fetched.
const KEYS: &str = "https://login.acme.test/keys";

fn parsed(bytes: impl AsRef<[u8]>) -> Value {
    json!(parse(bytes.as_ref()).unwrap().channel)
}

fn refusal(bytes: impl AsRef<[u8]>) -> Value {
    json!(format!("{:#}", parse(bytes.as_ref()).err().expect("it was accepted")))
}

#[test]
fn the_file_reads_the_same_however_an_editor_saved_it() {
    let plain = yaml(KEYS, "planner");
    let expected = parsed(&plain);
    assert_eq!((&expected["enabled"], &expected["config"]["task_ttl"]), (&json!(true), &json!("36h")));
    assert_eq!(expected["config"]["trusted_issuers"][0]["name"], "Café login");
    let layouts = [
        plain.clone(),
        plain.trim_end().to_owned(),
        plain.replace('\n', "  \n"),
        plain.replace('\n', "\n\n# a note\n"),
        plain.replace("\n      ", "\n    "),
        format!("# Portico\n---\n{plain}...\n"),
    ];
    for layout in layouts {
        for text in [layout.replace('\n', "\r\n"), layout.replace('\n', "\r"), layout] {
            let marked = format!("\u{feff}{text}");
            let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
            for bytes in [text.clone().into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
            {
                assert_eq!(parsed(bytes), expected, "{text:?}");
            }
        }
    }
}

#[test]
fn an_unquoted_client_id_keeps_its_spelling() {
    for id in ["12345", "007", "104857600000000000000123", "1e5", "0x1F", "1.10", "no", "2026-01-31"] {
        assert_eq!(parsed(yaml(KEYS, id))["config"]["allowed_agents"][0]["actor_sub"], id);
    }
}

#[test]
fn what_is_commented_out_is_left_out() {
    for text in ["", "\u{feff}", "# nothing yet", "---\n", "channels:\n", "channels:\n  # a2a:\n"] {
        assert_eq!(parsed(text), Value::Null, "{text:?}");
    }
    let lists = parsed("channels:\n  a2a:\n    trusted_issuers:\n    allowed_agents:\n      # - name: Partner\n");
    assert_eq!((&lists["enabled"], &lists["config"]["allowed_agents"]), (&json!(false), &json!([])));
}

#[tokio::test]
async fn a_bad_file_names_what_is_wrong() {
    let issuer = Issuer::start().await;
    for (changes, field) in bad_changes(&issuer) {
        // JSON is YAML.
        assert_mentions(&refusal(json!({"channels": {"a2a": issuer.config(changes)}}).to_string()), field);
    }
    let good = yaml(KEYS, "planner");
    assert_mentions(&refusal(good.replace("channels", "chanels")), "chanels");
    assert_mentions(&refusal(good.replace("task_ttl: 36h", "task_ttl: 36h\n    task_ttl: 1h")), "task_ttl");
    assert_mentions(&refusal(good.replace("    task_ttl", "\ttask_ttl")), "line");
    assert_mentions(&refusal(good.chars().map(|letter| letter as u8).collect::<Vec<u8>>()), "UTF-8");
}

struct File(TempDir);

impl File {
    fn empty() -> Self {
        let file = Self(TempDir::new().unwrap());
        file.write("");
        file
    }

    fn path(&self) -> String {
        self.0.path().join("portico.yaml").to_str().unwrap().to_owned()
    }

    /// By renaming, so that the server never sees half of it.
    fn write(&self, text: &str) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, self.path()).unwrap();
    }

    async fn rig(&self) -> Rig {
        Rig::on(Server::start_with(&[("PORTICO_CONFIG", &self.path())]).await, None).await
    }
}

async fn channel_once(admin: &Client, holds: impl Fn(&Value) -> bool) -> Value {
    eventually("the file is read", async || Some(admin.get(CHANNEL).await.expect(200)).filter(&holds)).await
}

async fn wait_for_actor(admin: &Client, actor: &str) -> Value {
    channel_once(admin, |channel| channel["config"]["allowed_agents"][0]["actor_sub"] == actor).await
}

async fn wait_for_problem(admin: &Client, about: &str) -> Value {
    channel_once(admin, |channel| channel["file"]["problem"].as_str().is_some_and(|why| why.contains(about))).await
}

#[tokio::test]
async fn the_file_wins_on_every_replica_for_as_long_as_it_has_the_section() {
    let file = File::empty();
    let enterprise = Enterprise::on(file.rig().await).await;
    let (admin, replica) = (&enterprise.admin, enterprise.rig.server.replica().await);
    let [planner, buyer] = ["planner", "buyer"].map(|actor| enterprise.actor(actor, "alice").via(&replica.url));
    let by_api = admin.get(CHANNEL).await.expect(200);

    file.write(&yaml(&enterprise.issuer.site.url, "buyer"));
    assert_eq!(wait_for_actor(admin, "buyer").await["config"]["agent"], enterprise.rig.slug);
    assert_eq!([knock(&planner).await, knock(&buyer).await], [FORBIDDEN, SERVED]);
    for admin in [admin.clone(), admin.at(&replica.url)] {
        assert_mentions(&admin.put(CHANNEL, by_api.clone()).await.expect(409)["detail"], "PORTICO_CONFIG");
    }

    file.write("# The API decides again.\n");
    channel_once(admin, |channel| *channel == by_api).await;
    assert_eq!([knock(&planner).await, knock(&buyer).await], [SERVED, FORBIDDEN]);
    enterprise.save(json!({})).await;
}

#[tokio::test]
async fn a_replica_without_the_file_or_with_another_leaves_the_channel_alone() {
    let (file, other_file) = (File::empty(), File::empty());
    let enterprise = Enterprise::on(Rig::echo().await).await;
    let (server, admin) = (&enterprise.rig.server, &enterprise.admin);
    let by_api = admin.get(CHANNEL).await.expect(200);
    file.write(&yaml(&enterprise.issuer.site.url, "buyer"));
    let mut with_file = server.replica_with(&[("PORTICO_CONFIG", &file.path())]).await;
    let by_file = wait_for_actor(admin, "buyer").await;

    for replica in [server.replica().await, server.replica_with(&[("PORTICO_CONFIG", &other_file.path())]).await] {
        replica.logged("forget-config-file").await;
        assert_eq!(admin.get(CHANNEL).await.expect(200), by_file);
        assert_eq!(knock(&enterprise.actor("buyer", "alice").via(&replica.url)).await, SERVED);
        admin.at(&replica.url).put(CHANNEL, by_api.clone()).await.expect(409);
    }

    // Taking the section out of the file that had it still withdraws it, also across a restart.
    with_file.stop(Signal::SIGTERM).await;
    file.write("");
    with_file.restart().await;
    assert_eq!(admin.get(CHANNEL).await.expect(200), by_api);

    file.write(&yaml(&enterprise.issuer.site.url, "buyer"));
    wait_for_actor(admin, "buyer").await;
    with_file.stop(Signal::SIGTERM).await;
    assert!(server.command(&["forget-config-file"]).status.success());
    assert_eq!(admin.get(CHANNEL).await.expect(200), by_api);
}

#[tokio::test]
async fn a_bad_or_missing_file_leaves_the_last_good_one_in_force() {
    let file = File::empty();
    let enterprise = Enterprise::on(file.rig().await).await;
    let (admin, good) = (&enterprise.admin, |actor| yaml(&enterprise.issuer.site.url, actor));
    file.write(&good("buyer"));
    let before = wait_for_actor(admin, "buyer").await;

    file.write(&good("other").replace("36h", "a while"));
    assert_eq!(wait_for_problem(admin, "channels.a2a.task_ttl").await["config"], before["config"]);
    enterprise.rig.server.logged("channels.a2a.task_ttl").await;
    file.write(&good("other").replace("task_ttl: 36h", "agent: no-such-agent"));
    assert_eq!(wait_for_problem(admin, "channels.a2a.agent").await["config"], before["config"]);
    fs::remove_file(file.path()).unwrap();
    assert_eq!(wait_for_problem(admin, "os error").await["config"], before["config"]);
    assert_eq!(knock(&enterprise.actor("buyer", "alice")).await, SERVED);

    file.write(&good("other"));
    wait_for_actor(admin, "other").await;
    channel_once(admin, |channel| channel["file"]["problem"].is_null()).await;
}

#[tokio::test]
async fn the_files_agent_stays_pinned_through_edits_and_restarts() {
    let file = File::empty();
    let mut enterprise = Enterprise::on(file.rig().await).await;
    file.write(&yaml(&enterprise.issuer.site.url, "buyer"));
    wait_for_actor(&enterprise.admin, "buyer").await;
    let later = Tenant::new(&enterprise.rig.server).await;
    later.configure(&later.echo_agent().await, json!({"allow_jwt": true})).await;
    enterprise.rig.configure(json!({"allow_jwt": false})).await;

    enterprise.rig.server.stop(Signal::SIGTERM).await;
    file.write(&yaml(&enterprise.issuer.site.url, "other"));
    enterprise.rig.server.restart().await;
    assert_eq!(wait_for_actor(&enterprise.admin, "other").await["config"]["agent"], enterprise.rig.slug);
}

#[tokio::test]
async fn a_file_refused_for_want_of_an_agent_applies_once_its_advice_is_followed_and_it_is_saved_again() {
    let (file, issuer) = (File::empty(), Issuer::start().await);
    let rig = file.rig().await;
    let admin = rig.server.platform_admin().await;
    file.write(&yaml(&issuer.site.url, "planner"));
    wait_for_problem(&admin, "allow_jwt").await;
    admin.put(CHANNEL, enabled(with(issuer.config(json!({})), json!({"agent": rig.slug})))).await.expect(409);

    rig.configure(json!({"allow_jwt": true})).await;
    file.write(&yaml(&issuer.site.url, "planner"));
    wait_for_actor(&admin, "planner").await;
    assert_eq!(knock(&at_channel(&rig.server, &issuer.direct("alice"))).await, SERVED);
}
