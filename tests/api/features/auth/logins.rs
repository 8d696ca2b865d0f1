//! Accounts, passwords and login tokens.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::assertions::{assert_hidden, column, invalid, refused};
use crate::support::client::Reply;
use crate::support::server::{PASSWORD, Server};
use crate::support::tenant::text;
use crate::support::users::{log_in, me, try_login};

const EMAIL: &str = "ada@portico.test";

async fn try_sign_up(server: &Server, email: &str, password: &str) -> Reply {
    server.anonymous().post("/api/v1/auth/signup", json!({"email": email, "password": password})).await
}

#[tokio::test]
async fn an_email_is_one_account_whatever_its_case() {
    let server = Server::start().await;
    let user = me(&server, &server.sign_up(" Ada@Portico.TEST ").await).await.expect(200);
    assert_eq!((&user["email"], &user["platform_admin"]), (&json!(EMAIL), &json!(false)));
    assert_eq!(me(&server, &log_in(&server, "ADA@portico.test").await).await.expect(200), user);
    refused(try_sign_up(&server, EMAIL, "another password").await, 409, "conflict");
    try_login(&server, EMAIL, "another password").await.expect(401);
}

#[tokio::test]
async fn sign_up_names_a_bad_email_or_password() {
    let server = Server::start().await;
    for email in ["", "ada", "ada@", "Ada <ada@portico.test>", "ada@portico.test\nbcc: eve@portico.test"] {
        invalid(try_sign_up(&server, email, PASSWORD).await, "email");
    }
    for password in ["", "1234567", "ééééééé", &"x".repeat(1025)] {
        invalid(try_sign_up(&server, EMAIL, password).await, "password");
    }
    try_sign_up(&server, EMAIL, " пароль🦀").await.expect(201);
    try_login(&server, EMAIL, " пароль🦀").await.expect(200);
    try_login(&server, EMAIL, "пароль🦀").await.expect(401);
}

#[tokio::test]
async fn an_unknown_email_looks_like_a_wrong_password() {
    let server = Server::start().await;
    server.sign_up(EMAIL).await;
    let wrong = try_login(&server, EMAIL, "not the password").await;
    assert_eq!(wrong.header("www-authenticate"), "Bearer");
    let wrong = refused(wrong, 401, "wrong_credentials");
    for unknown in ["nobody@portico.test", "not an email"] {
        assert_eq!(try_login(&server, unknown, PASSWORD).await.expect(401), wrong);
    }
}

#[tokio::test]
async fn guesses_are_throttled_for_each_email_known_or_not() {
    let server = Server::start().await;
    server.sign_up(EMAIL).await;
    server.sign_up("bystander@portico.test").await;
    let mut refusals = Vec::new();
    for email in [EMAIL, "nobody@portico.test"] {
        // Only the guesses around the limit race: on a busy machine, a longer queue for the hasher would be shed.
        let mut guesses = Vec::new();
        for _ in 0..8 {
            guesses.push(try_login(&server, email, "a guess").await);
        }
        guesses.extend(join_all((0..7).map(|_| try_login(&server, email, "a guess"))).await);
        let count = |status| guesses.iter().filter(|reply| reply.status == status).count();
        assert_eq!((count(401), count(429)), (10, 5));

        // Neither another spelling nor the right password gets past it.
        let throttled = try_login(&server, &email.to_uppercase(), PASSWORD).await;
        assert!((1..=300).contains(&throttled.header("retry-after").parse::<u32>().unwrap()));
        refusals.push(refused(throttled, 429, "rate_limited"));
    }
    assert_eq!(refusals[0], refusals[1]);
    log_in(&server, "bystander@portico.test").await;
}

#[tokio::test]
async fn right_passwords_are_not_throttled() {
    let server = Server::start().await;
    server.sign_up(EMAIL).await;
    for _ in 0..12 {
        log_in(&server, EMAIL).await;
    }
}

#[tokio::test]
async fn passwords_are_kept_as_salted_argon2id_and_tokens_as_hashes() {
    let server = Server::start().await;
    let token = text(&try_sign_up(&server, EMAIL, PASSWORD).await.expect(201)["token"]);
    // The platform admin has the same password.
    let hashes = column(&server.rows("SELECT password_hash FROM user_account").await, "password_hash");
    assert!(hashes.iter().all(|hash| hash.starts_with("$argon2id$v=19$m=19456,t=2,")), "{hashes:?}");
    assert_ne!(hashes[0], hashes[1]);
    let kept = server.dump().await + &server.log();
    assert_hidden(PASSWORD, &kept);
    assert_hidden(&token, &kept);
}

#[tokio::test]
async fn logging_out_ends_only_that_login_on_every_replica() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let (leaving, staying) = (server.sign_up(EMAIL).await, log_in(&server, EMAIL).await);
    me(&replica, &leaving).await.expect(200);
    leaving.post("/api/v1/auth/logout", json!({})).await.expect(204);
    refused(me(&replica, &leaving).await, 401, "unauthenticated");
    me(&replica, &staying).await.expect(200);
}

#[tokio::test]
async fn a_user_can_end_a_login_from_another() {
    let server = Server::start().await;
    let (lost, current) = (server.sign_up(EMAIL).await, log_in(&server, EMAIL).await);
    let logins = current.items("/api/v1/me/logins").await;
    assert_eq!(logins.iter().map(|login| &login["current"]).collect::<Vec<_>>(), [true, false]);
    current.delete(&format!("/api/v1/me/logins/{}", text(&logins[1]["id"]))).await.expect(204);
    me(&server, &lost).await.expect(401);
    me(&server, &current).await.expect(200);
}

#[tokio::test]
async fn an_expired_login_is_refused() {
    let server = Server::start().await;
    let user = server.sign_up(EMAIL).await;
    server.execute("UPDATE login SET expires_at = now() - interval '1 second'").await;
    refused(me(&server, &user).await, 401, "unauthenticated");
}

#[tokio::test]
async fn changing_the_password_needs_the_old_one_and_ends_other_logins() {
    let server = Server::start().await;
    let (user, other) = (server.sign_up(EMAIL).await, log_in(&server, EMAIL).await);
    let change = |old, new| user.post("/api/v1/auth/password", json!({"current_password": old, "new_password": new}));
    invalid(change("not the password", "a new password").await, "current_password");
    invalid(change(PASSWORD, "short").await, "new_password");
    me(&server, &other).await.expect(200);

    change(PASSWORD, "a new password").await.expect(204);
    me(&server, &other).await.expect(401);
    me(&server, &user).await.expect(200);
    try_login(&server, EMAIL, PASSWORD).await.expect(401);
    try_login(&server, EMAIL, "a new password").await.expect(200);
}

#[tokio::test]
async fn reset_password_prints_a_new_one_and_ends_every_login() {
    let server = Server::start().await;
    let user = server.sign_up(EMAIL).await;
    let printed = String::from_utf8(server.command(&["reset-password", "Ada@portico.test"]).stdout).unwrap();
    let password = printed.split_whitespace().last().unwrap();
    me(&server, &user).await.expect(401);
    try_login(&server, EMAIL, PASSWORD).await.expect(401);
    try_login(&server, EMAIL, password).await.expect(200);
    let entry = &server.platform_admin().await.items("/api/platform/audit").await[0];
    assert_eq!([&entry["actor"], &entry["action"]], ["operator", "user.password_changed"]);
    assert_hidden(password, &server.dump().await);

    let unknown = server.command(&["reset-password", "nobody@portico.test"]);
    assert_eq!(unknown.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&unknown.stderr).contains("nobody@portico.test"));
}
