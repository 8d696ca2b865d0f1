//! The money that one commit can move, tracked in memory while the organizations are locked.

use std::collections::HashMap;

use super::budgets::BudgetKind;
use super::budgets::refusals::BudgetRefusals;
use crate::base::error::{Code, Error, Result};
use crate::model::caps::{Caps, Costs, WantedHold};
use crate::model::ids::{AgentId, OrgId, QuotaId, TaskId};
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;

/// Whose balance and budget a turn draws on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Payer {
    pub org_id: OrgId,
    pub quota_id: QuotaId,
    /// The agent that was called. `None` for a JWT partner with a budget, which covers them all.
    pub agent_id: Option<AgentId>,
}

impl Payer {
    pub fn new(org_id: OrgId, root_agent_id: AgentId, quota_id: QuotaId, partner_budget_micros: Option<i64>) -> Self {
        Self { org_id, quota_id, agent_id: if partner_budget_micros.is_some() { None } else { Some(root_agent_id) } }
    }
}

/// What to add to an account's row.
#[derive(Debug, Clone, Copy, Default)]
pub struct Movement {
    pub org_id: OrgId,
    pub balance_micros: i64,
    pub held_micros: i64,
}

/// Why a hold cannot be had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortfall {
    Balance,
    /// The key's monthly budget for the agent, or a JWT partner's.
    Budget,
    /// The key's monthly budget for what the agent's models cost.
    ProviderBudget,
    TaskCap,
}

impl From<Shortfall> for Error {
    fn from(shortfall: Shortfall) -> Self {
        match shortfall {
            Shortfall::Balance => {
                Self::new(Code::InsufficientFunds, "The agent's organization does not have the funds for this run.")
            }
            Shortfall::Budget => Self::new(Code::BudgetSpent, "This caller's monthly budget is spent."),
            Shortfall::ProviderBudget => Self::new(
                Code::BudgetSpent,
                "This caller's monthly budget for the model's cost does not cover this step.",
            ),
            Shortfall::TaskCap => {
                Self::new(Code::TaskCostLimit, "The next step could take the task past the agent's limit on its cost.")
            }
        }
    }
}

pub struct Funds {
    /// Each locked organization's balance, less its holds.
    free_micros: HashMap<OrgId, i64>,
    /// Only for the payers that have a budget.
    budget_left_micros: HashMap<Payer, i64>,
    /// What is spent or held against each cap that has been read. Turns under one cap can have been accepted at
    /// different amounts of it, so each brings its own.
    provider_taken_micros: HashMap<Payer, i64>,
    task_taken_micros: HashMap<TaskId, i64>,
    movements: HashMap<OrgId, Movement>,
    /// Where a budget's refusal is noted, for its alert.
    pub(crate) refusals: Option<BudgetRefusals>,
}

impl Funds {
    pub fn new(free_micros: HashMap<OrgId, i64>) -> Self {
        Self {
            free_micros,
            budget_left_micros: HashMap::new(),
            provider_taken_micros: HashMap::new(),
            task_taken_micros: HashMap::new(),
            movements: HashMap::new(),
            refusals: None,
        }
    }

    /// Reads what is left of these payers' monthly budgets, for those that have one. A partner comes with its own.
    pub(crate) async fn read_budgets(&mut self, txn: &Transaction, payers: &[(Payer, Option<i64>)]) -> Result<()> {
        // A scalar subquery, so that the view adds up one grant for each payer, and not every grant.
        const LEFT: &str = "
            SELECT org_id, quota_id, agent_id, CASE
                WHEN budget_micros IS NOT NULL THEN budget_micros - partner_spend(org_id, quota_id)
                ELSE (SELECT left_micros FROM grant_budget b WHERE b.key_id = p.quota_id AND b.agent_id = p.agent_id)
            END
            FROM (SELECT org_id, quota_id, agent_id, min(budget_micros) AS budget_micros FROM payers GROUP BY 1, 2, 3) p";
        if payers.is_empty() {
            return Ok(());
        }
        let mut statement = Compound::default();
        statement
            .table("payers", payers)
            .column("org_id", |(payer, _)| payer.org_id)
            .column("quota_id", |(payer, _)| payer.quota_id)
            .column("agent_id", |(payer, _)| payer.agent_id)
            .column("budget_micros", |(_, budget_micros)| *budget_micros)
            .end();
        for row in statement.query(txn, LEFT).await? {
            let (org_id, quota_id, agent_id, left_micros) = row.try_get_many_by_index()?;
            self.note_budget(Payer { org_id, quota_id, agent_id }, left_micros);
        }
        Ok(())
    }

    pub fn note_budget(&mut self, payer: Payer, left_micros: Option<i64>) {
        if let Some(left_micros) = left_micros {
            self.budget_left_micros.insert(payer, left_micros);
        }
    }

    /// Reads what these keys' calls have cost at the model providers this month, with what they hold.
    pub(crate) async fn read_provider_spend(&mut self, txn: &Transaction, payers: &[Payer]) -> Result<()> {
        const TAKEN: &str = "
            SELECT org_id, quota_id, agent_id, coalesce((
                SELECT provider_taken_micros FROM grant_provider_spend g WHERE g.key_id = p.quota_id AND g.agent_id = p.agent_id
            ), 0) FROM (SELECT DISTINCT * FROM payers) p";
        if payers.is_empty() {
            return Ok(());
        }
        let mut statement = Compound::default();
        statement
            .table("payers", payers)
            .column("org_id", |payer| payer.org_id)
            .column("quota_id", |payer| payer.quota_id)
            .column("agent_id", |payer| payer.agent_id)
            .end();
        for row in statement.query(txn, TAKEN).await? {
            let (org_id, quota_id, agent_id, taken_micros) = row.try_get_many_by_index()?;
            self.note_provider_spend(Payer { org_id, quota_id, agent_id }, taken_micros);
        }
        Ok(())
    }

    pub fn note_provider_spend(&mut self, payer: Payer, taken_micros: i64) {
        self.provider_taken_micros.insert(payer, taken_micros);
    }

    /// What a task and its sub-agents have spent or hold. A task that has not been noted is new.
    pub fn note_task_cost(&mut self, task_id: TaskId, taken_micros: i64) {
        self.task_taken_micros.insert(task_id, taken_micros);
    }

    /// The largest hold in the range that the balance, the budgets and the caps all allow a turn. It moves no money.
    pub fn affordable_hold(
        &self,
        payer: Payer,
        caps: &Caps,
        held: Costs,
        wanted: WantedHold,
    ) -> Result<Costs, Shortfall> {
        let mut hold = wanted.most();
        let free_micros = self.free_micros.get(&payer.org_id).copied().unwrap_or(0);
        hold.charge_micros = wanted.charge.affordable(held.charge_micros, free_micros).ok_or(Shortfall::Balance)?;
        if let Some(&left_micros) = self.budget_left_micros.get(&payer) {
            let by_budget = wanted
                .charge
                .affordable(held.charge_micros, left_micros)
                .ok_or_else(|| self.refuse(payer, BudgetKind::Charge, wanted.charge.min_micros))?;
            hold.charge_micros = hold.charge_micros.min(by_budget);
        }
        if let Some(budget_micros) = caps.provider_budget_micros {
            let left_micros = budget_micros - self.provider_taken_micros.get(&payer).copied().unwrap_or(0);
            hold.provider_micros = wanted
                .provider
                .affordable(held.provider_micros, left_micros)
                .ok_or_else(|| self.refuse(payer, BudgetKind::ProviderCost, wanted.provider.min_micros))?;
        }
        for cap in &caps.tasks {
            let left_micros = cap.max_micros - self.task_taken_micros.get(&cap.task_id).copied().unwrap_or(0);
            let by_cap = wanted.within(held.total_micros() + left_micros.max(0)).ok_or(Shortfall::TaskCap)?;
            hold.charge_micros = hold.charge_micros.min(by_cap.charge_micros);
            hold.provider_micros = hold.provider_micros.min(by_cap.provider_micros);
        }
        Ok(hold)
    }

    /// The new hold must be one that [`Self::affordable_hold`] allows.
    pub fn change_hold(&mut self, payer: Payer, caps: &Caps, old: Costs, new: Costs) {
        self.add_movement(payer, 0, new.charge_micros - old.charge_micros);
        self.count_against_caps(payer, caps, old, new);
    }

    /// Releases a hold and charges for the turn, never more than was held. Gives the charge.
    pub fn settle(&mut self, payer: Payer, caps: &Caps, held: Costs, cost: Costs) -> i64 {
        let charge_micros = cost.charge_micros.min(held.charge_micros);
        self.add_movement(payer, -charge_micros, -held.charge_micros);
        self.count_against_caps(payer, caps, held, Costs { charge_micros, ..cost });
        charge_micros
    }

    fn refuse(&self, payer: Payer, kind: BudgetKind, needed_micros: i64) -> Shortfall {
        if let Some(refusals) = &self.refusals {
            refusals.note(payer, kind, needed_micros);
        }
        match kind {
            BudgetKind::Charge => Shortfall::Budget,
            BudgetKind::ProviderCost => Shortfall::ProviderBudget,
        }
    }

    fn count_against_caps(&mut self, payer: Payer, caps: &Caps, old: Costs, new: Costs) {
        if let Some(taken_micros) = self.provider_taken_micros.get_mut(&payer) {
            *taken_micros += new.provider_micros - old.provider_micros;
        }
        for cap in &caps.tasks {
            if let Some(taken_micros) = self.task_taken_micros.get_mut(&cap.task_id) {
                *taken_micros += new.total_micros() - old.total_micros();
            }
        }
    }

    pub fn movements(&self) -> Vec<Movement> {
        self.movements.values().filter(|moved| moved.balance_micros != 0 || moved.held_micros != 0).copied().collect()
    }

    pub(crate) fn write_movements(&self, statement: &mut Compound) {
        let movements = self.movements();
        if movements.is_empty() {
            return;
        }
        let org_ids = statement
            .table("movements", &movements)
            .column("org_id", |moved| moved.org_id)
            .column("balance_micros", |moved| moved.balance_micros)
            .column("held_micros", |moved| moved.held_micros)
            .end();
        // `= ANY` repeats the join's condition, so that the accounts are found by their primary key.
        let update = format!(
            "UPDATE account a
            SET balance_micros = a.balance_micros + m.balance_micros, held_micros = a.held_micros + m.held_micros
            FROM movements m WHERE a.org_id = ANY({org_ids}) AND a.org_id = m.org_id"
        );
        statement.step("moved", &update);
    }

    fn add_movement(&mut self, payer: Payer, balance_micros: i64, held_micros: i64) {
        let freed_micros = balance_micros - held_micros;
        if let Some(free_micros) = self.free_micros.get_mut(&payer.org_id) {
            *free_micros += freed_micros;
        }
        if let Some(left_micros) = self.budget_left_micros.get_mut(&payer) {
            *left_micros += freed_micros;
        }
        let movement =
            self.movements.entry(payer.org_id).or_insert(Movement { org_id: payer.org_id, ..Default::default() });
        movement.balance_micros += balance_micros;
        movement.held_micros += held_micros;
    }
}
