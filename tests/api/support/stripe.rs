//! Just enough of Stripe for its routes to succeed: no session is ever paid. Payments are tested in `tests/interop`.

use aws_lc_rs::hmac;
use serde_json::json;

use super::loopback::{JSON, Listener, respond};
use super::server::Server;
use super::unique;

const WEBHOOK_SECRET: &str = "whsec_stand_in";

/// A Portico that takes payments, with further `settings`.
pub async fn server_with(settings: &[(&str, &str)]) -> Server {
    let listener = Listener::start(|_, mut socket| async move {
        let session = json!({"id": format!("cs_{}", unique()), "url": "https://pay.portico.test", "status": "open"});
        respond(&mut socket, 200, JSON, &session.to_string()).await
    });
    // It stops with the test's runtime.
    let url = Box::leak(Box::new(listener.await)).url("");
    let own = [
        ("PORTICO_STRIPE_SECRET_KEY", "sk_test_stand_in"),
        ("PORTICO_STRIPE_WEBHOOK_SECRET", WEBHOOK_SECRET),
        ("PORTICO_STRIPE_API_URL", &url),
    ];
    Server::start_with(&[&own, settings].concat()).await
}

pub fn signature(body: &[u8]) -> String {
    let now = chrono::Utc::now().timestamp();
    let key = hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes());
    let digest = hmac::sign(&key, &[format!("{now}.").as_bytes(), body].concat());
    let digits: Vec<String> = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("t={now},v1={}", digits.concat())
}
