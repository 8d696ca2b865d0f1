//! The access matrix: every operation, as every kind of caller.

use super::scene::{Cast, send};
use super::table::{ACTORS, Actor, LOG, OK};
use super::{operations, start, start_with_mail};
use crate::support::assertions::is_problem;

/// Success at these leaves the cast without a login or an organization.
const ENDS_THE_CAST: [&str; 3] = ["log_out", "delete_account", "delete_org"];

#[tokio::test]
async fn every_operation_admits_exactly_whom_the_contract_names() {
    let (server, _mail) = start_with_mail().await;
    let (mut cast, mut connection, mut faults) = (Cast::new(&server).await, server.connect().await, Vec::new());
    // Ids rise with time. A count would not do: a deleted organization's entries are erased in the background.
    let mut newest_entry = async || -> String {
        let newest = "SELECT id::text FROM audit_entry e ORDER BY e.id DESC LIMIT 1";
        sqlx::query_scalar(newest).fetch_one(&mut connection).await.unwrap()
    };
    for operation in operations(&server).await {
        for (actor, expected) in ACTORS.into_iter().zip(operation.rule) {
            if matches!(actor, Actor::PlatformAdmin | Actor::Support | Actor::PlatformToken) {
                let until = if actor == Actor::Support { "now() + interval '1 day'" } else { "NULL" };
                server.execute(&format!("UPDATE org SET support_access_until = {until}")).await;
            }
            let (path, body) = cast.scene(&cast.ours, &operation).sent_by(actor).request().await;
            let before = newest_entry().await;
            let reply = send(cast.client(actor), &operation, &path, body).await;
            let audited = newest_entry().await > before;

            let succeeded = operation.is_success(reply.status);
            let right = match expected {
                OK => succeeded,
                LOG => succeeded && audited,
                status => reply.status == status && !audited && (is_problem(&reply) || !operation.gives_problems()),
            };
            if !right {
                faults.push(format!(
                    "{} as {actor:?}: {} (audited: {audited}) {}",
                    operation.id, reply.status, reply.body
                ));
            }
            if succeeded && ENDS_THE_CAST.contains(&operation.id.as_str()) {
                cast = Cast::new(&server).await;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn another_tenants_id_is_the_same_as_one_that_does_not_exist() {
    let server = start().await;
    let cast = Cast::new(&server).await;
    for operation in operations(&server).await.iter().filter(|operation| operation.path.starts_with("/api/v1/orgs/")) {
        // The outsider's request is for their own resources, but for one id at a time.
        for name in operation.ids() {
            let mut answers = Vec::new();
            for id in [cast.scene(&cast.ours, operation).get(&name).await, uuid::Uuid::new_v4().to_string()] {
                let mut scene = cast.scene(&cast.theirs, operation);
                scene.request().await;
                scene.set(&name, id);
                let (path, body) = scene.request().await;
                let reply = send(cast.client(Actor::Outsider), operation, &path, body).await;
                assert_eq!(reply.status, 404, "{} with a foreign {name}: {}", operation.id, reply.body);
                answers.push(reply.body);
            }
            assert_eq!(answers[0], answers[1], "{} with a foreign {name}", operation.id);
        }
    }
}

#[tokio::test]
async fn no_list_shows_another_tenants_resources() {
    let server = start().await;
    let (cast, operations, mut ours) = (Cast::new(&server).await, operations(&server).await, Vec::new());
    for operation in operations.iter().filter(|operation| operation.path.starts_with("/api/v1/orgs/")) {
        let mut scene = cast.scene(&cast.ours, operation);
        for name in operation.ids() {
            ours.push(scene.get(&name).await);
        }
    }
    let open_to_tenants = operations.iter().filter(|operation| operation.rule[Actor::Owner as usize] == OK);
    for operation in open_to_tenants.filter(|operation| operation.method == "GET") {
        let (path, body) = cast.scene(&cast.theirs, operation).request().await;
        let reply = send(cast.client(Actor::Outsider), operation, &path, body).await;
        assert!(operation.is_success(reply.status), "{}: {reply:?}", operation.id);
        let seen = reply.body.to_string();
        assert_eq!(ours.iter().find(|id| seen.contains(*id)), None, "{}", operation.id);
    }
}

#[tokio::test]
async fn the_document_says_which_operations_need_no_credentials() {
    for operation in operations(&start().await).await {
        let documented_as_open = operation.spec["security"] == serde_json::json!([{}]);
        assert_eq!(documented_as_open, operation.rule[Actor::Anonymous as usize] == OK, "{}", operation.id);
    }
}
