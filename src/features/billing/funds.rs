//! The money that one commit can move, tracked in memory while the organizations are locked.

use std::collections::HashMap;

use crate::base::error::{Code, Error, Result};
use crate::model::ids::{AgentId, OrgId, QuotaId};
use crate::model::tariff::HoldRange;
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
}

impl From<Shortfall> for Error {
    fn from(shortfall: Shortfall) -> Self {
        match shortfall {
            Shortfall::Balance => {
                Self::new(Code::InsufficientFunds, "The agent's organization does not have the funds for this run.")
            }
            Shortfall::Budget => Self::new(Code::BudgetSpent, "This caller's monthly budget is spent."),
        }
    }
}

pub struct Funds {
    /// Each locked organization's balance, less its holds.
    free_micros: HashMap<OrgId, i64>,
    /// Only for the payers that have a budget.
    budget_left_micros: HashMap<Payer, i64>,
    movements: HashMap<OrgId, Movement>,
}

impl Funds {
    pub fn new(free_micros: HashMap<OrgId, i64>) -> Self {
        Self { free_micros, budget_left_micros: HashMap::new(), movements: HashMap::new() }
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

    /// The largest hold in the range that both the balance and the budget allow a turn. It changes nothing.
    pub(crate) fn affordable_hold(&self, payer: Payer, held_micros: i64, wanted: HoldRange) -> Result<i64, Shortfall> {
        let free_micros = self.free_micros.get(&payer.org_id).copied().unwrap_or(0);
        let by_balance = wanted.affordable(held_micros, free_micros).ok_or(Shortfall::Balance)?;
        let Some(&left_micros) = self.budget_left_micros.get(&payer) else { return Ok(by_balance) };
        let by_budget = wanted.affordable(held_micros, left_micros).ok_or(Shortfall::Budget)?;
        Ok(by_balance.min(by_budget))
    }

    /// The amount must be one that [`Self::affordable_hold`] allows.
    pub(crate) fn add_to_hold(&mut self, payer: Payer, micros: i64) {
        self.add_movement(payer, 0, micros);
    }

    /// Raises a turn's hold as far as is affordable, and gives the new hold.
    pub fn hold(&mut self, payer: Payer, held_micros: i64, wanted: HoldRange) -> Result<i64> {
        let hold = self.affordable_hold(payer, held_micros, wanted)?;
        self.add_to_hold(payer, hold - held_micros);
        Ok(hold)
    }

    /// Releases a hold and charges for the turn, never more than was held. Gives the charge.
    pub fn settle(&mut self, payer: Payer, held_micros: i64, cost_micros: i64) -> i64 {
        let charge = cost_micros.min(held_micros);
        self.add_movement(payer, -charge, -held_micros);
        charge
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
