//! Accounts and logins.

mod login_throttle;
mod logins;
