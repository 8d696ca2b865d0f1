//! What may happen to a call of each of an agent's tools. It is worked out once for a run.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::call::Target;
use crate::base::error::{Error, Result};
use crate::base::limits::blocking;
use crate::features::agents::known_tools::{self, KnownTools};
use crate::model::agent::guardrails::{Approver, Guardrails, Rules, Verdict};
use crate::runtime::inventory::{Gap, Inventory};
use crate::runtime::{Services, Turn};

const MAX_MATCHING_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Verdicts {
    rules: Rules,
    gaps: Vec<Gap>,
    known: KnownTools,
    by_target: HashMap<Target, Verdict>,
}

impl Verdicts {
    /// Each target comes with whether its server marks it as destructive.
    pub(crate) async fn load(
        targets: Vec<(Target, bool)>,
        inventory: Inventory,
        turn: &Turn,
        services: &Services,
    ) -> Result<Self> {
        let agent = turn.agent.clone();
        let is_outsider = !turn.policy.trusts_caller;
        if agent.guardrails.0.is_empty() {
            return Self::new(&agent.guardrails, Vec::new(), KnownTools::new())?.with(targets, is_outsider);
        }
        let tracks_tools = agent.guardrails.names_tools() && !inventory.connectors.is_empty();
        let known = if tracks_tools { known_tools::load(&services.db, agent.id).await? } else { KnownTools::new() };
        let judging = blocking::run(agent.org_id, move || {
            let gaps = inventory.gaps(&agent.guardrails, &known);
            // A connector that was down when the agent was saved has no known tools yet, so those it lists now are
            // recorded.
            let mut first_seen = inventory.settled(&gaps);
            first_seen.retain(|connector_id, _| tracks_tools && !known.contains_key(connector_id));
            Ok::<_, Error>((Self::new(&agent.guardrails, gaps, known)?.with(targets, is_outsider)?, first_seen))
        });
        let (verdicts, first_seen) = judging.await??;
        known_tools::add(&services.db, turn.agent.id, first_seen).await?;
        Ok(verdicts)
    }

    fn new(guardrails: &Guardrails, gaps: Vec<Gap>, known: KnownTools) -> Result<Self> {
        Ok(Self { rules: guardrails.rules()?, gaps, known, by_target: HashMap::new() })
    }

    fn with(mut self, targets: Vec<(Target, bool)>, is_outsider: bool) -> Result<Self> {
        let deadline = Instant::now() + MAX_MATCHING_TIME;
        for (target, is_destructive) in targets {
            if Instant::now() > deadline {
                return Err(Error::invalid("guardrails", "take too long to match against the agent's tools"));
            }
            let default = if is_destructive && is_outsider { Verdict::Ask(Approver::Owner) } else { Verdict::Allow };
            let verdict = self.judge(&target).unwrap_or(default);
            self.by_target.insert(target, verdict);
        }
        Ok(self)
    }

    /// A call from before a pause may be of a tool that is no longer listed.
    pub(crate) fn of(&self, target: &Target) -> Verdict {
        self.by_target.get(target).copied().or_else(|| self.judge(target)).unwrap_or(Verdict::Allow)
    }

    fn judge(&self, target: &Target) -> Option<Verdict> {
        let (connector, tool) = target.guarded_name();
        let rule = self.rules.first_match(connector, &[tool], None);
        let lost = match target {
            Target::Mcp { connector_id, .. } => {
                self.gaps.iter().find(|gap| gap.holds(*connector_id, tool, &self.known))
            }
            _ => None,
        };
        match (rule, lost) {
            // The tool may be a renamed one that an earlier rule held back by name. A later glob must not let it
            // through.
            (Some(rule), Some(lost)) if rule.index > lost.rule && rule.is_glob && rule.verdict != Verdict::Deny => {
                Some(Verdict::Ask(Approver::Owner))
            }
            (Some(rule), _) => Some(rule.verdict),
            (None, lost) => lost.map(|_| Verdict::Ask(Approver::Owner)),
        }
    }
}
