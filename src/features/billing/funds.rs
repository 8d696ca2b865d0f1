//! The money that one commit can move, tracked in memory while the organizations are locked.

use std::collections::HashMap;

use crate::base::error::{Code, Error, Result};
use crate::model::ids::{AgentId, CallerId, OrgId};
use crate::model::tariff::Need;
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;

/// Whose balance and budget a turn draws on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Payer {
    pub org_id: OrgId,
    pub agent_id: AgentId,
    pub caller_id: CallerId,
}

/// What to add to an account's row.
#[derive(Debug, Clone, Copy, Default)]
pub struct Movement {
    pub org_id: OrgId,
    pub balance_micros: i64,
    pub held_micros: i64,
}

pub struct Funds {
    free_micros: HashMap<OrgId, i64>,
    budget_left_micros: HashMap<Payer, i64>,
    movements: HashMap<OrgId, Movement>,
}

impl Funds {
    pub fn new(free_micros: HashMap<OrgId, i64>) -> Self {
        Self { free_micros, budget_left_micros: HashMap::new(), movements: HashMap::new() }
    }

    /// Reads what is left of these payers' monthly budgets, for those that have one.
    pub async fn read_budgets(&mut self, txn: &Transaction, payers: &[Payer]) -> Result<()> {
        const LEFT: &str = "
            SELECT p.*, (SELECT left_micros FROM grant_budget b WHERE b.key_id = p.caller_id AND b.agent_id = p.agent_id)
            FROM (SELECT DISTINCT * FROM payers) p";
        if payers.is_empty() {
            return Ok(());
        }
        let mut statement = Compound::default();
        statement
            .table("payers", payers)
            .column("org_id", |payer| payer.org_id)
            .column("agent_id", |payer| payer.agent_id)
            .column("caller_id", |payer| payer.caller_id)
            .end();
        for row in statement.query(txn, LEFT).await? {
            let (org_id, agent_id, caller_id, left_micros) = row.try_get_many_by_index()?;
            self.note_budget(Payer { org_id, agent_id, caller_id }, left_micros);
        }
        Ok(())
    }

    pub fn note_budget(&mut self, payer: Payer, left_micros: Option<i64>) {
        self.budget_left_micros.extend(left_micros.map(|left| (payer, left)));
    }

    /// Raises a turn's hold as far toward the need's worst case as the funds go, and gives the new hold.
    pub fn hold(&mut self, payer: Payer, held_micros: i64, need: Need) -> Result<i64> {
        let free = self.free_micros.get(&payer.org_id).copied().unwrap_or(0);
        let mut hold = need.met_by(held_micros, free).ok_or_else(|| {
            Error::new(Code::InsufficientFunds, "The agent's organization does not have the funds for this run.")
        })?;
        if let Some(left) = self.budget_left_micros.get(&payer) {
            let spent = || Error::new(Code::BudgetSpent, "This key's monthly budget for the agent is spent.");
            hold = hold.min(need.met_by(held_micros, *left).ok_or_else(spent)?);
        }
        self.shift(payer, 0, hold - held_micros);
        Ok(hold)
    }

    /// Releases a hold and charges for the turn, never more than was held. Gives the charge.
    pub fn settle(&mut self, payer: Payer, held_micros: i64, cost_micros: i64) -> i64 {
        let charge = cost_micros.min(held_micros);
        self.shift(payer, -charge, -held_micros);
        charge
    }

    pub fn movements(&self) -> Vec<Movement> {
        self.movements.values().filter(|moved| moved.balance_micros != 0 || moved.held_micros != 0).copied().collect()
    }

    pub fn write_movements(&self, statement: &mut Compound) {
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
        let update = format!(
            "UPDATE account a
            SET balance_micros = a.balance_micros + m.balance_micros, held_micros = a.held_micros + m.held_micros
            FROM movements m WHERE a.org_id = ANY({org_ids}) AND a.org_id = m.org_id"
        );
        statement.step("moved", &update);
    }

    fn shift(&mut self, payer: Payer, balance_micros: i64, held_micros: i64) {
        let spendable = [self.free_micros.get_mut(&payer.org_id), self.budget_left_micros.get_mut(&payer)];
        spendable.into_iter().flatten().for_each(|micros| *micros += balance_micros - held_micros);
        let movement =
            self.movements.entry(payer.org_id).or_insert(Movement { org_id: payer.org_id, ..Default::default() });
        movement.balance_micros += balance_micros;
        movement.held_micros += held_micros;
    }
}
