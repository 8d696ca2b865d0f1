//! Who may do what. It is written from the API's contract, and takes nothing from the server's own permissions.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Anonymous,
    /// The tenant's API key, granted to the agent in the path, with the scope `coordinate`.
    Key,
    /// Another tenant's API key, with no scope.
    ForeignKey,
    /// A JWT from an issuer that the platform's channel trusts, and no organization does.
    Token,
    Owner,
    Admin,
    Member,
    Finance,
    /// Another tenant's owner.
    Outsider,
    PlatformAdmin,
    /// The platform admin, while the owner has granted support access.
    Support,
    /// The tenant's service token with the role `admin`, which the owner made.
    ServiceToken,
    /// The platform's service token, without support access.
    PlatformToken,
}

pub const ACTORS: [Actor; 13] = {
    use Actor::*;
    [
        Anonymous,
        Key,
        ForeignKey,
        Token,
        Owner,
        Admin,
        Member,
        Finance,
        Outsider,
        PlatformAdmin,
        Support,
        ServiceToken,
        PlatformToken,
    ]
};

/// The status that each of `ACTORS` gets.
pub type Rule = [u16; 13];

/// A success that the document lists for the operation.
pub const OK: u16 = 0;
/// A success that also writes to the audit log.
pub const LOG: u16 = 1;

#[rustfmt::skip]
pub mod rules {
    use super::{LOG, OK, Rule};
    //                                anon key  f.key token owner admin member finance outsider platform support service p.token
    pub const PUBLIC: Rule =         [OK,  OK,  OK,   OK,   OK,   OK,   OK,    OK,     OK,      OK,      OK,     OK,     OK ];
    pub const GRANTED_KEY: Rule =    [401, OK,  404,  401,  401,  401,  401,   401,    401,     401,     401,    401,    401];
    pub const TASKS_CALLER: Rule =   [401, OK,  404,  404,  OK,   OK,   404,   404,    404,     404,     404,    OK,     404];
    pub const ANY_KEY: Rule =        [401, OK,  OK,   401,  401,  401,  401,   401,    401,     401,     401,    401,    401];
    pub const SCOPED_KEY: Rule =     [401, OK,  403,  401,  401,  401,  401,   401,    401,     401,     401,    401,    401];
    pub const TRUSTED_TOKEN: Rule =  [401, 401, 401,  OK,   401,  401,  401,   401,    401,     401,     401,    401,    401];
    pub const ANY_USER: Rule =       [401, 401, 401,  401,  OK,   OK,   OK,    OK,     OK,      OK,      OK,     403,    403];
    pub const LOGINS_USER: Rule =    [401, 401, 401,  401,  OK,   404,  404,   404,    404,     404,     404,    403,    403];
    pub const INVITEE: Rule =        [401, 401, 401,  401,  403,  403,  403,   403,    LOG,     403,     403,    403,    403];
    pub const READ_MONEY: Rule =     [401, 401, 401,  401,  OK,   OK,   OK,    OK,     404,     OK,      OK,     OK,     OK ];
    pub const PAY: Rule =            [401, 401, 401,  401,  LOG,  LOG,  403,   LOG,    404,     403,     403,    LOG,    403];
    pub const AWAIT_PAYMENT: Rule =  [401, 401, 401,  401,  OK,   OK,   403,   OK,     404,     403,     403,    OK,     403];
    pub const READ: Rule =           [401, 401, 401,  401,  OK,   OK,   OK,    403,    404,     OK,      OK,     OK,     OK ];
    pub const ADMINISTER: Rule =     [401, 401, 401,  401,  OK,   OK,   403,   403,    404,     403,     OK,     OK,     403];
    pub const CHANGE: Rule =         [401, 401, 401,  401,  LOG,  LOG,  403,   403,    404,     403,     LOG,    LOG,    403];
    pub const READ_TRUST: Rule =     [401, 401, 401,  401,  OK,   OK,   403,   403,    404,     403,     403,    OK,     403];
    pub const CHANGE_TRUST: Rule =   [401, 401, 401,  401,  LOG,  LOG,  403,   403,    404,     403,     403,    LOG,    403];
    pub const CLOSE: Rule =          [401, 401, 401,  401,  LOG,  403,  403,   403,    404,     LOG,     LOG,    403,    LOG];
    pub const TALK: Rule =           [401, 401, 401,  401,  OK,   OK,   OK,    403,    404,     403,     403,    OK,     403];
    pub const OWNERS_CHAT: Rule =    [401, 401, 401,  401,  OK,   OK,   404,   403,    404,     403,     403,    OK,     403];
    pub const OWNERS_OWN: Rule =     [401, 401, 401,  401,  OK,   404,  404,   403,    404,     403,     403,    403,    403];
    pub const GOVERN_TALK: Rule =    [401, 401, 401,  401,  LOG,  LOG,  403,   403,    404,     403,     403,    LOG,    403];
    pub const PLATFORM_READ: Rule =  [401, 401, 401,  401,  403,  403,  403,   403,    403,     OK,      OK,     403,    OK ];
    pub const PLATFORM_WRITE: Rule = [401, 401, 401,  401,  403,  403,  403,   403,    403,     LOG,     LOG,    403,    LOG];
    pub const ANY_PRINCIPAL: Rule =  [401, 401, 401,  401,  OK,   OK,   OK,    OK,     OK,      OK,      OK,     OK,     OK ];
    pub const NO_LAST_OWNER: Rule =  [401, 401, 401,  401,  409,  LOG,  LOG,   LOG,    409,     409,     409,    403,    403];
    pub const OWN: Rule =            [401, 401, 401,  401,  LOG,  403,  403,   403,    404,     403,     403,    403,    403];
    pub const CHAT: Rule =           [401, 401, 401,  401,  OK,   OK,   OK,    403,    404,     403,     403,    403,    403];
    pub const DECIDE: Rule =         [401, 401, 401,  401,  LOG,  LOG,  403,   403,    404,     403,     403,    403,    403];
    pub const CONSENT: Rule =        [401, 401, 401,  401,  LOG,  LOG,  LOG,   403,    404,     403,     403,    403,    403];
    pub const OWNERS_CONSENT: Rule = [401, 401, 401,  401,  LOG,  LOG,  404,   403,    404,     403,     403,    LOG,    403];
    /// It takes an OAuth client's id and secret, and no bearer's credential stands in for those.
    pub const CLIENT_ONLY: Rule =    [401, 401, 401,  401,  401,  401,  401,   401,    401,     401,     401,    401,    401];
}
use rules::*;

use crate::support::upload::FORM;

const SEND: &str = r#"{"message": {"messageId": "$new_name", "role": "ROLE_USER", "parts": [{"text": "Hello"}]}}"#;
pub const PRICES: &str = r#"{"run_micros": 1, "tool_call_micros": 1,
    "default_model": {"input_micros_per_mtok": 1, "output_micros_per_mtok": 1}}"#;
const OVERLAP: &str = r#"{"overlap": "1h"}"#;
const LIST_TASKS: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}"#;
const LIST_TOOLS: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#;
const COMPLETE: &str = r#"{"model": "$slug", "messages": [{"role": "user", "content": "Hello"}]}"#;
const AUTHORIZATION: &str = r#"{"query": "$authorization"}"#;

/// An operation's id, its rule, and a body that it accepts. `$name` stands for what `Scene::make` makes.
#[rustfmt::skip]
pub const TABLE: &[(&str, Rule, &str)] = &[
    ("health", PUBLIC, ""),
    ("ready", PUBLIC, ""),
    ("openapi_document", PUBLIC, ""),
    ("get_site", PUBLIC, ""),
    ("metrics", PLATFORM_READ, ""),

    ("get_agent_card", PUBLIC, ""),
    ("get_agent_json", PUBLIC, ""),
    ("call_agent", GRANTED_KEY, LIST_TASKS),
    ("get_webhook_secret", GRANTED_KEY, ""),
    ("rotate_webhook_secret", GRANTED_KEY, OVERLAP),
    ("run_simple_task", GRANTED_KEY, r#"{"task": "Hello"}"#),
    ("get_agent_health", GRANTED_KEY, ""),
    ("get_task_file", TASKS_CALLER, ""),
    ("get_jwks", PUBLIC, ""),
    ("list_granted_agents", ANY_KEY, ""),

    ("rest_send", GRANTED_KEY, SEND),
    ("rest_stream", GRANTED_KEY, SEND),
    ("rest_get", GRANTED_KEY, ""),
    ("rest_list", GRANTED_KEY, ""),
    ("rest_cancel", GRANTED_KEY, ""),
    ("rest_subscribe", GRANTED_KEY, ""),
    ("rest_subscribe_by_get", GRANTED_KEY, ""),
    ("rest_set_push", GRANTED_KEY, r#"{"url": "$receiver"}"#),
    ("rest_list_push", GRANTED_KEY, ""),
    ("rest_get_push", GRANTED_KEY, ""),
    ("rest_delete_push", GRANTED_KEY, ""),
    ("rest_extended_card", GRANTED_KEY, ""),

    ("call_mcp", ANY_KEY, LIST_TOOLS),
    ("call_agent_mcp", GRANTED_KEY, LIST_TOOLS),

    ("list_openai_models", ANY_KEY, ""),
    ("get_openai_model", GRANTED_KEY, ""),
    ("create_chat_completion", GRANTED_KEY, COMPLETE),
    ("list_agent_openai_models", GRANTED_KEY, ""),
    ("create_agent_chat_completion", GRANTED_KEY, COMPLETE),

    ("get_coordinator_card", PUBLIC, ""),
    ("call_coordinator", SCOPED_KEY, LIST_TASKS),
    ("follow_session", SCOPED_KEY, ""),
    ("list_sessions", SCOPED_KEY, ""),
    ("send_coordinator_message", SCOPED_KEY, r#"{"message": {"role": "user", "parts": [{"text": "Hello"}]}}"#),
    ("list_coordinator_tasks", SCOPED_KEY, ""),
    ("get_coordinator_task", SCOPED_KEY, ""),
    ("get_coordination", READ, ""),
    ("set_coordination", CHANGE, r#"{"default_agent": "$slug"}"#),

    ("get_channel_card", PUBLIC, ""),
    ("get_channel_card_below_endpoint", PUBLIC, ""),
    ("call_channel", TRUSTED_TOKEN, LIST_TASKS),
    ("stream_channel", TRUSTED_TOKEN, LIST_TASKS),
    ("get_channel_webhook_secret", TRUSTED_TOKEN, ""),
    ("rotate_channel_webhook_secret", TRUSTED_TOKEN, OVERLAP),

    ("sign_up", PUBLIC, r#"{"email": "$new_email", "password": "$password"}"#),
    ("log_in", PUBLIC, r#"{"email": "$email", "password": "$password"}"#),
    ("log_out", ANY_USER, ""),
    ("change_password", ANY_USER, r#"{"current_password": "$password", "new_password": "$password"}"#),
    ("get_me", ANY_USER, ""),
    ("list_logins", ANY_USER, ""),
    ("end_login", LOGINS_USER, ""),
    ("delete_account", NO_LAST_OWNER, r#"{"password": "$password"}"#),
    ("request_password_reset", PUBLIC, r#"{"email": "$new_email"}"#),
    ("reset_password", PUBLIC, r#"{"token": "$reset_token", "new_password": "$password"}"#),

    ("get_sso", READ, ""),
    ("set_sso", OWN, r#"{"issuer": "$sso", "client_id": "portico", "client_secret": "s", "allowed_domains": ["portico.test"]}"#),
    ("delete_sso", OWN, ""),
    ("start_sso", PUBLIC, r#"{"link": false}"#),
    ("sso_callback", PUBLIC, ""),
    ("finish_sso", PUBLIC, "$sign_in"),

    ("get_authorization_server", PUBLIC, ""),
    ("get_protected_resource", PUBLIC, ""),
    ("issue_token", CLIENT_ONLY, "grant_type=client_credentials&client_id=$own_key"),
    ("revoke_oauth_token", CLIENT_ONLY, "token=any&client_id=$client"),
    ("authorize", PUBLIC, ""),
    ("preview_authorization", ANY_USER, AUTHORIZATION),
    ("give_consent", CONSENT, AUTHORIZATION),
    ("list_consents", TALK, ""),
    ("revoke_consent", OWNERS_CONSENT, ""),
    ("create_oauth_client", CHANGE_TRUST, r#"{"name": "App", "key_id": "$own_key", "redirect_uris": ["$receiver"]}"#),
    ("list_oauth_clients", READ, ""),
    ("get_oauth_client", READ, ""),
    ("update_oauth_client", CHANGE_TRUST, r#"{"name": "Renamed", "redirect_uris": ["$receiver"]}"#),
    ("rotate_oauth_client_secret", CHANGE_TRUST, ""),
    ("delete_oauth_client", CHANGE_TRUST, ""),

    ("create_token", CHANGE_TRUST, r#"{"name": "CI", "role": "member"}"#),
    ("list_tokens", READ_TRUST, ""),
    ("revoke_token", CHANGE_TRUST, ""),
    ("export_configuration", READ, ""),
    ("apply_configuration", CHANGE, r#"{"agents": [{"ref": "$new_name", "name": "Desk", "runtime": {"kind": "echo"}}]}"#),

    ("create_org", ANY_USER, r#"{"name": "Globex"}"#),
    ("list_orgs", ANY_PRINCIPAL, ""),
    ("get_org", READ_MONEY, ""),
    ("update_org", CHANGE, r#"{"name": "Globex"}"#),
    ("delete_org", CLOSE, ""),
    ("export_org", OWN, ""),
    ("list_members", READ, ""),
    ("get_member", READ, ""),
    ("change_role", CHANGE_TRUST, r#"{"role": "finance"}"#),
    ("remove_member", CHANGE, ""),
    ("invite_member", CHANGE, r#"{"email": "$new_email", "role": "member"}"#),
    ("list_invitations", READ, ""),
    ("withdraw_invitation", CHANGE, ""),
    ("preview_invitation", PUBLIC, r#"{"token": "$outsiders_invitation"}"#),
    ("accept_invitation", INVITEE, r#"{"token": "$outsiders_invitation"}"#),
    ("list_audit_entries", READ, ""),

    ("create_provider", CHANGE, r#"{"name": "Models", "kind": "openai", "base_url": "$server/v1"}"#),
    ("list_providers", READ, ""),
    ("get_provider", READ, ""),
    ("update_provider", CHANGE, r#"{"name": "Renamed"}"#),
    ("delete_provider", CHANGE, ""),
    ("test_provider", ADMINISTER, r#"{"model": "small"}"#),
    ("list_provider_models", ADMINISTER, ""),

    ("create_agent", CHANGE, r#"{"name": "Analyst", "runtime": {"kind": "echo"}}"#),
    ("list_agents", READ_MONEY, ""),
    ("get_agent", READ, ""),
    ("update_agent", CHANGE, r#"{"name": "Renamed"}"#),
    ("delete_agent", CHANGE, ""),
    ("get_catalog", READ, ""),
    ("test_connection", ADMINISTER, ""),
    ("get_a2a_settings", READ, ""),
    ("list_remote_skills", ADMINISTER, ""),
    ("update_a2a_settings", CHANGE, r#"{"rate_limit": 5}"#),
    ("list_revisions", READ, ""),
    ("get_revision", READ, ""),
    ("restore_revision", CHANGE, ""),

    ("create_key", CHANGE, r#"{"name": "Partner", "agents": ["$slug"]}"#),
    ("list_keys", READ_MONEY, ""),
    ("get_key", READ, ""),
    ("update_key", CHANGE, r#"{"active": false}"#),
    ("revoke_key", CHANGE, ""),
    // The new secret would outlast support access.
    ("rotate_key", CHANGE_TRUST, OVERLAP),
    ("rotate_grants_webhook_secret", CHANGE, OVERLAP),
    ("list_grants", READ, ""),
    ("get_grant", READ, ""),
    ("put_grant", CHANGE, r#"{"monthly_budget_micros": 1000}"#),
    ("revoke_grant", CHANGE, ""),

    ("chat", CHAT, r#"{"text": "Hello"}"#),
    ("follow_chat", OWNERS_OWN, ""),
    ("list_conversations", TALK, ""),
    ("get_conversation", OWNERS_CHAT, ""),
    ("list_turns", OWNERS_CHAT, ""),
    ("delete_conversation", GOVERN_TALK, ""),
    ("list_tasks", TALK, ""),
    ("get_task", TALK, ""),
    ("cancel_task", GOVERN_TALK, ""),
    ("get_stats", READ_MONEY, ""),
    ("erase_caller", GOVERN_TALK, ""),
    ("erase_end_user", GOVERN_TALK, r#"{"user": "ada"}"#),

    ("get_org_channel", READ, ""),
    ("set_org_channel", CHANGE_TRUST, r#"{"enabled": false, "config": {"task_ttl": "1h"}}"#),
    ("get_org_channel_spend", READ, ""),
    ("check_org_token", ADMINISTER, r#"{"token": "$token"}"#),
    ("create_identity", CHANGE_TRUST, r#"{"issuer": "https://login.acme.test", "subject": "$new_email"}"#),
    ("list_identities", READ, ""),
    ("delete_identity", CHANGE_TRUST, ""),

    ("list_webhook_deliveries", READ, ""),
    ("get_webhook_delivery", READ, ""),
    ("redeliver_webhook", CHANGE, ""),

    ("create_connector", CHANGE, r#"{"name": "$new_name", "url": "$tool_server"}"#),
    ("list_connectors", READ, ""),
    ("get_connector", READ, ""),
    ("list_agent_tools", READ, ""),
    ("list_connector_tools", READ, ""),
    ("update_connector", CHANGE, r#"{"name": "$new_name"}"#),
    ("delete_connector", CHANGE, ""),

    ("start_connector_consent", ADMINISTER, ""),
    ("finish_connector_consent", CHANGE, "$callback"),
    ("withdraw_connector_consent", CHANGE, ""),
    ("start_agent_consent", ADMINISTER, ""),
    ("finish_agent_consent", CHANGE, "$callback"),
    ("withdraw_agent_consent", CHANGE, ""),
    ("upstream_oauth_callback", PUBLIC, ""),
    ("get_upstream_oauth_client", PUBLIC, ""),

    // A tool call's arguments are conversation content.
    ("list_approvals", TALK, ""),
    ("get_approval", OWNERS_CHAT, ""),
    ("decide_approval", DECIDE, r#"{"approved": true}"#),
    // The reply holds the secret that signs the webhook.
    ("get_approval_webhook", READ_TRUST, ""),
    ("set_approval_webhook", CHANGE_TRUST, r#"{"url": "$receiver"}"#),
    ("delete_approval_webhook", CHANGE_TRUST, ""),

    ("create_knowledge_base", CHANGE, r#"{"name": "Policies"}"#),
    ("list_knowledge_bases", READ, ""),
    ("get_knowledge_base", READ, ""),
    ("rename_knowledge_base", CHANGE, r#"{"name": "Renamed"}"#),
    ("delete_knowledge_base", CHANGE, ""),
    ("upload_document", CHANGE, FORM),
    ("list_documents", READ, ""),
    ("get_document", READ, ""),
    ("delete_document", CHANGE, ""),
    // Passages are content, where a document's name and size are settings.
    ("search_knowledge_base", TALK, ""),

    ("get_balance", READ_MONEY, ""),
    ("list_ledger", READ_MONEY, ""),
    ("list_ledger_days", READ_MONEY, ""),
    ("list_budgets", READ_MONEY, ""),
    ("create_top_up", PAY, r#"{"amount_micros": 1000000}"#),
    ("check_top_up", AWAIT_PAYMENT, ""),
    ("list_top_ups", READ_MONEY, ""),
    // Its signature is its credential, and every actor sends one.
    ("receive_stripe_event", PUBLIC, r#"{"type": "customer.created"}"#),
    ("get_usage", READ_MONEY, ""),
    ("list_usage_labels", READ_MONEY, ""),
    ("get_statement", READ_MONEY, ""),
    ("get_billing", READ_MONEY, ""),
    ("update_billing", CHANGE, r#"{"low_balance_micros": 1000}"#),
    ("get_prices_of_org", READ_MONEY, ""),
    ("get_prices", ANY_PRINCIPAL, ""),

    ("list_all_orgs", PLATFORM_READ, ""),
    ("get_platform_org", PLATFORM_READ, ""),
    ("set_org_controls", PLATFORM_WRITE, r#"{"max_tasks": 3}"#),
    ("list_users", PLATFORM_READ, ""),
    ("update_user", PLATFORM_WRITE, r#"{"disabled": true}"#),
    ("create_platform_token", PLATFORM_WRITE, r#"{"name": "Billing"}"#),
    ("list_platform_tokens", PLATFORM_READ, ""),
    ("revoke_platform_token", PLATFORM_WRITE, ""),
    ("list_platform_audit_entries", PLATFORM_READ, ""),
    ("invite_customer", PLATFORM_WRITE, r#"{"email": "$new_email"}"#),
    ("list_customer_invitations", PLATFORM_READ, ""),
    ("withdraw_customer_invitation", PLATFORM_WRITE, ""),
    ("add_credit", PLATFORM_WRITE, r#"{"amount_micros": 1000, "reference": "$new_email"}"#),
    ("add_correction", PLATFORM_WRITE, r#"{"amount_micros": -1, "reference": "$new_email"}"#),
    ("list_all_top_ups", PLATFORM_READ, ""),
    ("list_deleted_orgs", PLATFORM_READ, ""),
    ("record_refund", PLATFORM_WRITE, r#"{"amount_micros": 1, "reference": "$new_email"}"#),
    ("get_platform_usage", PLATFORM_READ, ""),
    ("get_platform_channel", PLATFORM_READ, ""),
    ("set_platform_channel", PLATFORM_WRITE, r#"{"enabled": true}"#),
    ("get_platform_channel_spend", PLATFORM_READ, ""),
    ("list_channel_agents", PLATFORM_READ, ""),
    ("check_platform_token", PLATFORM_READ, r#"{"token": "$token"}"#),
    ("list_signing_keys", PLATFORM_READ, ""),
    ("rotate_signing_key", PLATFORM_WRITE, r#"{"purpose": "card"}"#),
    ("withdraw_signing_key", PLATFORM_WRITE, ""),
    ("list_models_in_use", PLATFORM_READ, ""),
    ("get_org_price_list", PLATFORM_READ, ""),
    ("set_org_price_list", PLATFORM_WRITE, PRICES),
    ("delete_org_price_list", PLATFORM_WRITE, ""),
    ("get_platform_prices", PLATFORM_READ, ""),
    ("set_prices", PLATFORM_WRITE, PRICES),
];
