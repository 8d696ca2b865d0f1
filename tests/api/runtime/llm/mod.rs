//! The `llm` runtime, on each model API. Each vendor's own ways are in tests/interop/runtime/test_model_*.py.

mod calls;
mod context;
mod fallbacks;
mod model_choice;
pub mod outputs;
mod pacing;
mod providers;
mod reasoning;
mod settings;
mod stops;
mod stored;
mod tool_loop;
mod usage;

use serde_json::{Value, json};

use crate::support::model::Script;
use crate::support::rig::Rig;
use crate::support::tenant::text;

fn refusing(status: u16, message: &str) -> Script {
    Script::refuses(status, &json!({"error": {"message": message}}).to_string())
}

fn reason(task: &Value) -> &str {
    task["status"]["message"]["metadata"]["portico/reason"].as_str().unwrap_or_default()
}

fn tokens(task: &Value) -> [i64; 2] {
    ["inputTokens", "outputTokens"].map(|field| task["metadata"]["portico/usage"][field].as_i64().unwrap())
}

impl Rig {
    async fn error_detail(&self, task: &Value) -> String {
        text(&self.tenant.owner.get(&format!("/tasks/{}", text(&task["id"]))).await.expect(200)["error_detail"])
    }

    async fn provider_path(&self) -> String {
        format!("/providers/{}", text(&self.tenant.owner.items("/providers").await.pop().unwrap()["id"]))
    }
}
