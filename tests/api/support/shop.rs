//! An exposed agent with a connector named `shop`, whose tools are `lookup` and `refund`.

use std::ops::Deref;

use serde_json::{Value, json};

use super::assertions::assert_state;
use super::caller::{Caller, message, message_of};
use super::client::Reply;
use super::mcp::Mcp;
use super::model::{Api, Script};
use super::rig::Rig;
use super::server::Server;
use super::tenant::text;

pub const HITL: &str = "https://kagent.dev/extensions/hitl/v1";
pub const REQUEST: &str = "Refund order 7";
pub const TOOL_FEE: i64 = 100;
/// With characters that JSON, URLs and base64 each write in their own way.
pub const CREDENTIAL: &str = "Zq8xT4vLm2Rk/9+w\"Yb&7Hn?5Jc~3Pd=";

pub struct Shop {
    pub rig: Rig,
    pub mcp: Mcp,
    pub connector: String,
}

impl Deref for Shop {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

pub fn calling(tool: &str) -> Script {
    Script::opens().calls(&[(tool, json!({"order": 7}))])
}

/// What [`calling`] does to the MCP server.
pub fn effect(tool: &str) -> Value {
    json!([tool, {"order": 7}])
}

pub fn asking() -> Script {
    Script::opens()
        .calls(&[("ask_user", json!({"questions": [{"question": "Which region?", "choices": ["EU", "US"]}]}))])
}

pub fn gate(tool: &str, approver: &str) -> Value {
    json!({"tool": tool, "action": "require_approval", "approver": approver})
}

pub fn message_on(task: &Value, text: &str) -> Value {
    let mut message = message(text);
    message["taskId"] = task["id"].clone();
    message
}

/// The extension's request that a task is paused with.
pub fn request_of(task: &Value) -> &Value {
    &task["status"]["message"]["metadata"][HITL]
}

pub fn response_on(task: &Value, payload: Value) -> Value {
    let mut message = message_of(json!([{"text": "Here you are."}]));
    (message["taskId"], message["extensions"]) = (task["id"].clone(), json!([HITL]));
    message["metadata"] = json!({HITL: payload});
    message
}

pub fn approving(task: &Value, id: &Value) -> Value {
    response_on(task, json!({"type": "tool_approval_response", "approvals": [{"id": id, "approved": true}]}))
}

/// The data of the parts in a task's history that have this marker.
pub fn steps(task: &Value, marker: &str) -> Vec<Value> {
    let parts = task["history"].as_array().unwrap().iter().flat_map(|message| message["parts"].as_array().unwrap());
    parts.filter(|part| part["metadata"] == json!({"adk_type": marker})).map(|part| part["data"].clone()).collect()
}

impl Shop {
    pub async fn open() -> Self {
        Self::speaking(Api::OpenAi).await
    }

    pub async fn speaking(api: Api) -> Self {
        Self::on(Server::start().await, api).await
    }

    /// A refund needs the owner's approval.
    pub async fn gated() -> Self {
        let shop = Self::open().await;
        shop.guard(json!([gate("refund", "owner")])).await;
        shop
    }

    pub async fn on(server: Server, api: Api) -> Self {
        let (rig, mcp) = (Rig::on(server, Some(api)).await, Mcp::start(&["lookup", "refund"]).await);
        let mut shop = Self { rig, mcp, connector: String::new() };
        shop.connector = shop.connect("shop", &shop.mcp).await;
        shop.change_runtime(json!({"connectors": [shop.connector]})).await;
        shop
    }

    pub async fn connect(&self, name: &str, mcp: &Mcp) -> String {
        let body = json!({"name": name, "url": mcp.url, "headers": {"Authorization": format!("Bearer {CREDENTIAL}")}});
        text(&self.tenant.owner.post("/connectors", body).await.expect(201)["id"])
    }

    /// Gives the agent a second connector.
    pub async fn add(&self, name: &str, tools: &[&str]) -> Mcp {
        let mcp = Mcp::start(tools).await;
        self.change_runtime(json!({"connectors": [self.connector, self.connect(name, &mcp).await]})).await;
        mcp
    }

    pub async fn guard(&self, guardrails: Value) {
        self.tenant.owner.patch(&format!("/agents/{}", self.slug), json!({"guardrails": guardrails})).await.expect(200);
    }

    /// The caller, asking for the human-in-the-loop extension.
    pub fn extended(&self) -> Caller {
        self.caller.with_header("a2a-extensions", HITL)
    }

    /// Sends [`REQUEST`], with this as the model's first step.
    pub async fn run(&self, script: Script) -> Value {
        self.model.next(script);
        self.caller.send(message(REQUEST)).await
    }

    /// Gives a task that waits for a refund's approval, and its request.
    pub async fn pause(&self) -> (Value, Value) {
        self.pause_with(&self.caller, message(REQUEST)).await
    }

    pub async fn pause_with(&self, caller: &Caller, message: Value) -> (Value, Value) {
        self.model.next(calling("refund"));
        let task = caller.send(message).await;
        assert_state(&task, "INPUT_REQUIRED");
        (task, self.pending().await.remove(0))
    }

    pub async fn pending(&self) -> Vec<Value> {
        self.tenant.owner.items("/approvals?status=pending").await
    }

    pub async fn decide(&self, request: &Value, decision: Value) -> Reply {
        self.tenant.owner.post(&format!("/approvals/{}/decision", text(&request["id"])), decision).await
    }

    pub async fn approve(&self, request: &Value) {
        self.decide(request, json!({"approved": true})).await.expect(200);
    }

    pub async fn status_of(&self, request: &Value) -> String {
        text(&self.tenant.owner.get(&format!("/approvals/{}", text(&request["id"]))).await.expect(200)["status"])
    }

    /// The tool results that the model saw last.
    pub fn results(&self) -> Vec<String> {
        self.model.last_call().tool_results()
    }
}
