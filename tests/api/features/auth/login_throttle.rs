//! The throttle on passwords: by email and client, on every replica, and never a way to lock someone out.

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::client::Reply;
use crate::support::server::{PASSWORD, Server};
use crate::support::users::{log_in, new_email};

const EMAIL: &str = "ada@portico.test";
const GUESS: &str = "not the password";

/// The tests stand in for its proxy.
async fn behind_a_proxy() -> Server {
    let server = Server::start_with(&[("PORTICO_TRUSTED_PROXIES", "127.0.0.1, 10.0.0.0/8")]).await;
    server.sign_up(EMAIL).await;
    server
}

async fn attempt(server: &Server, forwarded_for: &str, email: &str, password: &str) -> Reply {
    let client = server.anonymous().with_header("x-forwarded-for", forwarded_for);
    client.post("/api/v1/auth/login", json!({"email": email, "password": password})).await
}

fn count(replies: &[Reply], status: u16) -> usize {
    replies.iter().filter(|reply| reply.status == status).count()
}

#[tokio::test]
async fn a_strangers_guesses_throttle_the_stranger_alone_on_every_replica_and_after_a_restart() {
    let mut server = behind_a_proxy().await;
    let replica = server.replica().await;
    let guesses = join_all((0..16).map(|n| attempt([&server, &replica][n % 2], "192.0.2.1", EMAIL, GUESS))).await;
    assert_eq!((count(&guesses, 401), count(&guesses, 429)), (10, 6));
    attempt(&replica, "192.0.2.2", EMAIL, PASSWORD).await.expect(200);

    server.stop(Signal::SIGKILL).await;
    server.restart().await;
    attempt(&server, "192.0.2.1", EMAIL, PASSWORD).await.expect(429);
    server.execute("UPDATE password_attempt SET created_at = created_at - interval '5 minutes'").await;
    attempt(&server, "192.0.2.1", EMAIL, PASSWORD).await.expect(200);
}

#[tokio::test]
async fn a_client_is_the_last_address_that_no_trusted_proxy_has() {
    let server = behind_a_proxy().await;
    let one_client: [(&[&str], &str); 2] = [
        (
            &["192.0.2.1", "198.51.100.7, 192.0.2.1", "192.0.2.1:4711, 10.1.1.1", "::ffff:192.0.2.1", "x,192.0.2.1"],
            "192.0.2.2",
        ),
        (
            &["2001:db8:0:1::1", "2001:db8:0:1:ffff::2", "[2001:db8:0:1::3]:4711", "[2001:DB8:0:1::4]"],
            "2001:db8:0:2::1",
        ),
    ];
    for (spellings, neighbour) in one_client {
        for spelling in spellings.iter().cycle().take(10) {
            attempt(&server, spelling, EMAIL, GUESS).await.expect(401);
        }
        attempt(&server, spellings[0], EMAIL, GUESS).await.expect(429);
        attempt(&server, neighbour, EMAIL, GUESS).await.expect(401);
    }
}

#[tokio::test]
async fn the_header_of_a_peer_that_is_not_trusted_is_ignored() {
    for trusted in ["", "10.0.0.0/8"] {
        let server = Server::start_with(&[("PORTICO_TRUSTED_PROXIES", trusted)]).await;
        for (n, expected) in [401; 10].into_iter().chain([429]).enumerate() {
            attempt(&server, &format!("192.0.2.{n}, 10.0.0.1"), EMAIL, GUESS).await.expect(expected);
        }
        let refused = server.command(&["serve", "--trusted-proxies", "10.0.0.0/33"]);
        assert!(String::from_utf8_lossy(&refused.stderr).contains("\"10.0.0.0/33\" is not an address"));
    }
}

#[tokio::test]
async fn guesses_from_many_clients_are_bounded_but_one_that_has_logged_in_gets_in_and_a_reset_lifts_it() {
    let server = behind_a_proxy().await;
    let replica = server.replica().await;
    attempt(&server, "198.51.100.1", EMAIL, PASSWORD).await.expect(200);
    let mut refusals = Vec::new();
    for email in [EMAIL, "nobody@portico.test"] {
        let mut guesses = Vec::new();
        // In rounds, so that none is shed on a slow machine.
        for round in 0..6 {
            let guess = async |n: usize| {
                attempt([&server, &replica][n % 2], &format!("192.0.2.{}", round * 10 + n), email, GUESS).await
            };
            guesses.extend(join_all((0..9).map(guess)).await);
        }
        assert_eq!((count(&guesses, 401), count(&guesses, 429)), (50, 4));
        refusals.push(attempt(&server, "198.51.100.2", email, PASSWORD).await.expect(429));
    }
    assert_eq!(refusals[0], refusals[1]);
    attempt(&replica, "198.51.100.1", EMAIL, PASSWORD).await.expect(200);
    // Signing up counts as logging in, and neither gives the others new attempts.
    log_in(&server, EMAIL).await;
    attempt(&server, "198.51.100.2", EMAIL, GUESS).await.expect(429);

    let printed = String::from_utf8(server.command(&["reset-password", EMAIL]).stdout).unwrap();
    attempt(&replica, "198.51.100.2", EMAIL, printed.split_whitespace().last().unwrap()).await.expect(200);
}

#[tokio::test]
async fn a_stolen_login_gets_ten_guesses_at_the_password_from_anywhere_and_blocks_no_other() {
    let server = behind_a_proxy().await;
    let (stolen, own) = (log_in(&server, EMAIL).await, log_in(&server, EMAIL).await);
    let change = |current| json!({"current_password": current, "new_password": "a new password"});
    for (n, expected) in [400; 10].into_iter().chain([429]).enumerate() {
        let thief = stolen.with_header("x-forwarded-for", &format!("192.0.2.{n}"));
        thief.post("/api/v1/auth/password", change(GUESS)).await.expect(expected);
    }
    own.post("/api/v1/auth/password", change(PASSWORD)).await.expect(204);
}

#[tokio::test]
async fn a_flood_of_logins_and_sign_ups_is_shed_and_a_known_client_still_gets_in() {
    let server = behind_a_proxy().await;
    let stranger = async |n: usize| {
        let client = server.anonymous().with_header("x-forwarded-for", &format!("2001:db8:{n}::1"));
        let route = ["/api/v1/auth/login", "/api/v1/auth/signup"][n % 2];
        client.post(route, json!({"email": new_email(), "password": GUESS})).await
    };
    let (flood, _) = tokio::join!(join_all((0..300).map(stranger)), log_in(&server, EMAIL));
    for first in [0, 1] {
        let shed = flood.iter().skip(first).step_by(2).find(|reply| reply.status == 503).expect("none was shed");
        assert_eq!(shed.header("retry-after"), "1");
    }
    assert_eq!(count(&flood, 401) + count(&flood, 201) + count(&flood, 503), flood.len());
}
