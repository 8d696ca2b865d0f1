use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use futures_util::future::join_all;
use serde_json::json;
use tempfile::TempDir;

use crate::support::caller::message;
use crate::support::eventually;
use crate::support::metrics::{METRICS_TOKEN, metric};
use crate::support::rig::Rig;
use crate::support::server::{ADMIN_EMAIL, Server};

struct Redis(Child);

impl Redis {
    async fn start(home: &TempDir) -> Self {
        let socket = home.path().join("socket");
        let mut command = Command::new("redis-server");
        command
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(&socket)
            .current_dir(home)
            .stdout(Stdio::null());
        let redis = Self(command.spawn().expect("run the tests with tests/run"));
        eventually("Redis listens", async || UnixStream::connect(&socket).ok()).await;
        redis
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn url_of(home: &TempDir) -> String {
    format!("redis+unix://{}/socket", home.path().display())
}

async fn two_replicas(home: &TempDir) -> (Rig, Server) {
    let rig = Rig::on(Server::start_with(&[("PORTICO_REDIS_URL", &url_of(home)), METRICS_TOKEN]).await, None).await;
    rig.configure(json!({"rate_limit": 5, "max_tasks": 0})).await;
    let replica = rig.server.replica().await;
    (rig, replica)
}

async fn wait_for_sharing(servers: [&Server; 2], up: i64) {
    for server in servers {
        let seen = async || metric(server, "portico_shared_windows_up").await.filter(|seen| *seen == up);
        eventually("the replica notices", seen).await;
    }
}

/// Of 20 calls with a new key, spread over both replicas.
async fn admitted(rig: &Rig, replica: &Server) -> usize {
    let caller = rig.tenant.key(&rig.slug).await.caller;
    let callers = [caller.via(&replica.url), caller];
    let replies = join_all((0..20).map(|n| callers[n % 2].try_send(message("Hi")))).await;
    let (served, limited): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
    for reply in limited {
        assert!(
            reply.status == 429 && (1..=60).contains(&reply.header("retry-after").parse::<u32>().unwrap()),
            "{reply:?}"
        );
    }
    served.len()
}

#[tokio::test]
async fn replicas_share_a_window_and_count_in_postgres_while_redis_is_lost() {
    let home = TempDir::new().unwrap();
    let redis = Redis::start(&home).await;
    let (rig, replica) = two_replicas(&home).await;
    wait_for_sharing([&rig.server, &replica], 1).await;
    assert_eq!(admitted(&rig, &replica).await, 5);
    for remaining in (0..5).rev() {
        let reply = rig.caller.try_send(message("Hi")).await;
        assert_eq!((reply.status, reply.header("ratelimit-remaining")), (200, remaining.to_string().as_str()));
        assert!((1..=60).contains(&reply.header("ratelimit-reset").parse::<u32>().unwrap()));
    }

    drop(redis);
    assert_eq!(rig.caller.try_send(message("Hi")).await.status, 429, "what it admitted before still counts");
    assert_eq!(admitted(&rig, &replica).await, 5);
    wait_for_sharing([&rig.server, &replica], 0).await;
    replica.logged("counts requests in Postgres").await;
    replica.anonymous().get("/ready").await.expect(200);

    let _redis = Redis::start(&home).await;
    wait_for_sharing([&rig.server, &replica], 1).await;
    assert_eq!(admitted(&rig, &replica).await, 5);
}

#[tokio::test]
async fn a_replica_starts_without_redis_and_password_guesses_still_count_across_replicas() {
    let home = TempDir::new().unwrap();
    let (rig, replica) = two_replicas(&home).await;
    let guess = json!({"email": ADMIN_EMAIL, "password": "not the password"});
    for (n, expected) in [401; 10].into_iter().chain([429; 2]).enumerate() {
        [&rig.server, &replica][n % 2].anonymous().post("/api/v1/auth/login", guess.clone()).await.expect(expected);
    }
    let _redis = Redis::start(&home).await;
    wait_for_sharing([&rig.server, &replica], 1).await;
    replica.anonymous().post("/api/v1/auth/login", guess).await.expect(429);
}

#[tokio::test]
async fn the_shared_window_slides() {
    let home = TempDir::new().unwrap();
    let _redis = Redis::start(&home).await;
    let (rig, replica) = two_replicas(&home).await;
    wait_for_sharing([&rig.server, &replica], 1).await;
    for _ in 0..5 {
        rig.caller.send(message("Hi")).await;
    }
    let age_the_two_oldest = "
        for _, key in ipairs(redis.call('KEYS', '*')) do
            if redis.call('PTTL', key) > 1000 and redis.call('LLEN', key) == 5 then
                for index = 3, 4 do redis.call('LSET', key, index, redis.call('LINDEX', key, index) - 60000) end
            end
        end";
    let mut connection = redis::Client::open(url_of(&home)).unwrap().get_connection().unwrap();
    redis::Script::new(age_the_two_oldest).invoke::<()>(&mut connection).unwrap();
    for expected in [200, 200, 429] {
        assert_eq!(rig.caller.try_send(message("Hi")).await.status, expected);
    }
}

#[tokio::test]
async fn without_redis_replicas_together_admit_no_more_than_the_limit() {
    let rig = Rig::echo().await;
    rig.configure(json!({"rate_limit": 5, "max_tasks": 0})).await;
    let replica = rig.server.replica().await;
    assert_eq!(admitted(&rig, &replica).await, 5);

    // Under this limit a replica takes up to four permits at once.
    rig.configure(json!({"rate_limit": 400})).await;
    let callers = [rig.caller.via(&replica.url), rig.caller.clone()];
    let mut served = 0;
    for _ in 0..22 {
        let replies = join_all((0..20).map(|n| callers[n % 2].rpc("GetTask", json!({"id": "none"})))).await;
        served += replies.iter().filter(|reply| reply.status == 200).count();
    }
    assert!((394..=400).contains(&served), "{served}");

    rig.server.execute("UPDATE rate_permit SET until = until - interval '61 seconds'").await;
    let is_served = async || (callers[0].try_send(message("Hi")).await.status == 200).then_some(());
    eventually("the window has slid", is_served).await;
}
