//! `portico apply` and `portico export`, and the routes behind them.

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::assertions::{assert_has, assert_hidden, assert_mentions, assert_state, column, invalid};
use crate::support::caller::{Caller, message, message_in};
use crate::support::client::{Client, Reply};
use crate::support::issuer::Issuer;
use crate::support::mcp::Mcp;
use crate::support::model::Model;
use crate::support::receiver::Receiver;
use crate::support::server::{Server, portico};
use crate::support::tenant::{Tenant, text};

const DESK: &str = "\
# The front desk
agents:
  - ref: desk
    name: Café desk
    description: |
      Two
      lines
    runtime: {kind: echo}
    a2a:
      enabled: true
";

/// An organization, as a pipeline that has only its service token sees it.
struct Pipeline {
    api: Client,
    variables: Vec<(String, String)>,
}

impl Pipeline {
    async fn new(server: &Server) -> Self {
        let owner = Tenant::new(server).await.owner;
        let token = text(&owner.post("/tokens", json!({"name": "CI", "role": "admin"})).await.expect(201)["token"]);
        let api = owner.bearing(&token);
        Self { api, variables: vec![("PORTICO_URL".into(), server.url.clone()), ("PORTICO_TOKEN".into(), token)] }
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// Gives what it printed, as an error if it failed.
    async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = tokio::process::Command::from(portico(&self.variables)).args(arguments).output().await.unwrap();
        let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    async fn apply(&self, contents: impl AsRef<[u8]>, flags: &[&str]) -> Result<String, String> {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(file.path(), contents).unwrap();
        self.run(&[&["apply", file.path().to_str().unwrap()], flags].concat()).await
    }

    async fn export(&self) -> String {
        self.run(&["export"]).await.unwrap()
    }

    async fn agent(&self, name: &str) -> Value {
        let listed = self.api.items("/agents").await.into_iter().find(|agent| agent["name"] == name).unwrap();
        self.api.get(&format!("/agents/{}", text(&listed["slug"]))).await.expect(200)
    }

    async fn put_yaml(&self, contents: impl Into<Vec<u8>>) -> Reply {
        Reply::to(
            self.api.request(Method::PUT, "/config").header("content-type", "application/yaml").body(contents.into()),
        )
        .await
    }
}

/// All that applying can write.
async fn written(server: &Server) -> Vec<Vec<Value>> {
    let mut rows = Vec::new();
    for table in [
        "audit_entry",
        "agent_revision",
        "agent",
        "provider",
        "connector",
        "knowledge_base",
        "key_grant",
        "channel",
        "resource_ref",
    ] {
        rows.push(server.rows(&format!("SELECT * FROM {table} t ORDER BY t::text")).await);
    }
    rows
}

#[tokio::test]
async fn a_token_alone_applies_calls_changes_restores_rotates_and_exports() {
    let (server, model) = (Server::start().await, Model::start().await);
    let (mut here, mut elsewhere) = (Pipeline::new(&server).await, Pipeline::new(&server).await);
    here.set("MODEL_KEY", "sk-0123456789");
    let key = here.api.post("/keys", json!({"name": "Partner"})).await.expect(201);
    let file = format!(
        "providers:
  - {{ref: models, name: Models, kind: openai, base_url: '{}/v1', api_key: '${{MODEL_KEY}}'}}
agents:
  - ref: desk
    name: Desk
    runtime: {{kind: llm, provider: models, model: small, instructions: Be kind.}}
    a2a: {{enabled: true, rate_limit: 0}}
    grants: [{{key: Partner}}]
",
        model.url
    );
    here.apply(&file, &[]).await.unwrap();
    let slug = text(&here.agent("Desk").await["slug"]);
    let caller_of = |slug: &str, key: &Value| Caller {
        client: Client::new(&format!("{}/api/v1/a2a/agents/{slug}", server.url)).bearing(&text(&key["key"])),
    };
    let old = caller_of(&slug, &key);
    let prompt = async |caller: &Caller| {
        assert_state(&caller.send(message_in("c", "Hi")).await, "COMPLETED");
        model.last_call().system()
    };
    assert_has(&prompt(&old).await, "Be kind.");
    assert_has(&here.apply(file.replace("kind.", "curt."), &[]).await.unwrap(), r#""Be kind." -> "Be curt.""#);
    assert_has(&prompt(&old).await, "Be curt.");
    here.api.post(&format!("/agents/{slug}/revisions/1/restore"), json!({})).await.expect(200);
    assert_has(&prompt(&old).await, "Be kind.");

    let is_rotated = AtomicBool::new(false);
    let keep_calling = async {
        while !is_rotated.load(Ordering::Relaxed) {
            assert_state(&old.send(message("Meanwhile")).await, "COMPLETED");
        }
    };
    let rotate = async {
        let reply = here.api.post(&format!("/keys/{}/rotate", text(&key["id"])), json!({"overlap": "1h"})).await;
        is_rotated.store(true, Ordering::Relaxed);
        reply.expect(200)
    };
    let ((), rotated) = tokio::join!(keep_calling, rotate);
    prompt(&old).await;
    prompt(&caller_of(&slug, &rotated)).await;
    assert_eq!(model.last_call().dialogue().len(), 9);

    let exported = here.export().await;
    let their_key = elsewhere.api.post("/keys", json!({"name": "Partner"})).await.expect(201);
    elsewhere.set("PROVIDER_MODELS_API_KEY", "sk-elsewhere");
    elsewhere.apply(&exported, &[]).await.unwrap();
    assert_eq!(elsewhere.export().await, exported);
    assert_has(&prompt(&caller_of(&text(&elsewhere.agent("Desk").await["slug"]), &their_key)).await, "Be kind.");
    assert_eq!(model.last_call().headers["authorization"], "Bearer sk-elsewhere");
}

#[tokio::test]
async fn an_export_has_no_secret_and_makes_the_same_in_an_empty_organization() {
    let (server, model, mcp) = (Server::start().await, Model::start().await, Mcp::start(&["lookup"]).await);
    let (remote, issuer) = (Receiver::start().await, Issuer::start().await);
    let (here, mut elsewhere) = (Pipeline::new(&server).await, Pipeline::new(&server).await);
    let make = async |path: &str, body: Value| here.api.post(path, body).await.expect(201);
    let headers = json!({"X-Team": "hush-header"});
    let provider = json!({"name": "no", "kind": "openai", "base_url": format!("{}/v1", model.url), "api_key": "hush-key", "headers": headers});
    let provider = make("/providers", provider).await["id"].take();
    let connector = make("/connectors", json!({"name": "shop", "url": mcp.url, "headers": headers})).await;
    make("/connectors", json!({"name": "sealed", "url": format!("{}?key=hush-url", mcp.url)})).await;
    let base = make("/knowledge-bases", json!({"name": "1.0"})).await;
    let far = json!({
        "kind": "remote", "dialect": "task", "url": format!("{}?key=hush-url", remote.url), "identity": {"token": "hush-token"},
        "headers": [{"name": "X-Region", "value": "eu"}, {"name": "X-Key", "value": "hush-header", "secret": true}],
    });
    make("/agents", json!({"name": "名前", "runtime": far})).await;
    let llm =
        |instructions: &str| json!({"kind": "llm", "provider": provider, "model": "1.0", "instructions": instructions});
    let mut pair = Vec::new();
    for name in ["Ping", "Pong"] {
        pair.push(text(&make("/agents", json!({"name": name, "runtime": llm("Hi")})).await["slug"]));
    }
    for (own, other) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
        let mut runtime = llm("Ask the other.");
        (runtime["sub_agents"], runtime["connectors"]) = (json!([other]), json!([connector["id"]]));
        runtime["fallbacks"] = json!([{"provider": provider, "model": "large"}]);
        let guardrails = json!([{"tool": other, "action": "require_approval"}, {"tool": "lookup", "action": "allow"}]);
        here.api
            .patch(&format!("/agents/{own}"), json!({"runtime": runtime, "guardrails": guardrails}))
            .await
            .expect(200);
        let a2a = json!({"enabled": true, "allow_jwt": true, "knowledge_base": base["id"], "task_ttl": "0s"});
        here.api.patch(&format!("/agents/{own}/a2a"), a2a).await.expect(200);
    }
    let long = format!("{}  two spaces, and one at the end ", "A long line. ".repeat(30));
    let awkward = [
        "Two\nlines\n",
        "Gaps\n\n\n",
        "  leading\n    spaces\nback",
        "\n first",
        "trailing  \nspaces ",
        "\ttab\n\ttab",
        "CRLF\r\ninside\r\n",
        "lone\rreturn",
        "no",
        "True",
        "null",
        "~",
        "1.0",
        "1e3",
        "0x1F",
        "0o7",
        "007",
        "1_000",
        ".inf",
        ".nan",
        "+1",
        "2026-01-01",
        "#",
        "a #b",
        "a: b",
        "a:",
        "- a",
        "---\n...\n",
        "*a",
        "&a",
        "!a",
        "<<",
        "{a}",
        "'\"\\",
        "${HOME}",
        " ",
        "",
        "\u{feff}a",
        "a\u{85}b\u{2028}c\nd",
        "\u{1b}[0m\n\u{7f}",
        "\u{a0}🦀\u{a0}",
        &long,
        &format!("{long}\n {long}\n\n{long}"),
    ];
    for (index, instructions) in awkward.iter().enumerate() {
        make("/agents", json!({"name": format!("Odd {index}"), "runtime": llm(instructions)})).await;
    }
    let key = make("/keys", json!({"name": "Partner"})).await;
    let terms = json!({"monthly_budget_micros": 5000, "rate_limit": 0, "streaming": "whole"});
    here.api.put(&format!("/agents/{}/grants/{}", pair[0], text(&key["id"])), terms).await.expect(200);
    here.api.put("/channels/a2a", json!({"enabled": true, "config": issuer.config(json!({}))})).await.expect(200);

    let exported = here.export().await;
    assert_hidden("hush", &exported);
    let before = written(&server).await;
    let printed = here.apply(&exported, &["--prune"]).await.unwrap();
    assert!(printed.ends_with("\nNo changes.\n"), "{printed}");
    assert_has(&elsewhere.apply(&exported, &[]).await.unwrap_err(), "is not set");
    assert!(written(&server).await == before);

    let variables: Vec<&str> = exported.split("${").skip(1).map(|rest| rest.split_once('}').unwrap().0).collect();
    assert_eq!(variables.len(), 8, "seven secrets, and an instruction: {variables:?}");
    for name in variables {
        let url = if name.starts_with("AGENT") { &remote.url } else { &mcp.url };
        elsewhere.set(name, &if name.ends_with("_URL") { format!("{url}?key=hush-new") } else { "hush-new".into() });
    }
    let mut printed = elsewhere.apply(&exported, &["--dry-run"]).await.unwrap();
    printed += &elsewhere.apply(&exported, &[]).await.unwrap();
    assert_has(&printed, "there is no key `Partner`");
    elsewhere.api.post("/keys", json!({"name": "Partner"})).await.expect(201);
    assert_has(&elsewhere.apply(&exported, &[]).await.unwrap(), "0 created, 1 updated, 0 deleted.");
    assert_eq!(elsewhere.export().await, exported);
    let (ping, pong) = (elsewhere.agent("Ping").await, elsewhere.agent("Pong").await);
    assert_eq!([&ping["runtime"]["sub_agents"][0], &ping["guardrails"][0]["tool"]], [&pong["slug"]; 2]);
    let before = written(&server).await;
    assert_eq!(elsewhere.apply(&exported, &["--prune"]).await.unwrap(), "No changes.\n");
    assert!(written(&server).await == before);
    assert_hidden("hush", &(printed + &server.dump().await + &server.log()));

    // Each of these keeps its secrets when its GET is sent back.
    for list in ["/providers", "/connectors", "/agents"] {
        for item in elsewhere.api.items(list).await.into_iter().filter(|item| !text(&item["name"]).starts_with("Odd")) {
            let path = format!("{list}/{}", text(item.get("slug").unwrap_or(&item["id"])));
            elsewhere.api.patch(&path, elsewhere.api.get(&path).await.expect(200)).await.expect(200);
        }
    }
    assert_eq!(elsewhere.apply(&exported, &[]).await.unwrap(), "No changes.\n");
    elsewhere.apply("providers:\nconnectors:\nknowledge_bases: []\nagents: []\n", &["--prune"]).await.unwrap();
    let left = elsewhere.api.get("/config").await.expect(200);
    assert!(
        ["providers", "connectors", "knowledge_bases", "agents"].iter().all(|section| left[section] == json!([])),
        "{left}"
    );
}

#[tokio::test]
async fn a_dry_run_and_an_error_change_nothing_and_only_prune_deletes() {
    let server = Server::start().await;
    let pipeline = Pipeline::new(&server).await;
    let before = written(&server).await;
    let printed = pipeline.apply(DESK, &["--dry-run"]).await.unwrap();
    assert!(
        printed.starts_with("+ agent desk\n") && printed.ends_with("1 to create, 0 to update, 0 to delete.\n"),
        "{printed}"
    );
    assert!(written(&server).await == before);
    pipeline.apply(DESK, &[]).await.unwrap();
    pipeline.api.post("/agents", json!({"name": "By hand", "runtime": {"kind": "echo"}})).await.expect(201);
    pipeline.api.post("/knowledge-bases", json!({"name": "Policies"})).await.expect(201);

    let before = written(&server).await;
    let renamed = DESK.replace("Café desk", "Desk");
    let mcp = Mcp::start(&[]).await;
    let twins = format!(
        "connectors:\n  - {{ref: a, name: twin, url: '{0}'}}\n  - ref: b\n    name: twin\n    url: {0}\n",
        mcp.url
    );
    for (more, expected) in [
        ("      rate_limit: many\n", ["line 11", "agents[0].a2a.rate_limit"]),
        ("      colour: red\n", ["line 11", "colour"]),
        ("    colour: red\n", ["line 11", "colour"]),
        ("    name: Twice\n", ["line 11", "name"]),
        ("  - ref: desk\n", ["line 11", "agents[1].ref"]),
        ("  - ref: b\n    runtime: {kind: echo}\n", ["line 11", "name"]),
        (
            "  - ref: b\n    name: B\n    runtime:\n      kind: llm\n      model: m\n      provider: none\n",
            ["line 16", "agents[1].runtime.provider"],
        ),
        ("  - ref: b\n    name: B\n    runtime:\n      kind: remote\n      uri: x\n", ["line 15", "uri"]),
        ("  - ref: b\n    name: B\n    runtime:\n      kind: magic\n", ["line 1", "magic"]),
        ("    grants:\n      - key: Partner\n        rate_limit: -1\n", ["line 13", "agents[0].grants[0].rate_limit"]),
        ("agent: []\n", ["line 11", "agent"]),
        ("\tname: tab\n", ["line 11", "tab"]),
        ("channel:\n  config:\n    task_ttl: soon\n", ["line 13", "channel.config.task_ttl"]),
        // Only the transaction finds this one, after it has written the rest.
        (&format!("{twins}knowledge_bases: [{{ref: new, name: New}}]\n"), ["line 1", "connectors[1]"]),
    ] {
        let printed = pipeline.apply(format!("{renamed}{more}"), &["--prune"]).await.unwrap_err();
        expected.iter().for_each(|piece| assert_has(&printed, piece));
    }
    assert_has(&pipeline.apply(format!("{renamed}{twins}"), &["--dry-run"]).await.unwrap_err(), "connectors[1]");
    assert_eq!(pipeline.apply(DESK, &[]).await.unwrap(), "No changes.\n");
    assert_eq!(pipeline.apply("# Nothing yet\n", &["--prune"]).await.unwrap(), "No changes.\n");
    assert_has(
        &pipeline.apply(&renamed, &["--prune", "--dry-run"]).await.unwrap(),
        "0 to create, 1 to update, 1 to delete.",
    );
    invalid(pipeline.api.put("/config?dry_run&prune=true", json!({"agents": []})).await, "dry_run");
    assert!(written(&server).await == before);

    assert_has(&pipeline.apply(&renamed, &["--prune"]).await.unwrap(), "- agent by-hand");
    assert_eq!(column(&pipeline.api.items("/agents").await, "name"), ["Desk"]);
    assert_eq!(pipeline.api.items("/knowledge-bases").await.len(), 1);
    assert_eq!(pipeline.agent("Desk").await["revision"], 1);
}

#[tokio::test]
async fn a_variable_that_is_not_set_keeps_the_stored_secret_for_the_same_origin_only() {
    let (server, model, other) = (Server::start().await, Model::start().await, Model::start().await);
    let mut pipeline = Pipeline::new(&server).await;
    let file = |url: &str| {
        format!(
            "providers:\n  - ref: models\n    name: Models\n    kind: openai\n    base_url: {url}/v1\n    api_key: ${{MODEL_KEY}}\n"
        )
    };
    assert_has(
        &pipeline.apply(file(&model.url), &[]).await.unwrap_err(),
        "line 6: providers[0].api_key: ${MODEL_KEY} is not set",
    );
    // The server's own environment is never read.
    let own = pipeline.put_yaml(file(&model.url).replace("MODEL_KEY", "PORTICO_SECRET_KEY")).await;
    invalid(own, "providers[0].api_key");
    for (value, outcome, sent) in [
        ("hush-first", "1 created", "hush-first"),
        ("hush-first", "No changes.", "hush-first"),
        ("", "the stored secret stays", "hush-first"),
        ("hush-#: 'second'\n", r#"api_key: "[secret]" -> "[new secret]""#, "hush-#: 'second'"),
    ] {
        pipeline.set("MODEL_KEY", value);
        let printed = pipeline.apply(file(&model.url), &[]).await.unwrap();
        assert_has(&printed, outcome);
        assert_hidden("hush", &printed);
        let id = text(&pipeline.api.items("/providers").await[0]["id"]);
        pipeline.api.post(&format!("/providers/{id}/connection-test"), json!({"model": "small"})).await.expect(200);
        assert_eq!(model.last_call().headers["authorization"], format!("Bearer {sent}"));
    }
    pipeline.set("MODEL_KEY", "");
    assert_has(&pipeline.apply(file(&other.url), &[]).await.unwrap_err(), "another address");
    // A value that looks like a variable must not pass for one, which would keep the old secret.
    pipeline.set("MODEL_KEY", "hush-${hush}");
    let printed = pipeline.apply(file(&model.url), &[]).await.unwrap_err();
    assert_has(&printed, "MODEL_KEY");
    assert_hidden("hush", &printed);
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved_up_to_its_limit() {
    const LIMIT: usize = 2 << 20;
    let server = Server::start().await;
    let pipeline = Pipeline::new(&server).await;
    assert_eq!(pipeline.put_yaml(DESK).await.expect(200)["changes"][0]["action"], "create");
    assert_eq!(pipeline.agent("Café desk").await["description"].as_str().map(str::trim), Some("Two\nlines"));
    let as_yaml = pipeline.api.with_header("accept", "application/yaml").get("/config").await.expect(200);
    assert_eq!(as_yaml, pipeline.export().await);

    let crlf = DESK.replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(bytes).collect();
    let padded = |size: usize| format!("{DESK}#{}", " ".repeat(size - DESK.len() - 1));
    let saved: [Vec<u8>; 9] = [
        crlf.clone().into(),
        DESK.replace('\n', "\r").into(),
        format!("\u{feff}{DESK}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        // In a block of text, YAML keeps spaces at the end of a line.
        DESK.replace('\n', "  \n").replace("Two  ", "Two").replace("lines  ", "lines").into(),
        DESK.trim_end().into(),
        format!("---\n{DESK}\n\n...\n").into(),
        padded(LIMIT).into(),
    ];
    for (index, file) in saved.into_iter().enumerate() {
        assert_eq!(pipeline.apply(&file, &[]).await.as_deref(), Ok("No changes.\n"), "file {index}");
        assert_eq!(pipeline.put_yaml(file).await.expect(200)["changes"], json!([]), "file {index}");
    }
    let levels = (1..10).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9)));
    let unreadable: [(Vec<u8>, &str); 6] = [
        (padded(LIMIT + 1).into(), "2 MiB"),
        (format!("l0: &l0 lol\n{}", String::from_iter(levels)).into(), "line"),
        (format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), "*a,".repeat(90)).into(), "line"),
        (format!("a: {}", "[".repeat(10_000)).into(), "line"),
        (b"agents:\n  - name: caf\xe9\n".into(), "UTF-8"),
        (format!("{crlf}      rate_limit: many\r\n").into(), "line 11"),
    ];
    for (file, cause) in unreadable {
        assert_has(&pipeline.apply(&file, &[]).await.unwrap_err(), cause);
        let reply = pipeline.put_yaml(file).await;
        assert!([400, 413].contains(&reply.status), "{reply:?}");
        assert_mentions(&reply.body["detail"], cause);
    }
}

#[tokio::test]
async fn a_connector_is_renamed_only_with_its_guardrails_and_a_busy_base_is_not_waited_for() {
    let (server, model, mcp) = (Server::start().await, Model::start().await, Mcp::start(&["refund"]).await);
    let api = Pipeline::new(&server).await.api;
    let document = |connector: &str, tool: &str| {
        let runtime = json!({"kind": "llm", "provider": "models", "model": "small", "connectors": ["tools"]});
        json!({
            "providers": [{"ref": "models", "name": "Models", "kind": "openai", "base_url": model.url}],
            "connectors": [{"ref": "tools", "name": connector, "url": mcp.url}],
            "knowledge_bases": [{"ref": "policies", "name": "Policies"}],
            "agents": [{"ref": "desk", "name": "Desk", "runtime": runtime, "guardrails": [{"tool": tool, "action": "deny"}]}],
        })
    };
    api.put("/config", document("shop", "shop/refund")).await.expect(200);
    assert_mentions(&api.put("/config", document("store", "shop/refund")).await.expect(409)["detail"], "guardrails");
    api.put("/config", document("store", "store/refund")).await.expect(200);

    let mut upload = server.connect().await;
    sqlx::raw_sql("BEGIN; SELECT FROM knowledge_base FOR UPDATE").execute(&mut upload).await.unwrap();
    api.put("/config?prune=true&dry_run=true", json!({"knowledge_bases": []})).await.expect(200);
    for bases in [json!([]), json!([{"ref": "policies", "name": "Renamed"}])] {
        assert_mentions(
            &api.put("/config?prune=true", json!({"knowledge_bases": bases})).await.expect(409)["detail"],
            "busy",
        );
    }
}
