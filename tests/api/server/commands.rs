//! The commands, on an outside Postgres.

use std::process::{Command, Output};

use serde_json::json;
use sqlx::{Connection, PgConnection};

use crate::support::assertions::{column, refused};
use crate::support::caller::message;
use crate::support::process::{Process, run_curl};
use crate::support::rig::Rig;
use crate::support::server::{Server, create_database, portico};
use crate::support::shop::asking;
use crate::support::tenant::Tenant;

const KEY: &str = "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=";
const OTHER_KEY: &str = "AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI=";

fn on(database_url: &str, settings: &[(&str, &str)]) -> Command {
    let mut command = portico(&[]);
    command.env("PORTICO_DATABASE_URL", database_url).env("PORTICO_SECRET_KEY", KEY).envs(settings.iter().copied());
    command
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

#[tokio::test]
async fn audit_exits_1_and_says_where_on_each_kind_of_tampering() {
    let rig = Rig::llm().await;
    let (server, tenant) = (&rig.server, &rig.tenant);
    // Only an open task has a hold, so this one pauses.
    rig.model.next(asking());
    let task = rig.caller.send(message("Hi")).await;
    let task = task["id"].as_str().unwrap();
    for (table, amount, named) in [
        ("account", "balance_micros", tenant.id.as_str()),
        ("account", "held_micros", &tenant.id),
        ("open_task", "held_micros", task),
        ("usage", "cost_micros", task),
        ("usage", "run_micros", task),
        ("usage_day", "cost_micros", &rig.key_id),
    ] {
        server.execute(&format!("UPDATE {table} SET {amount} = {amount} + 1")).await;
        let audit = server.command(&["audit"]);
        assert!(audit.status.code() == Some(1) && said(&audit).contains(named), "{table}.{amount}: {}", said(&audit));
        server.execute(&format!("UPDATE {table} SET {amount} = {amount} - 1")).await;
        assert!(server.command(&["audit"]).status.success());
    }
}

#[tokio::test]
async fn audit_finds_a_second_charge_even_when_the_balance_agrees() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    tenant.key(&tenant.echo_agent().await).await.caller.send(message("Hi")).await;
    let charge_again = "
        INSERT INTO ledger_entry (org_id, kind, amount_micros, task_id, turn, reference)
        SELECT org_id, kind, amount_micros, task_id, turn, 'again' FROM ledger_entry WHERE kind = 'charge';
        UPDATE account SET balance_micros = balance_micros - 1000";
    server.execute(charge_again).await;
    let audit = server.command(&["audit"]);
    assert!(audit.status.code() == Some(1) && said(&audit).contains("2 ledger entries"), "{}", said(&audit));

    // The server is audited again when the test ends.
    let undo = "
        ALTER TABLE ledger_entry DISABLE TRIGGER append_only;
        DELETE FROM ledger_entry WHERE reference = 'again';
        UPDATE account SET balance_micros = balance_micros + 1000";
    server.execute(undo).await;
}

#[tokio::test]
async fn migrate_needs_no_secret_key_can_be_repeated_and_leaves_an_append_only_ledger() {
    let url = create_database().await;
    for command in ["migrate", "migrate", "audit"] {
        let output = portico(&[]).args([command, "--database-url", &url]).output().unwrap();
        assert!(output.status.success(), "{command}: {}", said(&output));
    }
    let mut connection = PgConnection::connect(&url).await.unwrap();
    for change in ["UPDATE ledger_entry SET amount_micros = 0", "DELETE FROM ledger_entry", "TRUNCATE ledger_entry"] {
        let error = sqlx::raw_sql(change).execute(&mut connection).await.unwrap_err();
        assert!(error.to_string().contains("append-only"), "{error}");
    }
}

#[tokio::test]
async fn replicas_that_start_together_make_one_admin_and_one_demo() {
    let url = create_database().await;
    let mut replicas = [(); 3].map(|()| Process::serve(on(&url, &[]), &["--demo"]));
    for replica in &mut replicas {
        replica.ready().await;
        run_curl(replica.output().lines().find(|line| line.starts_with("curl ")).unwrap()).await;
    }
    let passwords: Vec<String> = replicas.iter().filter_map(|replica| replica.printed("Password: ")).collect();
    assert_eq!(passwords.len(), 1);
    for replica in &mut replicas {
        let admin = replica.log_in(&passwords[0]).await;
        assert_eq!(column(&admin.items("/api/platform/orgs").await, "name"), ["Demo"]);
    }
}

#[tokio::test]
async fn by_default_sign_up_is_closed_and_there_is_no_demo() {
    let mut server = Process::serve(on(&create_database().await, &[("PORTICO_ADMIN_PASSWORD", "chosen by me")]), &[]);
    let admin = server.log_in("chosen by me").await;
    let stranger = json!({"email": "eve@portico.test", "password": "a long password"});
    refused(server.ready().await.post("/api/v1/auth/signup", stranger).await, 403, "invitation_required");
    assert!(admin.items("/api/platform/orgs").await.is_empty());
    assert!(!server.output().contains("chosen by me"));
}

#[tokio::test]
async fn another_secret_key_is_refused_at_start_and_harms_nothing() {
    let url = create_database().await;
    Process::serve(on(&url, &[]), &[]).ready().await;
    let refusal = Process::serve(on(&url, &[("PORTICO_SECRET_KEY", OTHER_KEY)]), &[]).refusal().await;
    assert!(refusal.contains("PORTICO_SECRET_KEY") && !refusal.contains(OTHER_KEY), "{refusal}");
    Process::serve(on(&url, &[]), &[]).ready().await;
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_and_is_named() {
    let url = create_database().await;
    for (setting, value, named) in [
        ("PORTICO_SECRET_KEY", "c2hvcnQ=", "PORTICO_SECRET_KEY"),
        ("PORTICO_DATABASE_URL", "not a URL", "PORTICO_DATABASE_URL"),
        ("PORTICO_ADMIN_EMAIL", "admin", "PORTICO_ADMIN_EMAIL"),
        ("PORTICO_ADMIN_PASSWORD", "short", "PORTICO_ADMIN_PASSWORD"),
        ("PORTICO_SIGNUP", "anyone", "--signup"),
        ("PORTICO_BASE_URL", "portico.test", "--base-url"),
        ("PORTICO_EGRESS_ALLOW", "everything", "--egress-allow"),
        ("PORTICO_STARTER_CREDIT_MICROS", "-1", "--starter-credit-micros"),
    ] {
        let refusal = Process::serve(on(&url, &[(setting, value)]), &[]).refusal().await;
        assert!(refusal.contains(named), "{refusal}");
    }
    let mut keyless = on(&url, &[]);
    keyless.env_remove("PORTICO_SECRET_KEY");
    assert!(Process::serve(keyless, &[]).refusal().await.contains("PORTICO_SECRET_KEY is required"));

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = ["--listen", &taken.local_addr().unwrap().to_string()];
    assert!(Process::serve(on(&url, &[]), &flags).refusal().await.contains("PORTICO_LISTEN"));
}
