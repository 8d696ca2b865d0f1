//! Pagination.

use serde_json::{Value, json};

use crate::support::assertions::{column, invalid};
use crate::support::caller::message;
use crate::support::client::Client;
use crate::support::server::Server;
use crate::support::tenant::{Tenant, text};
use crate::support::users::new_email;

async fn in_pages(client: &Client, path: &str, limit: usize) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("{path}&limit={limit}{cursor}")).await.expect(200);
        let found = page["items"].as_array().unwrap();
        assert!((1..=limit).contains(&found.len()) && items.len() < 1_000, "{path}: {page}");
        items.extend_from_slice(found);
        match page["next_cursor"].as_str() {
            Some(next) => cursor = format!("&cursor={next}"),
            None => return items,
        }
    }
}

#[tokio::test]
async fn pages_of_any_size_add_up_to_the_whole_list() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (slug, mut conversation) = (tenant.echo_agent().await, Value::Null);
    for _ in 0..4 {
        tenant.echo_agent().await;
        tenant.member(&server, "member").await;
        tenant.key(&slug).await.caller.send(message("Hi")).await;
        tenant.owner.post("/invitations", json!({"email": new_email(), "role": "member"})).await.expect(201);
        let turn = json!({"text": "Hi", "conversation_id": conversation});
        conversation =
            tenant.owner.post(&format!("/agents/{slug}/chat"), turn).await.expect(200)["conversation_id"].take();
    }
    let (grants, turns) = (format!("/agents/{slug}/grants?"), format!("/conversations/{}/turns?", text(&conversation)));
    let lists = ["/agents?", "/keys?", "/members?", "/invitations?", "/audit?", "/ledger?", "/conversations?"];
    for path in lists.into_iter().chain(["/conversations?source=a2a", "/usage?group_by=caller", &grants, &turns]) {
        let whole = tenant.owner.items(path).await;
        assert!(whole.len() >= 4, "{path}");
        for limit in [1, 3, whole.len()] {
            assert_eq!(in_pages(&tenant.owner, path, limit).await, whole, "{path} by {limit}");
        }
    }
}

#[tokio::test]
async fn changes_between_pages_neither_repeat_nor_skip_an_item() {
    let server = Server::start().await;
    let owner = Tenant::new(&server).await.owner;
    for name in ["1", "2", "3", "4"] {
        owner.post("/keys", json!({"name": name})).await.expect(201);
    }
    let first = owner.get("/keys?limit=2").await.expect(200);
    assert_eq!(column(first["items"].as_array().unwrap(), "name"), ["4", "3"]);
    owner.delete(&format!("/keys/{}", text(&first["items"][1]["id"]))).await.expect(204);
    for name in ["5", "6"] {
        owner.post("/keys", json!({"name": name})).await.expect(201);
    }
    let rest = owner.items(&format!("/keys?cursor={}", text(&first["next_cursor"]))).await;
    assert_eq!(column(&rest, "name"), ["2", "1"]);
}

#[tokio::test]
async fn a_bad_limit_or_cursor_is_refused_by_name() {
    let server = Server::start().await;
    let owner = Tenant::new(&server).await.owner;
    assert_eq!(owner.get("/keys?limit=1000").await.expect(200), json!({"items": [], "next_cursor": null}));
    for (name, value) in [("limit", "0"), ("limit", "1001"), ("limit", "ten"), ("cursor", "made-up")] {
        invalid(owner.get(&format!("/keys?{name}={value}")).await, name);
    }
}
