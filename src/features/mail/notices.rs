//! Finds what people should be told of. Each thing is marked in the transaction that queues its mail, so it is told once,
//! and no call's commit does any of the work.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{Mail, MailQueue};
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::base::money::dollars;
use crate::features::auth::password_reset;
use crate::features::auth::permission::{Manage, ManageConversations, Permission};
use crate::features::billing::budgets::alerts::Alert;
use crate::features::billing::budgets::{Budget, BudgetKind};
use crate::model::enums::Role;
use crate::model::ids::OrgId;
use crate::store::transaction::Transaction;
use crate::store::{Db, json_rows, sql};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LOOK_AT_KEYS_EVERY: Duration = Duration::from_secs(5);
const WHO_PAYS: [Role; 3] = [Role::Owner, Role::Admin, Role::Finance];

pub(crate) fn watch(jobs: &BackgroundJobs, db: Db, queue: MailQueue) {
    let state = (db, queue);
    jobs.every("queue_mail", LOOK_EVERY, state.clone(), async |(db, queue): (Db, MailQueue)| {
        let txn = Transaction::begin(&db).await?;
        queue.password_resets(&txn).await?;
        queue.waiting_approvals(&txn).await?;
        queue.low_balances(&txn).await?;
        queue.reached_budgets(&txn).await?;
        Ok(txn.commit().await?)
    });
    jobs.every("mail_expiring_keys", LOOK_AT_KEYS_EVERY, state, async |(db, queue): (Db, MailQueue)| {
        let txn = Transaction::begin(&db).await?;
        queue.expiring_keys(&txn).await?;
        Ok(txn.commit().await?)
    });
}

impl MailQueue {
    async fn password_resets(&self, txn: &Transaction) -> Result<()> {
        for (email, token) in password_reset::issue(txn).await? {
            let link = self.link(&format!("/reset-password?token={}", token.expose()));
            let body = format!(
                "To choose a new password for Portico, open:\n\n{link}\n\nThe link works once, for an hour. If you did not \
                 ask for it, ignore this mail: your password stays as it is."
            );
            let mail =
                Mail { org_id: None, kind: "password_reset", subject: "Reset your Portico password".into(), body };
            self.queue(txn, &email, &mail).await?;
        }
        Ok(())
    }

    /// It names no tool or argument, which can be conversation content. An outsider can cause any number of requests, so
    /// after five mails in ten minutes the rest wait, and share the next.
    async fn waiting_approvals(&self, txn: &Transaction) -> Result<()> {
        const TAKE: &str = "
            WITH taken AS (
                UPDATE approval SET mailed = true WHERE id IN (
                    SELECT id FROM approval a WHERE status = 'pending' AND NOT mailed AND org_id NOT IN (
                        SELECT org_id FROM mail WHERE kind = 'approval' AND created_at > now() - interval '10 minutes'
                        GROUP BY org_id HAVING count(DISTINCT created_at) >= 5
                    ) LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED
                ) RETURNING org_id, agent_id
            )
            SELECT json_build_array(o.id, o.name, count(*), array_agg(DISTINCT a.name))::text
            FROM taken t JOIN org o ON o.id = t.org_id JOIN agent a ON a.id = t.agent_id GROUP BY o.id";
        for (org_id, org, count, agents) in json_rows::<(OrgId, String, u64, Vec<String>)>(txn, sql(TAKE, [])).await? {
            let what = if count == 1 { "A tool call waits".to_owned() } else { format!("{count} tool calls wait") };
            let link = self.link(&format!("/orgs/{org_id}/guardrails"));
            let mail = Mail {
                org_id: Some(org_id),
                kind: "approval",
                subject: format!("{what} for approval in {org}"),
                body: format!("{what} for approval in {org}, from: {}. To decide, open:\n\n{link}", agents.join(", ")),
            };
            self.queue_for_roles(txn, ManageConversations::ROLES, &mail).await?;
        }
        Ok(())
    }

    /// At most five an hour, since moving the threshold up and down would cause any number.
    async fn low_balances(&self, txn: &Transaction) -> Result<()> {
        const TAKE: &str = "
            UPDATE balance_alert b SET mailed = true FROM account a JOIN org o ON o.id = a.org_id
            WHERE a.org_id = b.org_id
              AND b.org_id IN (
                  SELECT org_id FROM balance_alert WHERE low AND NOT mailed AND org_id NOT IN (
                      SELECT org_id FROM mail WHERE kind = 'low_balance' AND created_at > now() - interval '1 hour'
                      GROUP BY org_id HAVING count(DISTINCT created_at) >= 5
                  ) FOR NO KEY UPDATE SKIP LOCKED
              )
            RETURNING json_build_array(o.id, o.name, balance_micros, threshold_micros)::text";
        for (org_id, org, balance, threshold) in json_rows::<(OrgId, String, i64, i64)>(txn, sql(TAKE, [])).await? {
            let link = self.link(&format!("/orgs/{org_id}/billing"));
            let mail = Mail {
                org_id: Some(org_id),
                kind: "low_balance",
                subject: format!("The balance of {org} is low"),
                body: format!(
                    "The balance of {org} has fallen under {}, and is now {}. Calls are refused once it runs out.\n\n{link}",
                    dollars(threshold),
                    dollars(balance),
                ),
            };
            self.queue_for_roles(txn, &WHO_PAYS, &mail).await?;
        }
        Ok(())
    }

    /// After five mails in an hour the rest wait, and share the next. What is a day old, as from before mail was set
    /// up, is no longer news.
    async fn reached_budgets(&self, txn: &Transaction) -> Result<()> {
        const TAKE: &str = "
            WITH taken AS (
                UPDATE budget_alert SET mailed = true WHERE (org_id, budget_id, month, percent) IN (
                    SELECT org_id, budget_id, month, percent FROM budget_alert
                    WHERE NOT mailed AND created_at > now() - interval '1 day' AND org_id NOT IN (
                        SELECT org_id FROM mail WHERE kind = 'budget' AND created_at > now() - interval '1 hour'
                        GROUP BY org_id HAVING count(DISTINCT created_at) >= 5
                    ) LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED
                ) RETURNING org_id, budget_id, percent, data
            )
            SELECT json_build_array(o.id, o.name, max(percent), json_agg(data ORDER BY percent DESC, budget_id))::text
            FROM taken t JOIN org o ON o.id = t.org_id GROUP BY o.id";
        type Taken = (OrgId, String, i32, Vec<Alert<Budget>>);
        for (org_id, org, percent, alerts) in json_rows::<Taken>(txn, sql(TAKE, [])).await? {
            let lines = alerts.iter().map(budget_line).collect::<Vec<_>>().join("\n");
            let link = self.link(&format!("/orgs/{org_id}/billing"));
            let mail = Mail {
                org_id: Some(org_id),
                kind: "budget",
                subject: format!("A budget in {org} has reached {percent}%"),
                body: format!(
                    "{lines}\n\nBudgets start again with each UTC month. To see those of {org}, open:\n\n{link}"
                ),
            };
            self.queue_for_roles(txn, &WHO_PAYS, &mail).await?;
        }
        Ok(())
    }

    /// A week ahead, and again if the expiry is moved.
    async fn expiring_keys(&self, txn: &Transaction) -> Result<()> {
        const TAKE: &str = "
            WITH taken AS (
                UPDATE api_key SET mailed_expiry = expires_at WHERE id IN (
                    SELECT id FROM api_key
                    WHERE expires_at BETWEEN now() AND now() + interval '7 days' AND expires_at IS DISTINCT FROM mailed_expiry
                      AND active AND revoked_at IS NULL AND NOT by_support
                      AND org_id NOT IN (SELECT org_id FROM mail WHERE kind = 'key_expiry' AND created_at > now() - interval '1 hour'
                          GROUP BY org_id HAVING count(DISTINCT created_at) >= 5)
                    LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED
                ) RETURNING org_id, name, hint, expires_at
            )
            SELECT json_build_array(o.id, o.name, json_agg(json_build_array(t.name, hint, expires_at) ORDER BY expires_at))::text
            FROM taken t JOIN org o ON o.id = t.org_id GROUP BY o.id";
        type Key = (String, String, DateTime<Utc>);
        for (org_id, org, keys) in json_rows::<(OrgId, String, Vec<Key>)>(txn, sql(TAKE, [])).await? {
            let line =
                |(name, hint, expiry): &Key| format!("{name} (…{hint}): {}", expiry.format("%-d %B %Y, %H:%M UTC"));
            let lines = keys.iter().map(line).collect::<Vec<_>>().join("\n");
            let what = if keys.len() == 1 {
                "An API key expires".to_owned()
            } else {
                format!("{} API keys expire", keys.len())
            };
            let link = self.link(&format!("/orgs/{org_id}/keys"));
            let mail = Mail {
                org_id: Some(org_id),
                kind: "key_expiry",
                subject: format!("{what} soon in {org}"),
                body: format!("{what} within a week in {org}:\n\n{lines}\n\nTo move an expiry, open:\n\n{link}"),
            };
            self.queue_for_roles(txn, Manage::ROLES, &mail).await?;
        }
        Ok(())
    }
}

fn budget_line(Alert { percent, budget, .. }: &Alert<Budget>) -> String {
    let whose = match (&budget.partner, &budget.key_name, &budget.agent_name) {
        (Some(partner), ..) => format!("The partner {}", partner.name),
        (None, key, agent) => {
            format!("The key {} on {}", key.as_deref().unwrap_or_default(), agent.as_deref().unwrap_or_default())
        }
    };
    let what = match budget.kind {
        BudgetKind::Charge => "Portico's charges",
        BudgetKind::ProviderCost => "the models' cost",
    };
    let effect = if *percent == 100 { " Calls that need more than the rest are refused." } else { "" };
    let spent = dollars(budget.spent_micros);
    format!("{percent}%: {whose} has spent {spent} of its {} a month for {what}.{effect}", dollars(budget.limit_micros))
}
