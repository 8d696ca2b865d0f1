//! People: their accounts, passwords, logins and permissions. Outside callers are in `access`.

pub mod logins;
pub mod password;
pub mod password_check;
pub mod permission;
pub mod throttle;
pub mod users;
