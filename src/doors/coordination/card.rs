//! The door's public card. It names no tenant.

use serde_json::{Value, json};

use crate::api::app::App;
use crate::doors::a2a::card::{self, CardEndpoint};
use crate::model::enums::AgentRole;

pub(crate) struct Skill {
    pub(crate) id: &'static str,
    /// The role that a message for this skill goes to. `None` is the default agent.
    pub(crate) role: Option<AgentRole>,
    name: &'static str,
    description: &'static str,
    tags: &'static [&'static str],
}

pub(super) const SKILLS: [Skill; 3] = [
    Skill {
        id: "agent-coordination",
        role: None,
        name: "Agent Coordination",
        description: "Plans work and hands it to other agents.",
        tags: &["coordination", "planning"],
    },
    Skill {
        id: "software-development",
        role: Some(AgentRole::Crafter),
        name: "Software Development",
        description: "Makes changes to code.",
        tags: &["coding", "development"],
    },
    Skill {
        id: "code-verification",
        role: Some(AgentRole::Gate),
        name: "Code Verification",
        description: "Reviews and tests code.",
        tags: &["review", "verification"],
    },
];

pub(crate) fn endpoint(app: &App) -> CardEndpoint {
    CardEndpoint::at(app, "/api/a2a/rpc", "A Portico API key with the scope `coordinate`.")
}

pub(crate) fn unsigned(endpoint: &CardEndpoint) -> Value {
    let skills = SKILLS
        .map(|skill| json!({"id": skill.id, "name": skill.name, "description": skill.description, "tags": skill.tags}));
    let modes = ["text/plain", "application/json"];
    let own = json!({
        "name": "Portico Coordinator",
        "description": "Routes work to an organization's agents by skill or role.",
        "version": env!("CARGO_PKG_VERSION"),
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": skills,
    });
    card::with_endpoint(own, endpoint)
}
