//! Announces a budget at 80% and at 100%, once each in a month. Background jobs do it, so no call's commit does.

use std::time::Duration;

use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};

use super::Budget;
use super::refusals::BudgetRefusals;
use crate::base::clock;
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::features::billing::funds::Payer;
use crate::features::channels;
use crate::features::webhooks::topics::BUDGETS;
use crate::model::ids::{CallerId, OrgId};
use crate::store::{Db, begin_with_brief_lock_wait, json_param, json_rows, sql};

const PERCENTS: [i32; 2] = [80, 100];
const WATCH_EVERY: Duration = Duration::from_secs(2);
/// For a budget that was lowered, and for what was spent while no replica was looking.
const SWEEP_EVERY: Duration = Duration::from_secs(60);
const BUDGETS_AT_ONCE: u64 = 1000;

/// The `data` of a `budget.reached` event.
#[derive(Serialize, Deserialize)]
pub(crate) struct Alert<B> {
    org_id: OrgId,
    pub(crate) percent: i32,
    pub(crate) budget: B,
}

/// Gives where to note the steps that budgets refuse.
pub(crate) fn watch(jobs: &BackgroundJobs, db: Db) -> BudgetRefusals {
    let refusals = BudgetRefusals::default();
    let watcher = Watcher { db, refusals: refusals.clone() };
    jobs.every("watch_budgets", WATCH_EVERY, watcher.clone(), Watcher::review_busy);
    jobs.every("sweep_budgets", SWEEP_EVERY, watcher, Watcher::sweep);
    refusals
}

/// Takes a key's name out of the alerts that have been sent. They stay, so that they are not sent again.
pub(crate) async fn erase_key_name(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    key_id: CallerId,
    erased: &str,
) -> Result<()> {
    const ERASE: &str = "
        WITH deliveries AS (
            DELETE FROM webhook_delivery WHERE endpoint_id = $4 AND strpos(payload, $2::text) > 0
        )
        UPDATE budget_alert SET data = jsonb_set(data::jsonb, '{budget,key_name}', to_jsonb($3::text))::json
        WHERE org_id = $1 AND data -> 'budget' ->> 'key_id' = $2::text";
    db.execute_raw(sql(
        ERASE,
        [org_id.into(), key_id.to_string().into(), erased.into(), BUDGETS.endpoint_id(org_id).into()],
    ))
    .await?;
    Ok(())
}

#[derive(Clone)]
struct Watcher {
    db: Db,
    refusals: BudgetRefusals,
}

impl Watcher {
    async fn review_busy(self) -> Result<()> {
        const JUST_CHARGED: &str = "
            (SELECT max(created_at) FROM usage u WHERE u.org_id = o.org_id) > now() - interval '20 seconds'";
        self.refusals.forget_old();
        let mut org_ids = self.refusals.org_ids();
        org_ids.extend(self.orgs_with_budgets(JUST_CHARGED).await?);
        self.review_each(org_ids).await
    }

    async fn sweep(self) -> Result<()> {
        // The last month's stay, since their mail may not have been written yet.
        const PRUNE: &str = "DELETE FROM budget_alert WHERE month < utc_month(now()) - interval '1 month'";
        self.db.execute_unprepared(PRUNE).await?;
        let org_ids = self.orgs_with_budgets("true").await?;
        self.review_each(org_ids).await
    }

    async fn orgs_with_budgets(&self, condition: &str) -> Result<Vec<OrgId>> {
        let query = format!(
            "SELECT to_json(org_id)::text FROM (
                SELECT org_id FROM key_grant
                WHERE monthly_budget_micros IS NOT NULL OR monthly_provider_budget_micros IS NOT NULL
                UNION SELECT {} FROM channel
                WHERE jsonb_path_exists(coalesce(from_file, saved), '$.config.allowed_agents[*].monthly_budget_micros')
                OFFSET 0
            ) o WHERE org_id IS NOT NULL AND {condition}",
            channels::SERVED_ORG,
        );
        json_rows(&self.db, sql(&query, [])).await
    }

    /// One that fails does not keep the others from their turn.
    async fn review_each(&self, org_ids: impl IntoIterator<Item = OrgId>) -> Result<()> {
        let mut outcome = Ok(());
        for org_id in org_ids {
            outcome = outcome.and(self.review(org_id).await);
        }
        outcome
    }

    async fn review(&self, org_id: OrgId) -> Result<()> {
        let mut after = String::new();
        loop {
            let budgets = super::list(&self.db, org_id, &after, BUDGETS_AT_ONCE).await?;
            let is_last_page = (budgets.len() as u64) < BUDGETS_AT_ONCE;
            for mut budget in budgets {
                for percent in PERCENTS {
                    if !budget.alerts_sent.contains(&percent) && self.has_reached(org_id, &budget, percent) {
                        budget.alerts_sent.push(percent);
                        budget.alerts_sent.sort_unstable();
                        self.announce(Alert { org_id, percent, budget: &budget }).await?;
                    }
                }
                after = budget.id;
            }
            if is_last_page {
                return Ok(());
            }
        }
    }

    /// A budget that has refused a step is at 100% if nothing is held any more, and the step still would not fit. That
    /// counts only past the first mark, or one outsize message could use up the month's alert.
    fn has_reached(&self, org_id: OrgId, budget: &Budget, percent: i32) -> bool {
        let has_spent = |percent: i32| {
            i128::from(budget.spent_micros) * 100 >= i128::from(budget.limit_micros) * i128::from(percent)
        };
        if budget.spent_micros > 0 && has_spent(percent) {
            return true;
        }
        if percent < 100 || budget.held_micros > 0 || !has_spent(PERCENTS[0]) {
            return false;
        }
        let payer = Payer { org_id, quota_id: budget.quota_id, agent_id: budget.agent_id };
        let needed_micros = self.refusals.needed_micros(payer, budget.kind);
        needed_micros.is_some_and(|needed| needed > budget.limit_micros - budget.spent_micros)
    }

    /// Of the replicas that try at once, only one changes the row.
    async fn announce(&self, alert: Alert<&Budget>) -> Result<()> {
        const CLAIM: &str = "
            INSERT INTO budget_alert AS a VALUES ($1, $2, $3, $4, $5, $6::json)
            ON CONFLICT (org_id, budget_id, month, percent) DO UPDATE
            SET limit_micros = excluded.limit_micros, data = excluded.data, mailed = false, created_at = now()
            WHERE a.limit_micros < excluded.limit_micros";
        let Alert { org_id, percent, budget } = alert;
        let values = [
            org_id.into(),
            budget.id.as_str().into(),
            budget.month.into(),
            percent.into(),
            budget.limit_micros.into(),
            json_param(&alert),
        ];
        let txn = begin_with_brief_lock_wait(&self.db).await?;
        if txn.execute_raw(sql(CLAIM, values)).await?.rows_affected() > 0 {
            BUDGETS.announce(&txn, org_id, None, clock::now(), serde_json::to_value(&alert)?).await?;
        }
        Ok(txn.commit().await?)
    }
}
