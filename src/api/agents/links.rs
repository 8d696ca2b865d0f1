//! What an integrator is handed: an agent's public URLs, and a first call.

pub(crate) fn endpoint_url(base_url: &str, slug: &str) -> String {
    format!("{base_url}/api/v1/a2a/agents/{slug}")
}

pub(crate) fn card_url(base_url: &str, slug: &str) -> String {
    format!("{}/.well-known/agent-card.json", endpoint_url(base_url, slug))
}

/// A command for any POSIX shell. It makes a new `messageId` each time, or a second run would be a retry of the
/// first. `key` is put in double quotes, so it can be a variable.
pub(crate) fn curl(base_url: &str, slug: &str, key: &str) -> String {
    let url = endpoint_url(base_url, slug).replace('\'', "%27");
    let message_id = r#"'"$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"'"#;
    let message =
        format!(r#"{{"messageId":"{message_id}","role":"ROLE_USER","parts":[{{"text":"What can you do?"}}]}}"#);
    format!(
        "curl -sS '{url}' -H \"Authorization: Bearer {key}\" -H 'Content-Type: application/json' -H 'A2A-Version: 1.0' \
         -d '{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"SendMessage\",\"params\":{{\"message\":{message}}}}}'"
    )
}
