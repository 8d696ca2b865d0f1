//! Writes who spent each charge: its labels, and the totals by label and by end user. A turn with neither writes nothing.

use std::sync::LazyLock;

use uuid::Uuid;

use super::charges::Charge;
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::features::usage::totals;
use crate::store::compound::Compound;

const TURNS: &str = "(SELECT *, now() AS created_at FROM charges) dated";
const LABEL_SETS: &str = "INSERT INTO label_set SELECT org_id, id, labels::jsonb FROM labelled ON CONFLICT DO NOTHING";
static ATTRIBUTED: LazyLock<String> = LazyLock::new(|| totals::add_to_attributed(TURNS));
static END_USERS: LazyLock<String> = LazyLock::new(|| totals::add_to_end_users(TURNS, "1"));

/// A digest, so that no lookup is needed to find it.
pub(super) fn label_set_id(charge: &Charge) -> Option<Uuid> {
    if charge.labels.is_empty() {
        return None;
    }
    Some(fingerprint(&[charge.org_id.as_bytes(), json::text(&charge.labels).as_bytes()]))
}

/// The statement must have the table `charges`.
pub(super) fn append(statement: &mut Compound, charges: &[Charge]) {
    let mut labelled: Vec<&Charge> = charges.iter().filter(|charge| !charge.labels.is_empty()).collect();
    labelled.dedup_by(|next, last| (next.org_id, &next.labels) == (last.org_id, &last.labels));
    let any_end_user = charges.iter().any(|charge| charge.end_user.is_some());
    if !labelled.is_empty() {
        statement
            .table("labelled", &labelled)
            .column("org_id", |charge| charge.org_id)
            .column("id", |charge| label_set_id(charge))
            .column("labels", |charge| json::text(&charge.labels))
            .end();
        statement.step("label_sets", LABEL_SETS);
    }
    if any_end_user || !labelled.is_empty() {
        statement.step("attributed_totals", &ATTRIBUTED);
    }
    if any_end_user {
        statement.step("end_user_totals", &END_USERS);
    }
}
