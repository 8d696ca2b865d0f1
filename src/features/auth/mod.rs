//! People: their accounts, passwords, logins and permissions. Outside callers are in `access`.

pub(crate) mod logins;
pub(crate) mod oauth_sessions;
pub(crate) mod password;
pub(crate) mod password_check;
pub(crate) mod password_reset;
pub(crate) mod permission;
pub(crate) mod principal;
pub(crate) mod service_tokens;
pub(crate) mod throttle;
pub(crate) mod users;
