//! The steps that budgets have just refused on this replica. A step holds its worst case first, so a budget starts to
//! refuse while a little of it is left, and its spend alone would seldom reach 100%.
//!
//! They stay in memory, so a flood of refusals writes nothing. If the replica stops, the next refusal tells another.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::BudgetKind;
use crate::features::billing::funds::Payer;
use crate::model::ids::OrgId;

/// Long enough for the task that was refused to end and be charged.
const KEPT_FOR: Duration = Duration::from_secs(30);

/// Each budget's latest, so there are never more than there are budgets.
#[derive(Clone, Default)]
pub(crate) struct BudgetRefusals(Arc<Mutex<HashMap<(Payer, BudgetKind), Refusal>>>);

struct Refusal {
    /// The least that its turn had to hold.
    needed_micros: i64,
    at: Instant,
}

impl BudgetRefusals {
    pub(crate) fn note(&self, payer: Payer, kind: BudgetKind, needed_micros: i64) {
        self.0.lock().insert((payer, kind), Refusal { needed_micros, at: Instant::now() });
    }

    pub(super) fn needed_micros(&self, payer: Payer, kind: BudgetKind) -> Option<i64> {
        self.0.lock().get(&(payer, kind)).map(|refusal| refusal.needed_micros)
    }

    pub(super) fn forget_old(&self) {
        self.0.lock().retain(|_, refusal| refusal.at.elapsed() < KEPT_FOR);
    }

    pub(super) fn org_ids(&self) -> BTreeSet<OrgId> {
        self.0.lock().keys().map(|(payer, _)| payer.org_id).collect()
    }
}
