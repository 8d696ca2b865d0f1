//! The memory budget: what counts against it, who is refused when it is short, and that all of it comes back.

use std::sync::Arc;

use futures_util::FutureExt;
use portico::base::memory::{Budget, Held, Scope};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use uuid::Uuid;

use crate::support::caller::{Caller, answer, envelope, message, message_in, message_of, refusal, state};
use crate::support::eventually;
use crate::support::metrics::{METRICS_TOKEN, metric};
use crate::support::rig::Rig;
use crate::support::server::Server;
use crate::support::tenant::Tenant;

const MIB: usize = 1 << 20;

async fn small_rig() -> Rig {
    let rig = Rig::on(Server::start_with(&[METRICS_TOKEN, ("PORTICO_MEMORY_BUDGET", "64MiB")]).await, None).await;
    rig.configure(json!({"rate_limit": 0})).await;
    rig
}

async fn held_comes_to(server: &Server, wanted: impl Fn(usize) -> bool) {
    let held = async || metric(server, "portico_memory_held_bytes").await.unwrap() as usize;
    eventually("the budget is as expected", async || wanted(held().await).then_some(())).await;
}

/// Sends the head of a POST, and then `body`. It reads nothing.
async fn open(url: &str, secret: &str, declared_bytes: usize, body: &[u8]) -> TcpStream {
    let url = url::Url::parse(url).unwrap();
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut connection = socket.connect(url.socket_addrs(|| None).unwrap()[0]).await.unwrap();
    let path = url.path();
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: {secret}\r\nContent-Length: {declared_bytes}\r\n\r\n"
    );
    connection.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
    connection
}

async fn status_of(connection: &mut TcpStream) -> u16 {
    let mut line = String::new();
    BufReader::new(connection).read_line(&mut line).await.unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

async fn other_caller(server: &Server) -> Caller {
    let tenant = Tenant::new(server).await;
    tenant.key(&tenant.echo_agent().await).await.caller
}

#[tokio::test]
async fn a_route_that_needs_no_login_takes_a_small_body() {
    let server = Server::start().await;
    for route in ["login", "signup"] {
        let mut connection = open(&format!("{}/api/v1/auth/{route}", server.url), "", 33 << 10, b"").await;
        assert_eq!(status_of(&mut connection).await, 413);
    }
    let large = json!({"email": "a@example.com", "password": "x".repeat(33 << 10)});
    let problem = server.anonymous().post("/api/v1/auth/login", large).await.expect(413);
    assert_eq!(problem["detail"], "The request body is over the limit of 32 KiB.");
}

#[tokio::test]
async fn unfinished_bodies_use_up_only_their_own_organizations_share_for_large_calls() {
    let rig = small_rig().await;
    let mut unfinished = Vec::new();
    for count in 1..=7 {
        unfinished.push(open(&rig.caller.client.base, &rig.secret, MIB, b"{").await);
        held_comes_to(&rig.server, |held| held >= count * 6 * MIB).await;
    }
    assert_eq!(status_of(&mut open(&rig.caller.client.base, &rig.secret, MIB, b"").await).await, 503);

    assert_eq!(answer(&rig.caller.send(message("Small")).await), "Small");
    let large = "x".repeat(MIB / 2);
    assert_eq!(answer(&other_caller(&rig.server).await.send(message(&large)).await), large);

    drop(unfinished);
    held_comes_to(&rig.server, |held| held == 0).await;
    assert_eq!(answer(&rig.caller.send(message(&large)).await), large);
    held_comes_to(&rig.server, |held| held == 0).await;
}

#[tokio::test]
async fn replies_that_nobody_reads_count_until_their_connections_close() {
    let rig = small_rig().await;
    // With its echo, this is more than the kernel takes off a connection's hands.
    let task = rig.caller.send(message(&"x".repeat(3 * MIB))).await;
    let get = envelope("GetTask", json!({"id": task["id"]})).to_string();
    let mut unread = Vec::new();
    loop {
        let mut connection = open(&rig.caller.client.base, &rig.secret, get.len(), get.as_bytes()).await;
        if status_of(&mut connection).await == 503 {
            break;
        }
        unread.push(connection);
        assert!(unread.len() < 12, "64 MiB hold fewer replies of 6 MiB");
    }
    assert_eq!(refusal(rig.caller.rpc("GetTask", json!({"id": task["id"]})).await, 503), "UNAVAILABLE");
    assert_eq!(answer(&other_caller(&rig.server).await.send(message("Hi")).await), "Hi");

    drop(unread);
    held_comes_to(&rig.server, |held| held == 0).await;
    assert_eq!(state(&rig.caller.get(&task).await), "COMPLETED");
}

#[tokio::test]
async fn what_would_be_huge_once_parsed_is_refused_by_name() {
    let rig = Rig::echo().await;
    let parts = json!(vec![json!({"text": ""}); 100_001]);
    let error = rig.caller.error("SendMessage", json!({"message": message_of(parts)})).await;
    assert_eq!(error["message"], "message.parts: has more items than the limit of 100000");

    let problem =
        rig.tenant.owner.post("/agents", json!({"name": "Zeros", "tags": vec![0; 500_000]})).await.expect(400);
    assert_eq!(problem["detail"], "The body is not usable JSON: it has more values than the limit of 500000.");
}

#[tokio::test]
async fn a_task_whose_log_is_full_is_resumed_and_fails_at_its_next_words() {
    let mut rig = Rig::llm().await;
    rig.start_halfway(message("Hi")).await;
    let fill = r#"UPDATE task_event SET body = '{"artifact":{"append":false,"last_chunk":true,"artifact":'
        '{"artifactId":"report","parts":[{"data":"' || repeat('x', 64 << 20) || '"}]}}}' WHERE is_artifact"#;
    rig.server.execute(fill).await;
    rig.server.crash_and_restart().await;

    let turn = eventually("the turn ends", async || rig.turns().await.pop()).await;
    let why = "The task's messages and artifacts passed the limit of 64 MiB. (TASK_TOO_LARGE)";
    assert_eq!((&turn["state"], &turn["reply"]), (&json!("failed"), &json!([{"text": why}])));
}

#[tokio::test]
async fn revoking_a_key_ends_its_large_queued_tasks_in_several_writes_and_keeps_each_turn() {
    let rig = Rig::llm().await;
    rig.start_halfway(message_in("c", "First")).await;
    for _ in 0..3 {
        rig.caller.start(message_in("c", "PAD")).await;
    }
    rig.server.execute("UPDATE open_task SET opening = replace(opening, 'PAD', repeat('x', 3 << 20))").await;
    rig.tenant.owner.delete(&format!("/keys/{}", rig.key_id)).await.expect(204);

    let turns = "SELECT state, octet_length(request) >> 20 AS mib FROM turn ORDER BY mib";
    assert_eq!(rig.server.rows(turns).await, [0, 3, 3, 3].map(|mib| json!({"state": "canceled", "mib": mib})));
    assert_eq!(rig.funds().await.1, 0);
}

fn held_by(scope: &Scope) -> Held {
    scope.enter(Held::default)
}

#[test]
fn each_organization_gets_most_of_what_is_left() {
    let budget = Arc::new(Budget::new(64 * MIB));
    let mut hoards = Vec::new();
    for (org, share_mib) in [(1, 48), (2, 12), (3, 3)] {
        let mut held = held_by(&Scope::of_run(&budget, Uuid::from_u128(org)));
        assert!(held.try_grow(share_mib * MIB + 1).is_err());
        held.try_grow(share_mib * MIB).unwrap();
        hoards.push(held);
    }
    // Ordinary calls get in even when nothing is left.
    for org in 4..20 {
        let mut held = held_by(&Scope::of_run(&budget, Uuid::from_u128(org)));
        held.try_grow(MIB / 4).unwrap();
        hoards.push(held);
    }

    drop(hoards);
    let mut anonymous = held_by(&Scope::of_request(&budget));
    assert!(anonymous.try_grow(8 * MIB + 1).is_err() && anonymous.try_grow(8 * MIB).is_ok());
}

#[tokio::test]
async fn one_run_at_a_time_goes_past_its_share_and_takes_nothing_from_others() {
    let budget = Arc::new(Budget::new(64 * MIB));
    let [mut first, mut second] = [(); 2].map(|()| held_by(&Scope::of_run(&budget, Uuid::from_u128(1))));
    first.try_grow(24 * MIB).unwrap();
    second.try_grow(24 * MIB).unwrap();

    first.grow(100 * MIB).await.unwrap();
    let mut waiting = Box::pin(second.grow(100 * MIB));
    assert!((&mut waiting).now_or_never().is_none());
    held_by(&Scope::of_run(&budget, Uuid::from_u128(2))).try_grow(12 * MIB).unwrap();

    drop(first);
    waiting.await.unwrap();
}
