//! Which turns a report covers.

use sea_orm::ActiveEnum;

use super::period::Period;
use crate::base::json;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, OrgId};
use crate::model::labels::Labels;
use crate::store::params::Params;

pub(crate) struct Selection {
    /// `None` is every organization.
    pub(crate) org_id: Option<OrgId>,
    pub(crate) period: Period,
    pub(crate) agent_id: Option<AgentId>,
    pub(crate) source: Option<Source>,
    pub(crate) caller_id: Option<CallerId>,
    pub(crate) end_user: Option<String>,
    /// A turn must have them all.
    pub(crate) labels: Labels,
}

/// A selection as SQL, without its period.
pub(super) struct Conditions {
    pub(super) in_org: String,
    /// Each of the rest is empty or starts with `AND`. These are on columns that every table of usage has.
    pub(super) common: String,
    pub(super) labels: String,
    pub(super) end_user: String,
}

impl Selection {
    pub(super) fn conditions(&self, params: &mut Params) -> Conditions {
        let in_org = match self.org_id {
            Some(org_id) => format!("org_id = {}", params.add(org_id)),
            // The indexes start with `org_id`, so a report across organizations lists them all, and can still use those.
            None => "org_id = ANY(ARRAY(SELECT id FROM org))".to_owned(),
        };
        let common = [
            params.and_equals("agent_id", self.agent_id),
            params.and_equals("source", self.source.map(|source| source.to_value())),
            params.and_equals("caller_id", self.caller_id),
        ];
        let mut labels = String::new();
        if !self.labels.is_empty() {
            let wanted = params.add(json::text(&self.labels));
            labels = format!(
                " AND label_set_id = ANY(ARRAY(SELECT id FROM label_set WHERE {in_org} AND labels @> {wanted}::jsonb))"
            );
        }
        let end_user = params.and_equals("end_user", self.end_user.clone());
        Conditions { in_org, common: common.concat(), labels, end_user }
    }
}
