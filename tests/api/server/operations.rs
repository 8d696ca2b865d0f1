//! Health, metrics and the API reference.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::assertions::refused;
use crate::support::server::Server;
use crate::support::tenant::{Tenant, text};
use crate::support::{PATIENCE, eventually};

#[tokio::test]
async fn without_its_database_the_server_is_alive_but_not_ready_and_then_recovers() {
    let server = Server::start().await;
    let (client, owner) = (server.anonymous(), Tenant::new(&server).await.owner);
    server.cut_database().await;
    // The first requests may find a broken connection in the pool, and later ones are refused a new one.
    for _ in 0..2 {
        refused(client.get("/ready").await, 503, "unavailable");
        refused(owner.get("/keys").await, 503, "unavailable");
    }
    client.get("/health").await.expect(200);

    server.restore_database().await;
    eventually("it is ready again", async || (client.get("/ready").await.status == 200).then_some(())).await;
}

#[tokio::test]
async fn metrics_count_requests_by_route_and_name_no_tenant() {
    let server = Server::start_with(&[("PORTICO_METRICS_TOKEN", "scrape-me")]).await;
    let tenant = Tenant::new(&server).await;
    for _ in 0..3 {
        tenant.owner.get("/keys").await.expect(200);
    }
    tenant.owner.get("/made-up").await.expect(404);

    let metrics = text(&server.anonymous().bearing("scrape-me").get("/metrics").await.expect(200));
    let counted = r#"portico_http_requests_total{route="/api/v1/orgs/{org}/keys",status="200"} 3"#;
    assert!(metrics.lines().any(|line| line == counted), "{metrics}");
    assert!(!metrics.contains(&tenant.id) && !metrics.contains("made-up"), "{metrics}");
    server.anonymous().bearing("scrape-m").get("/metrics").await.expect(401);
    server.anonymous().bearing("scrape-me").get("/api/platform/orgs").await.expect(401);
}

#[tokio::test]
async fn an_empty_metrics_token_lets_nobody_in() {
    let server = Server::start_with(&[("PORTICO_METRICS_TOKEN", "")]).await;
    server.anonymous().get("/metrics").await.expect(401);
    server.anonymous().with_header("authorization", "").get("/metrics").await.expect(401);
}

#[tokio::test]
async fn the_committed_openapi_document_is_the_one_printed_and_served() {
    const COMMITTED: &str = include_str!("../../../openapi/portico.json");
    let server = Server::start().await;
    let stale = "refresh it with: portico openapi > openapi/portico.json";
    assert!(server.command(&["openapi"]).stdout == COMMITTED.as_bytes(), "{stale}");
    assert!(server.anonymous().get("/api/openapi.json").await.expect(200) == COMMITTED.parse::<Value>().unwrap());

    let document: Value = COMMITTED.parse().unwrap();
    for reference in COMMITTED.split(r##""$ref": "#"##).skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference} is not defined");
    }
}

#[tokio::test]
async fn the_viewer_loads_everything_from_portico() {
    let server = Server::start().await;
    let docs = server.anonymous().at(&format!("{}/api/docs", server.url));
    let page = text(&docs.get("/").await.expect(200));
    assert_eq!(docs.get("").await.expect(200), page);

    let links = ["src=\"", "href=\""].into_iter().flat_map(|attribute| page.split(attribute).skip(1));
    let files: Vec<&str> = links.map(|rest| rest.split('"').next().unwrap().trim_start_matches("./")).collect();
    assert!(files.contains(&"swagger-ui-bundle.js") && files.contains(&"swagger-initializer.js"), "{files:?}");
    for file in files {
        assert!(!file.contains("//"), "{file} is on another host");
        docs.get(&format!("/{file}")).await.expect(200);
    }
    let setup = text(&docs.get("/swagger-initializer.js").await.body);
    assert!(setup.contains(r#""url": "../openapi.json""#) && setup.contains(r#""validatorUrl": "none""#), "{setup}");
    assert_eq!(docs.get("/../openapi.json").await.expect(200)["info"]["title"], "Portico");
}

#[tokio::test]
async fn an_unknown_route_is_a_problem_document_that_is_not_cached() {
    let server = Server::start().await;
    let reply = server.anonymous().post("/api/v1/nothing", json!({})).await;
    assert_eq!([reply.header("cache-control"), reply.header("x-content-type-options")], ["no-store", "nosniff"]);
    refused(reply, 404, "not_found");
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_before_it_is_sent() {
    let server = Server::start().await;
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let length = (4 << 20) + 1;
    write!(socket, "POST /api/v1/auth/login HTTP/1.1\r\nhost: portico\r\ncontent-length: {length}\r\n\r\n").unwrap();
    let mut status_line = [0; 12];
    socket.read_exact(&mut status_line).unwrap();
    assert_eq!(String::from_utf8_lossy(&status_line), "HTTP/1.1 413");
}

#[tokio::test]
async fn the_document_spells_an_enum_as_the_api_does() {
    let document = Server::start().await.anonymous().get("/api/openapi.json").await.expect(200);
    assert_eq!(
        document["components"]["schemas"]["Role"]["enum"],
        serde_json::json!(["owner", "admin", "member", "finance"])
    );
}

#[tokio::test]
async fn the_console_is_served_with_a_strict_policy_and_a_new_nonce_each_time() {
    let server = Server::start().await;
    let (first, second) = (server.anonymous().get("/").await, server.anonymous().get("/").await);
    let policy = first.header("content-security-policy").to_owned();
    assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{policy}");
    assert_ne!(policy, second.header("content-security-policy"));
    assert!(!text(&first.expect(200)).contains("__CSP_NONCE__"));
    refused(server.anonymous().get("/assets/missing.js").await, 404, "not_found");
}
