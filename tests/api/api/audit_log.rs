//! The audit log. That every administrative route writes to it is checked in `api/routes/`.

use serde_json::json;

use crate::support::assertions::column;
use crate::support::server::{ADMIN_EMAIL, Server};
use crate::support::tenant::Tenant;
use crate::support::users::{email_of, user_id};

#[tokio::test]
async fn it_tells_who_changed_what_newest_first() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (admin, slug) = (tenant.member(&server, "admin").await, tenant.echo_agent().await);
    let key = tenant.key(&slug).await;
    admin.delete(&format!("/keys/{}", key.id)).await.expect(204);
    let (admin_id, admin_email) = (user_id(&server, &admin).await, email_of(&server, &admin).await);
    tenant.owner.delete(&format!("/members/{admin_id}")).await.expect(204);

    let entries = tenant.owner.items("/audit").await;
    let expected = "member.removed key.revoked grant.set key.created agent.a2a_updated agent.created \
                    member.joined invitation.created member.joined org.created";
    assert_eq!(column(&entries, "action").join(" "), expected);
    let revoked = &entries[1];
    assert_eq!([&revoked["actor"], &revoked["actor_id"], &revoked["target"]], [&admin_email, &admin_id, &key.id]);
}

#[tokio::test]
async fn a_change_whose_entry_cannot_be_written_does_not_happen() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    // This class of error reads as an outage, where another would be logged as a fault in Portico.
    let fill_the_disk = "
        CREATE FUNCTION disk_is_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
        CREATE TRIGGER disk_is_full BEFORE INSERT ON audit_entry EXECUTE FUNCTION disk_is_full()";
    server.execute(fill_the_disk).await;
    tenant.owner.patch("", json!({"name": "Globex"})).await.expect(503);
    tenant.owner.post("/keys", json!({"name": "Partner"})).await.expect(503);
    assert_eq!(tenant.owner.get("").await.expect(200)["name"], "Acme");
    assert!(tenant.owner.items("/keys").await.is_empty());
}

#[tokio::test]
async fn the_platforms_log_holds_only_what_belongs_to_no_tenant() {
    let server = Server::start().await;
    let admin = server.platform_admin().await;
    Tenant::new(&server).await.echo_agent().await;
    admin.put("/api/platform/prices", admin.get("/api/platform/prices").await.expect(200)).await.expect(200);
    let entries = admin.items("/api/platform/audit").await;
    assert_eq!(column(&entries, "action"), ["prices.set", "platform_admin.created"]);
    assert_eq!(column(&entries, "actor"), [ADMIN_EMAIL, "operator"]);
}

#[tokio::test]
async fn it_names_what_its_rows_refer_to_and_shows_what_changed() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    let key = tenant.key(&slug).await;
    let others_key = Tenant::new(&server).await.owner.post("/keys", json!({"name": "Theirs"})).await.expect(201);
    let patch = json!({"name": "Desk", "description": others_key["id"]});
    tenant.owner.patch(&format!("/agents/{slug}"), patch).await.expect(200);
    tenant.owner.patch(&format!("/keys/{}", key.id), json!({"name": "Shop"})).await.expect(200);
    tenant.owner.put(&format!("/agents/{slug}/grants/{}", key.id), json!({"max_tasks": 2})).await.expect(200);
    tenant.owner.delete(&format!("/agents/{slug}")).await.expect(204);

    let entries = tenant.owner.items("/audit").await;
    assert_eq!(entries[1]["names"], json!({&slug: "Desk", &key.id: "Shop"}));
    assert_eq!(entries[1]["detail"]["changes"], json!({"max_tasks": {"from": null, "to": 2}}));
    assert_eq!(entries[3]["detail"]["changes"]["name"]["to"], "Desk");
    assert_eq!(entries[3]["names"], json!({&slug: "Desk"}));
}

#[tokio::test]
async fn the_platforms_log_says_who_deleted_an_organization() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let email = email_of(&server, &tenant.owner).await;
    tenant.owner.delete("").await.expect(204);

    let entry = server.platform_admin().await.items("/api/platform/audit").await.remove(0);
    assert_eq!([&entry["action"], &entry["actor"], &entry["names"][&tenant.id]], ["org.deleted", &email, "Acme"]);
}
