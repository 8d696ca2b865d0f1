//! Accounts and logins.

mod accounts;
mod login_throttle;
mod logins;
mod service_tokens;
