//! A remote agent's files, for a caller with a JWT.

use serde_json::json;

use crate::support::caller::message;
use crate::support::channel::Enterprise;
use crate::support::receiver::Receiver;
use crate::support::tenant::text;

#[tokio::test]
async fn a_file_is_served_to_the_channels_user_who_asked_and_to_no_other() {
    let (enterprise, agent) = (Enterprise::echo().await, Receiver::start().await);
    agent.answer_calls(|_| {
        let artifact = json!({"artifactId": "report", "parts": [{"url": "/report.json"}]});
        json!({"task": {"id": "theirs", "status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [artifact]}})
    });
    let card_and_file = json!({"name": "Reporter", "url": "/hook"});
    agent.answer(200, &card_and_file.to_string());
    let (rig, runtime) = (&enterprise.rig, json!({"kind": "remote", "url": agent.url}));
    rig.tenant.owner.patch(&format!("/agents/{}", rig.slug), json!({"runtime": runtime})).await.expect(200);

    let task = enterprise.user("alice").send(message("Report")).await;

    let link = text(&task["artifacts"][0]["parts"][0]["url"]);
    assert_eq!(enterprise.user("alice").client.at(&link).get("").await.expect(200), card_and_file);
    enterprise.user("bob").client.at(&link).get("").await.expect(404);
    rig.caller.client.at(&link).get("").await.expect(404);
}
