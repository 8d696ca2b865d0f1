//! Roles, and leaving an organization. Which role may use which route is in `api/routes/`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::PATIENCE;
use crate::support::assertions::{column, invalid, refused};
use crate::support::client::Client;
use crate::support::server::{PASSWORD, Server};
use crate::support::tenant::{Tenant, text};
use crate::support::users::{accept, email_of, me, try_login, user_id};

async fn path_of(server: &Server, member: &Client) -> String {
    format!("/members/{}", user_id(server, member).await)
}

#[tokio::test]
async fn the_last_owner_cannot_leave_or_step_down() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (admin, own) = (tenant.member(&server, "admin").await, path_of(&server, &tenant.owner).await);
    refused(tenant.owner.delete(&own).await, 409, "last_owner");
    refused(tenant.owner.patch(&own, json!({"role": "admin"})).await, 409, "last_owner");
    refused(tenant.support(&server).await.delete(&own).await, 403, "forbidden");
    tenant.owner.patch(&path_of(&server, &admin).await, json!({"role": "owner"})).await.expect(200);
    tenant.owner.delete(&own).await.expect(204);
    assert_eq!(column(&admin.items("/members").await, "role"), ["owner"]);
}

#[tokio::test]
async fn of_two_owners_who_leave_together_one_stays() {
    let server = Server::start().await;
    for _ in 0..3 {
        let tenant = Tenant::new(&server).await;
        let other = tenant.member(&server, "owner").await;
        let paths = [path_of(&server, &tenant.owner).await, path_of(&server, &other).await];
        let (first, second) = tokio::join!(tenant.owner.delete(&paths[0]), other.delete(&paths[1]));
        assert!(matches!((first.status, second.status), (204, 409) | (409, 204)), "{first:?} {second:?}");
    }
}

#[tokio::test]
async fn an_admin_cannot_make_or_unmake_an_owner() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let admin = tenant.member(&server, "admin").await;
    let owner = path_of(&server, &tenant.member(&server, "owner").await).await;
    refused(admin.patch(&path_of(&server, &admin).await, json!({"role": "owner"})).await, 403, "forbidden");
    refused(admin.post("/invitations", json!({"email": "eve@portico.test", "role": "owner"})).await, 403, "forbidden");
    refused(admin.patch(&owner, json!({"role": "member"})).await, 403, "forbidden");
    refused(admin.delete(&owner).await, 403, "forbidden");
}

#[tokio::test]
async fn a_new_role_and_a_removal_hold_from_the_next_request() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let user = tenant.member(&server, "admin").await;
    let path = path_of(&server, &user).await;
    user.post("/keys", json!({"name": "Before"})).await.expect(201);

    invalid(tenant.owner.patch(&path, json!({"role": "viewer"})).await, "role");
    tenant.owner.patch(&path, json!({"role": "member"})).await.expect(200);
    refused(user.post("/keys", json!({"name": "After"})).await, 403, "forbidden");
    tenant.owner.delete(&path).await.expect(204);
    refused(user.get("/keys").await, 404, "not_found");
    me(&server, &user).await.expect(200);
}

#[tokio::test]
async fn any_role_may_leave() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    for role in ["owner", "admin", "member", "finance"] {
        let user = tenant.member(&server, role).await;
        user.delete(&path_of(&server, &user).await).await.expect(204);
        user.get("").await.expect(404);
    }
}

#[tokio::test]
async fn finance_sees_only_the_names_of_agents_and_keys() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (finance, slug) = (tenant.member(&server, "finance").await, tenant.echo_agent().await);
    let key = tenant.key(&slug).await;
    let id = &tenant.owner.items("/agents").await[0]["id"];
    assert_eq!(finance.items("/agents").await, [json!({"id": id, "slug": slug, "name": "Sales analyst"})]);
    assert_eq!(finance.items("/keys").await, [json!({"id": key.id, "name": "Partner"})]);
}

#[tokio::test]
async fn a_removed_member_cannot_return_on_an_invitation_made_before() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let admin = tenant.member(&server, "admin").await;
    let spare = admin.post("/invitations", json!({"email": email_of(&server, &admin).await, "role": "admin"})).await;
    tenant.owner.delete(&path_of(&server, &admin).await).await.expect(204);
    // Refusing either the invitation or its acceptance keeps the promise.
    accept(&server, &admin, &spare.body).await;
    admin.get("/keys").await.expect(404);
}

#[tokio::test]
async fn a_request_held_open_past_a_removal_changes_nothing() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let admin = tenant.member(&server, "admin").await;
    let login = try_login(&server, &email_of(&server, &admin).await, PASSWORD).await.expect(200);
    let (body, token) = (r#"{"name": "Kept"}"#, text(&login["token"]));

    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers = format!("host: portico\r\nconnection: close\r\nauthorization: Bearer {token}");
    let request_line = format!("POST /api/v1/orgs/{}/keys HTTP/1.1", tenant.id);
    write!(socket, "{request_line}\r\n{headers}\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
    tenant.owner.delete(&path_of(&server, &admin).await).await.expect(204);
    // A server that has refused already may have closed the connection.
    socket.write_all(body.as_bytes()).and_then(|()| socket.read(&mut [0; 12])).ok();
    assert!(tenant.owner.items("/keys").await.is_empty(), "the removed admin made a key");
}
