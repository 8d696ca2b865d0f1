use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use portico::base::limits::fair_queue::FairQueue;
use serde_json::json;
use sqlx::{AssertSqlSafe, Executor};
use uuid::Uuid;

use crate::support::caller::{message, refusal};
use crate::support::client::Reply;
use crate::support::eventually;
use crate::support::metrics::{METRICS_TOKEN, metric};
use crate::support::rig::Rig;
use crate::support::server::Server;
use crate::support::tenant::Tenant;

#[test]
fn organizations_are_served_in_turn_and_only_a_flood_is_shed() {
    let (mut queue, start, [busy, quiet]) = (FairQueue::default(), Instant::now(), [1, 2].map(Uuid::from_u128));
    (0..300).for_each(|n| queue.push(busy, start, (busy, n)));
    (0..2).for_each(|n| queue.push(quiet, start, (quiet, n)));

    let first = queue.pop(start).unwrap();
    assert_eq!((first.item, first.overloaded), ((busy, 0), false));
    let late: Vec<_> = std::iter::from_fn(|| queue.pop(start + Duration::from_secs(6))).collect();
    assert_eq!(
        late[..4].iter().map(|next| next.item).collect::<Vec<_>>(),
        [(quiet, 0), (busy, 1), (quiet, 1), (busy, 2)]
    );
    let shed: Vec<_> = late.iter().filter(|next| next.overloaded).map(|next| next.item).collect();
    assert_eq!((late.len(), shed), (301, (1..44).map(|n| (busy, n)).collect()));
}

#[tokio::test]
async fn what_a_slow_database_cannot_take_is_shed_with_503_and_costs_nothing() {
    const FLOOD: usize = 1100;
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let rig = Rig::on(Server::start_with(&[METRICS_TOKEN]).await, None).await;
    rig.configure(json!({"max_tasks": 0})).await;
    let slow = "CREATE TABLE slow AS SELECT 1;
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(6) FROM slow; RETURN NULL; END';
        CREATE TRIGGER dawdle BEFORE INSERT ON open_task EXECUTE FUNCTION dawdle()";
    rig.server.execute(slow).await;

    let mut replies: FuturesUnordered<_> = (0..FLOOD).map(|_| rig.caller.try_start(message("Hi"))).collect();
    let mut shed = 0;
    while let Some(reply) = replies.next().await {
        if reply.status != 200 {
            assert_eq!(reply.header("retry-after"), "1");
            assert_eq!(refusal(reply, 503), "UNAVAILABLE");
            shed += 1;
            if shed == 1 {
                rig.server.execute("DELETE FROM slow").await;
            }
        }
    }
    assert!(shed > 0 && metric(&rig.server, "portico_shed_total").await == Some(shed as i64), "{shed} were shed");
    eventually("the runs are settled", async || (rig.funds().await.1 == 0).then_some(())).await;
    assert_eq!(rig.server.rows("SELECT task_id FROM usage").await.len(), FLOOD - shed);
}

/// Sends 30 requests of one organization while `lock` holds up their `statement`. Gives the connections that they take.
async fn connections_taken_by(
    lock: &str,
    statement: &str,
    request: impl AsyncFn(&Rig) -> Reply,
    meanwhile: impl AsyncFn(&Tenant),
) -> usize {
    let rig = Rig::echo().await;
    let other = Tenant::new(&rig.server).await;
    let others_key = other.key(&other.echo_agent().await).await;
    let mut blocker = rig.server.connect().await;
    blocker.execute(AssertSqlSafe(format!("BEGIN; {}", lock.replace("$org", &rig.tenant.id)))).await.unwrap();

    // A request is shed after 5 s, which a busy machine can spend on the other organization's. So each is sent again.
    let until_served = async || {
        eventually("it is served", async || Some(request(&rig).await).filter(|reply| reply.status != 503)).await
    };
    let stuck = async || {
        eventually("a request is stuck", async || {
            Some(rig.server.waiting_for_locks(statement).await).filter(|count| *count > 0)
        })
        .await
    };
    let (replies, taken) = tokio::join!(join_all((0..30).map(|_| until_served())), async {
        stuck().await;
        meanwhile(&other).await;
        others_key.caller.try_send(message("Hi")).await.expect(200);
        let taken = stuck().await;
        blocker.execute("ROLLBACK").await.unwrap();
        taken
    });
    assert!(replies.iter().all(|reply| reply.status == 200));
    taken
}

#[tokio::test]
async fn a_flood_of_slow_reports_takes_one_connection_and_holds_up_nobody_else() {
    // No other report reads this table.
    let taken = connections_taken_by(
        "LOCK TABLE caller",
        "caller_kind",
        async |rig| rig.tenant.owner.get("/usage?group_by=caller").await,
        async |other| drop(other.owner.get("/usage?group_by=source").await.expect(200)),
    );
    assert_eq!(taken.await, 1);
}

#[tokio::test]
async fn a_flood_of_changes_takes_one_connection_and_holds_up_nobody_else() {
    let taken = connections_taken_by(
        "SELECT FROM account WHERE org_id = '$org' FOR UPDATE",
        "FROM account",
        async |rig| rig.tenant.owner.patch(&format!("/agents/{}", rig.slug), json!({"name": "Renamed"})).await,
        async |other| drop(other.echo_agent().await),
    );
    assert_eq!(taken.await, 1);
}

#[tokio::test]
async fn a_flood_from_one_login_enters_four_at_a_time() {
    let flood = async |rig: &Rig| rig.tenant.owner.get("/agents").await;
    assert!(connections_taken_by("LOCK TABLE login", "login", flood, async |_| {}).await <= 4);
}

#[tokio::test]
async fn a_call_after_a_quiet_spell_is_stored_with_its_own_time() {
    let rig = Rig::echo().await;
    rig.caller.try_send(message("Hi")).await.expect(200);
    tokio::time::sleep(Duration::from_millis(500)).await;
    rig.server.execute("CREATE TABLE mark AS SELECT now() AS at").await;
    rig.caller.try_send(message("Hi again")).await.expect(200);
    assert_eq!(rig.server.rows("SELECT id FROM conversation, mark WHERE created_at > at").await.len(), 1);
}

#[tokio::test]
async fn a_lost_database_is_noticed_without_a_call_and_so_is_its_return() {
    let rig = Rig::on(Server::start_with(&[METRICS_TOKEN]).await, None).await;
    let wait_for = async |up| {
        eventually("it is noticed", async || {
            metric(&rig.server, "portico_database_up").await.filter(|seen| *seen == up)
        })
        .await
    };
    rig.server.cut_database().await;
    wait_for(0).await;
    assert_eq!(refusal(rig.caller.try_send(message("Hi")).await, 503), "UNAVAILABLE");
    let anyone = rig.server.anonymous();
    let card = anyone.get(&format!("/api/v1/a2a/agents/{}/.well-known/agent-card.json", rig.slug)).await;
    assert_eq!((card.status, card.header("retry-after")), (503, "1"));
    anyone
        .post("/api/v1/auth/login", json!({"email": "a@example.com", "password": "whatever it is"}))
        .await
        .expect(503);
    anyone.get("/health").await.expect(200);
    rig.server.restore_database().await;
    wait_for(1).await;
    rig.server.logged("Postgres is back").await;
}

#[tokio::test]
async fn a_transaction_that_postgres_ended_for_idling_is_a_503() {
    let rig = Rig::echo().await;
    let idled = "CREATE FUNCTION idled() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '25P03'; END $$;
        CREATE TRIGGER idled BEFORE INSERT ON open_task EXECUTE FUNCTION idled()";
    rig.server.execute(idled).await;
    assert_eq!(refusal(rig.caller.try_send(message("Hi")).await, 503), "UNAVAILABLE");
}
