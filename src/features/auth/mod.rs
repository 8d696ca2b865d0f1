//! Who is calling: people with login tokens, and outside callers with API keys or JWTs.

pub mod logins;
pub mod password;
pub mod password_check;
pub mod permission;
pub mod throttle;
pub mod users;
