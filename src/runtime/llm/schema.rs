//! Answers that must fit an output schema.

use serde_json::Value;

use crate::base::json::RawJson;
use crate::base::limits::blocking;
use crate::features::agents::output_schema::{self, Outcome};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::OrgId;

pub(crate) enum SchemaCheck {
    Fits(RawJson),
    /// What to tell the model about it.
    Unusable(String),
}

pub(crate) async fn read_answer(org_id: OrgId, schema: &Value, text: &str) -> Result<SchemaCheck, Failure> {
    let text = text.trim();
    // Models fence JSON however they are asked not to.
    let unfenced = text.strip_prefix("```").and_then(|rest| rest.trim_start_matches("json").strip_suffix("```"));
    let text = unfenced.unwrap_or(text).to_owned();
    match output_schema::check(org_id, schema, &text).await? {
        Outcome::Passed => {
            Ok(SchemaCheck::Fits(blocking::run(org_id, move || RawJson::parse(text.as_bytes())).await??))
        }
        Outcome::Failed(problem) => Ok(SchemaCheck::Unusable(format!(
            "That answer cannot be used: {problem}. Answer again, with only JSON that fits the schema."
        ))),
        Outcome::TooCostly => {
            let limits = output_schema::limits();
            let message = format!("Checking the model's answer against the agent's output schema took over {limits}.");
            Err(Failure::new(Reason::InvalidOutput, message))
        }
    }
}
