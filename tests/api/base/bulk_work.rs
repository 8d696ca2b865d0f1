//! Uploads, searches and exports take a bounded share of the server.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use sqlx::{AssertSqlSafe, Executor};

use crate::support::client::Reply;
use crate::support::eventually;
use crate::support::server::Server;
use crate::support::tenant::{Tenant, text};
use crate::support::upload::{FORM, FORM_TYPE};

/// Gives its path.
async fn new_base(tenant: &Tenant) -> String {
    let base = tenant.owner.post("/knowledge-bases", json!({"name": "Policies"})).await.expect(201);
    format!("/knowledge-bases/{}", text(&base["id"]))
}

async fn upload(tenant: &Tenant, base: &str, form: String) -> Reply {
    let request = tenant.owner.request(Method::POST, &format!("{base}/documents"));
    Reply::to(request.header("content-type", FORM_TYPE).body(form)).await
}

/// Sends 12 requests while `lock` holds them up, and checks that all succeed. Gives the connections that they take.
async fn connections_taken(
    server: &Server,
    lock: &str,
    request: impl AsyncFn() -> Reply,
    meanwhile: impl AsyncFn(),
) -> usize {
    let mut blocker = server.connect().await;
    blocker.execute(AssertSqlSafe(format!("BEGIN; {lock}"))).await.unwrap();
    let (replies, taken) = tokio::join!(join_all((0..12).map(|_| request())), async {
        eventually("a request is stuck", async || (server.waiting_for_locks("").await > 0).then_some(())).await;
        meanwhile().await;
        let taken = server.waiting_for_locks("").await;
        blocker.execute("ROLLBACK").await.unwrap();
        taken
    });
    assert!(replies.iter().all(|reply| reply.status < 300));
    taken
}

#[tokio::test]
async fn parallel_uploads_and_searches_take_few_connections_and_hold_up_nobody_else() {
    let server = Server::start().await;
    let (busy, other) = (Tenant::new(&server).await, Tenant::new(&server).await);
    let (base, others_base) = (new_base(&busy).await, new_base(&other).await);
    let lock = format!("SELECT FROM knowledge_base WHERE org_id = '{}' FOR UPDATE", busy.id);
    let by_uploads = connections_taken(
        &server,
        &lock,
        async || upload(&busy, &base, FORM.into()).await,
        async || drop(upload(&other, &others_base, FORM.into()).await.expect(201)),
    );
    assert_eq!(by_uploads.await, 1);

    let by_searches = connections_taken(
        &server,
        "LOCK TABLE term",
        async || busy.owner.get(&format!("{base}/search?q=refunds")).await,
        async || drop(other.echo_agent().await),
    );
    assert!(by_searches.await <= 2);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_takes_too_much_memory_to_read_is_refused() {
    let server = Server::start_with(&[("PORTICO_DOCUMENT_MEMORY_MIB", "48")]).await;
    let tenant = Tenant::new(&server).await;
    let base = new_base(&tenant).await;
    let page = |elements| FORM.replace(".txt", ".html").replace("days.", &"<br>".repeat(elements));
    upload(&tenant, &base, page(10)).await.expect(201);
    let problem = upload(&tenant, &base, page(400_000)).await.expect(400);
    assert!(text(&problem["detail"]).contains("48 MiB of memory"), "{problem}");
}

#[tokio::test]
async fn exports_that_nobody_reads_hold_no_snapshot_block_nobody_and_stay_whole() {
    const ENTRIES: usize = 200;
    let server = Server::start().await;
    let (slow, other) = (Tenant::new(&server).await, Tenant::new(&server).await);
    // More than the sockets' buffers hold.
    let fill = format!(
        "INSERT INTO audit_entry
        SELECT gen_random_uuid(), '{}', NULL, 'operator', 'filler', repeat('x', 100000), '{{}}', now()
        FROM generate_series(1, {ENTRIES})",
        slow.id
    );
    server.execute(&fill).await;
    let mut unread = Vec::new();
    for _ in 0..4 {
        unread.push(slow.owner.request(Method::GET, "/export").send().await.unwrap().error_for_status().unwrap());
    }

    let exporting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND backend_xmin IS NOT NULL AND query LIKE '%''organization''%'";
    eventually("no snapshot is held", async || server.rows(exporting).await.is_empty().then_some(())).await;
    for path in ["/export", "/usage?format=csv", "/usage?format=focus"] {
        other.owner.get(path).await.expect(200);
    }
    server.execute("DELETE FROM audit_entry").await;
    let export = unread.remove(0).text().await.unwrap();
    assert_eq!(export.lines().filter(|line| line.contains("filler") && line.ends_with('}')).count(), ENTRIES);
}
