//! Who is calling: people with login tokens, and outside callers with API keys or JWTs.

pub mod access;
pub mod client;
pub mod extract;
pub mod gate;
pub mod jwt;
pub mod logins;
pub mod password;
pub mod password_check;
pub mod permission;
pub mod routes;
pub mod throttle;
pub mod users;
