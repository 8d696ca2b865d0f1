use futures_util::future::join_all;
use serde_json::json;

use crate::support::caller::message;
use crate::support::rig::Rig;
use crate::support::tenant::Tenant;

#[tokio::test]
async fn a_key_lists_the_cards_of_the_agents_that_it_can_call_and_no_others() {
    let rig = Rig::echo().await;
    let (owner, switched_off) = (&rig.tenant.owner, rig.tenant.echo_agent().await);
    owner.put(&format!("/agents/{switched_off}/grants/{}", rig.key_id), json!({})).await.expect(200);
    rig.tenant.configure(&switched_off, json!({"enabled": false})).await;
    rig.tenant.key(&rig.tenant.echo_agent().await).await;
    Tenant::new(&rig.server).await.echo_agent().await;

    let directory = rig.caller.client.at(&format!("{}/api/v1/a2a/agents", rig.server.url));
    let card = rig.caller.client.get("/.well-known/agent-card.json").await.expect(200);
    assert_eq!(directory.items("").await, [card]);

    owner.patch(&format!("/keys/{}", rig.key_id), json!({"active": false})).await.expect(200);
    directory.get("").await.expect(401);
}

#[tokio::test]
async fn each_key_reads_the_directory_sixty_times_a_minute_and_keeps_its_allowance_on_the_agent() {
    let rig = Rig::echo().await;
    rig.configure(json!({"rate_limit": 1})).await;
    let url = format!("{}/api/v1/a2a/agents", rig.server.url);
    let directory = rig.caller.client.at(&url);

    let first = directory.get("").await;
    assert_eq!((first.status, first.header("ratelimit-limit"), first.header("ratelimit-remaining")), (200, "60", "59"));
    let replies = join_all((0..62).map(|_| directory.get(""))).await;
    let count = |status| replies.iter().filter(|reply| reply.status == status).count();
    assert_eq!((count(200), count(429)), (59, 3));
    let refused = replies.iter().find(|reply| reply.status == 429).unwrap();
    assert!((1..=60).contains(&refused.header("retry-after").parse::<u32>().unwrap()));

    rig.caller.send(message("Hi")).await;
    rig.tenant.key(&rig.slug).await.caller.client.at(&url).get("").await.expect(200);
}

#[tokio::test]
async fn a_key_with_no_agents_is_counted_too_and_a_login_is_no_key() {
    let rig = Rig::echo().await;
    rig.configure(json!({"enabled": false})).await;
    let url = format!("{}/api/v1/a2a/agents", rig.server.url);

    let reply = rig.caller.client.at(&url).get("").await;
    assert_eq!(reply.header("ratelimit-remaining"), "59");
    assert_eq!(reply.expect(200)["items"], json!([]));
    rig.tenant.owner.at(&url).get("").await.expect(401);
}
