use serde_json::json;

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
