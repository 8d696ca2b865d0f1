//! Calls from a web page on another origin, and a key in `X-API-Key`.

use reqwest::Method;
use serde_json::json;

use crate::support::caller::{Caller, answer, message, refusal};
use crate::support::client::{Client, Reply};
use crate::support::rig::Rig;

const ORIGIN: &str = "https://shop.example";
const ALLOW_ORIGIN: &str = "access-control-allow-origin";

async fn preflight(client: &Client, path: &str, method: &str) -> Reply {
    let request = client.request(Method::OPTIONS, path).header("origin", ORIGIN);
    let request = request.header("access-control-request-method", method);
    Reply::to(request.header("access-control-request-headers", "authorization,x-api-key,last-event-id")).await
}

#[tokio::test]
async fn a_page_on_another_origin_can_read_cards_and_call_but_not_manage() {
    let rig = Rig::echo().await;
    let (anyone, endpoint) = (rig.server.anonymous(), format!("/api/v1/a2a/agents/{}", rig.slug));
    for (path, method) in [
        (endpoint.clone(), "POST"),
        (format!("{endpoint}/"), "POST"),
        (format!("{endpoint}/.well-known/agent-card.json"), "GET"),
        (format!("{endpoint}/tasks/1/pushNotificationConfigs/1"), "DELETE"),
        ("/api/v1/a2a/agents".into(), "GET"),
        ("/api/a2a".into(), "POST"),
        ("/.well-known/jwks.json".into(), "GET"),
    ] {
        let reply = preflight(&anyone, &path, method).await;
        assert_eq!((reply.status, reply.header(ALLOW_ORIGIN)), (200, ORIGIN), "{path}");
        assert!(reply.header("access-control-allow-headers").contains("x-api-key"));
        assert!(!reply.headers.contains_key("access-control-allow-credentials"));
    }

    // A page must be able to read a refusal, and how long to wait.
    rig.configure(json!({"rate_limit": 1})).await;
    let page = rig.caller.with_header("origin", ORIGIN);
    for status in [200, 429] {
        let reply = page.try_send(message("Hi")).await;
        assert_eq!((reply.status, reply.header(ALLOW_ORIGIN)), (status, ORIGIN));
        for name in ["retry-after", "ratelimit-remaining", "request-id", "a2a-extensions"] {
            assert!(reply.header("access-control-expose-headers").contains(name), "{name}");
        }
    }

    let agents = format!("/api/v1/orgs/{}/agents", rig.tenant.id);
    let settings = format!("{agents}/{}/a2a", rig.slug);
    for path in [&agents, &settings, "/api/v1/auth/login", "/api/platform/orgs", "/metrics"] {
        let reply = preflight(&anyone, path, "POST").await;
        assert!(reply.status >= 400 && !reply.headers.contains_key(ALLOW_ORIGIN), "{path}");
    }
    let listed = rig.tenant.owner.with_header("origin", ORIGIN).get("/agents").await;
    assert!(listed.status == 200 && !listed.headers.contains_key(ALLOW_ORIGIN));
}

#[tokio::test]
async fn a_key_can_come_as_x_api_key() {
    let rig = Rig::echo().await;
    let with_key = |key: &str| Caller { client: rig.tenant.endpoint(&rig.slug).with_header("x-api-key", key) };
    let caller = with_key(&rig.secret);
    let task = caller.send(message("Hi")).await;
    assert_eq!(answer(&rig.caller.get(&task).await), "Hi");
    assert_eq!(caller.client.get("/tasks").await.expect(200)["totalSize"], 1);
    // A proxy's own login does not hide it.
    assert_eq!(answer(&caller.with_header("authorization", "Basic YTpi").send(message("Hi")).await), "Hi");
    assert_eq!(refusal(with_key("ptk_wrong").try_send(message("Hi")).await, 401), "UNAUTHENTICATED");
}
