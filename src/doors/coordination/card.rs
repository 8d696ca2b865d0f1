//! The door's public card. It names no tenant.

use serde_json::{Value, json};

use crate::api::app::App;
use crate::doors::a2a::card::{self, CardEndpoint};
use crate::model::enums::AgentRole;

/// Id, the role that it goes to (`None` is the default agent), name, description and tags.
type Skill = (&'static str, Option<AgentRole>, &'static str, &'static str, &'static [&'static str]);

pub const SKILLS: [Skill; 3] = [
    (
        "agent-coordination",
        None,
        "Agent Coordination",
        "Plans work and hands it to other agents.",
        &["coordination", "planning"],
    ),
    (
        "software-development",
        Some(AgentRole::Crafter),
        "Software Development",
        "Makes changes to code.",
        &["coding", "development"],
    ),
    (
        "code-verification",
        Some(AgentRole::Gate),
        "Code Verification",
        "Reviews and tests code.",
        &["review", "verification"],
    ),
];

pub fn place(app: &App) -> CardEndpoint {
    CardEndpoint::at(app, "/api/a2a/rpc", "A Portico API key with the scope `coordinate`.")
}

pub fn unsigned(place: &CardEndpoint) -> Value {
    let skills = SKILLS.map(
        |(id, _, name, description, tags)| json!({"id": id, "name": name, "description": description, "tags": tags}),
    );
    let modes = ["text/plain", "application/json"];
    let own = json!({
        "name": "Portico Coordinator",
        "description": "Routes work to an organization's agents by skill or role.",
        "version": env!("CARGO_PKG_VERSION"),
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": skills,
    });
    card::at_place(own, place)
}
