//! The skills that an owner writes for a card.

use serde_json::{Value, json};

use crate::support::rig::Rig;

#[tokio::test]
async fn the_card_has_the_owners_skills_or_else_a_generic_one() {
    let rig = Rig::echo().await;
    let path = format!("/agents/{}", rig.slug);
    let patch = async |body: Value| rig.tenant.owner.patch(&path, body).await;
    let on_card = async || rig.caller.client.get("/.well-known/agent-card.json").await.expect(200)["skills"].take();
    let refunds = json!({"id": "refunds", "name": "Refunds", "description": "Pays back.", "tags": ["money"], "examples": ["Refund order 7"]});
    let mut orders = json!({"id": "orders", "name": "Orders", "description": "Finds one."});
    patch(json!({"skills": [refunds, orders]})).await.expect(200);
    assert_eq!(patch(json!({"tags": ["shop"]})).await.expect(200)["skills"][0], refunds);
    orders["tags"] = json!(["shop"]);
    assert_eq!(on_card().await, json!([refunds, orders]));

    for (skills, field) in [
        (json!([orders, orders]), "skills[1].id"),
        (json!([{"id": "a", "name": "A", "description": " "}]), "skills[0].description"),
        (json!([{"id": "a", "name": "A", "description": "A", "examples": [""]}]), "skills[0].examples"),
        (json!(vec![&orders; 65]), "skills"),
    ] {
        assert_eq!(patch(json!({"skills": skills})).await.expect(400)["field"], field);
    }
    patch(json!({"skills": []})).await.expect(200);
    assert_eq!(on_card().await[0]["id"], "general");
}
