//! The rules that the document states are the server's own.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::scene::{Cast, send};
use super::{document, operations, start};
use crate::support::tenant::{Tenant, text};

const RULES: [&str; 7] = ["minimum", "maximum", "minLength", "maxLength", "maxItems", "maxProperties", "pattern"];

const CHANNEL: &str = r#"{"enabled": false, "config": {
    "trusted_issuers": [{"name": "Login", "issuer": "login", "jwks_url": "$receiver", "audience": "portico"}],
    "allowed_agents": [{"name": "Bot", "actor_sub": "bot", "issuer": "Login", "agents": ["$slug"]}]}}"#;

/// Cached input may cost no more than other input, so that has the highest price.
const PRICE_LIST: &str = r#"{"run_micros": 1, "tool_call_micros": 1,
    "default_model": {"input_micros_per_mtok": 1000000000000000, "output_micros_per_mtok": 1},
    "models": {"small": {"input_micros_per_mtok": 1000000000000000, "output_micros_per_mtok": 1}}}"#;

/// Bodies that go deeper than those of the access table, so that nested fields are tried too.
const FULL_BODIES: &[(&str, &str)] = &[
    (
        "create_agent",
        r#"{"name": "Analyst", "tags": ["sums"], "guardrails": [{"tool": "*", "action": "allow"}],
            "skills": [{"id": "sums", "name": "Sums", "description": "Adds.", "tags": ["sums"], "examples": ["1+1"]}],
            "runtime": {"kind": "llm", "provider": "$provider", "model": "small", "connectors": ["$connector"],
                "sub_agents": ["$slug"], "builtin_tools": ["ask_user"],
                "fallbacks": [{"provider": "$provider", "model": "large"}]}}"#,
    ),
    (
        "create_agent",
        r#"{"name": "Analyst", "runtime": {"kind": "remote", "dialect": "task", "url": "$receiver",
            "headers": [{"name": "X-Region", "value": "eu"}], "identity": {}}}"#,
    ),
    // An owner may not set a service, so one that is well formed is 403 and is never looked up.
    ("create_agent", r#"{"name": "Analyst", "runtime": {"kind": "remote", "service": {"name": "sums", "port": 80}}}"#),
    ("update_a2a_settings", r#"{"allowed_models": ["small"]}"#),
    ("create_key", r#"{"name": "Partner", "scopes": ["coordinate"], "labels": {"team": "sales"}}"#),
    ("create_connector", r#"{"name": "$new_name", "url": "$tool_server", "headers": {"X-Region": "eu"}}"#),
    (
        "create_connector",
        r#"{"name": "$new_name", "url": "$tool_server", "oauth": {"grant": "authorization_code", "client_id": "a"}}"#,
    ),
    ("set_org_channel", CHANNEL),
    (
        "create_provider",
        r#"{"name": "Models", "kind": "openai", "base_url": "$server/v1",
            "prices": {"small": {"input_micros_per_mtok": 1, "output_micros_per_mtok": 1}}}"#,
    ),
    ("update_provider", r#"{"prices": {"small": {"input_micros_per_mtok": 1, "output_micros_per_mtok": 1}}}"#),
    ("set_prices", PRICE_LIST),
    ("set_org_price_list", PRICE_LIST),
];

fn awkward_strings() -> Vec<String> {
    let short = ["", " ", "\u{3000}", "\u{feff}", "a", " a", "a\u{85}", "a b", "a\nb", "a\u{2028}b", "\u{1f}a", "é"];
    let long = ["🦀".repeat(200), format!(" {}\n", "a".repeat(200)), "a".repeat(201)];
    short.into_iter().map(String::from).chain(long).collect()
}

fn conforms(document: &Value, schema: &Value, value: &Value) -> bool {
    jsonschema::is_valid(&json!({"allOf": [schema], "components": document["components"]}), value)
}

/// A place in a body that has rules.
struct Field<'a> {
    /// A JSON pointer.
    pointer: String,
    schema: &'a Value,
    /// Null if the body leaves it out.
    sample: Value,
}

/// Finds the fields that `sample` has, and those that its objects could have.
fn find_fields<'a>(document: &'a Value, schema: &'a Value, pointer: &str, sample: &Value, found: &mut Vec<Field<'a>>) {
    if let Some(reference) = schema["$ref"].as_str() {
        return find_fields(document, document.pointer(&reference[1..]).unwrap(), pointer, sample, found);
    }
    if RULES.iter().any(|rule| schema.get(rule).is_some()) {
        found.push(Field { pointer: pointer.to_owned(), schema, sample: sample.clone() });
    }
    let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let chosen = listed("oneOf").filter(|choice| sample.is_null() || conforms(document, choice, sample));
    for part in listed("allOf").chain(chosen) {
        find_fields(document, part, pointer, sample, found);
    }
    if let Some(first) = sample.get(0) {
        find_fields(document, &schema["items"], &format!("{pointer}/0"), first, found);
    }
    let Some(entries) = sample.as_object() else { return };
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        find_fields(document, property, &format!("{pointer}/{name}"), &sample[name], found);
    }
    if let Some((name, entry)) = entries.iter().next() {
        find_fields(document, &schema["additionalProperties"], &format!("{pointer}/{name}"), entry, found);
    }
}

impl Field<'_> {
    /// For each stated limit, its keyword, a value at the limit, and one just past it.
    fn limits(&self) -> Vec<(&'static str, Value, Value)> {
        let mut limits = Vec::new();
        for rule in RULES {
            let Some(limit) = self.schema[rule].as_f64().map(|limit| limit as i64) else { continue };
            let past = if rule.starts_with("min") { limit - 1 } else { limit + 1 };
            limits.push((rule, self.of_size(rule, limit), self.of_size(rule, past)));
        }
        limits
    }

    fn of_size(&self, rule: &str, size: i64) -> Value {
        match rule {
            "minLength" => "a".repeat(size as usize).into(),
            "maxLength" => {
                let start =
                    self.sample.as_str().filter(|text| text.starts_with("http://")).map(|url| format!("{url}/"));
                let start = start.unwrap_or_default();
                let padding = "a".repeat(size as usize - start.len());
                (start + &padding).into()
            }
            "maxItems" => (0..size).map(|index| self.item(index)).collect(),
            "maxProperties" => {
                let entry = self.sample.as_object().and_then(|entries| entries.values().next());
                (0..size).map(|index| (format!("x-{index}"), entry.cloned().unwrap_or("a".into()))).collect()
            }
            _ => size.into(),
        }
    }

    fn item(&self, index: i64) -> Value {
        let mut item = self.sample[0].clone();
        if let Some(name) = item.get_mut("name") {
            *name = format!("{}{index}", text(name)).into();
        }
        item
    }

    fn set_in(&self, body: &Value, value: &Value) -> String {
        let mut body = body.clone();
        let (parent, name) = self.pointer.rsplit_once('/').unwrap();
        match body.pointer_mut(parent).unwrap() {
            Value::Array(items) => items[0] = value.clone(),
            object => object[name] = value.clone(),
        }
        body.to_string()
    }
}

#[tokio::test]
async fn a_body_is_refused_for_breaking_a_stated_rule_and_not_for_reaching_a_limit() {
    let server = start().await;
    let (cast, document) = (Cast::new(&server).await, document(&server).await);
    let mut operations = operations(&server).await;
    operations.retain(|operation| operation.gives_problems() && operation.takes("application/json"));
    // The highest prices leave no funds for a call.
    operations.sort_by_key(|operation| operation.id == "set_prices");
    let mut tried = Vec::new();
    for mut operation in operations {
        let full_bodies = FULL_BODIES.iter().filter(|(id, _)| *id == operation.id).map(|(_, body)| *body);
        let mut seen = HashSet::new();
        for template in Vec::from_iter(full_bodies.chain([operation.body])) {
            operation.body = template;
            let (path, body) = cast.scene(&cast.ours, &operation).request().await;
            let body: Value = body.parse().unwrap();
            let schema = &operation.spec["requestBody"]["content"]["application/json"]["schema"];
            assert!(conforms(&document, schema, &body), "the document refuses {body}");
            let mut fields = Vec::new();
            find_fields(&document, schema, "", &body, &mut fields);
            // A long list is made of copies of its first item, so one without any is left to another body.
            fields.retain(|field| field.schema["type"] != "array" || !field.sample[0].is_null());
            fields.retain(|field| seen.insert(field.pointer.clone()));
            for field in fields {
                let case = format!("{} at {}", operation.id, field.pointer);
                let client = cast.entitled_to(&operation);
                let send_with = async |value: &Value| send(client, &operation, &path, field.set_in(&body, value)).await;
                if field.schema["type"] == "string" {
                    let rules = jsonschema::validator_for(field.schema).unwrap();
                    for value in awkward_strings().into_iter().map(Value::from).filter(|value| !rules.is_valid(value)) {
                        assert_eq!(send_with(&value).await.status, 400, "{case} took {value}");
                    }
                }
                // The refusals come first, since a request that succeeds can change the answer to the next.
                let mut refusals = Vec::new();
                for (rule, at_limit, past_limit) in field.limits() {
                    let refusal = send_with(&past_limit).await;
                    assert_eq!(refusal.status, 400, "{case} took a value past its {rule}");
                    refusals.push((rule, at_limit, refusal.body));
                }
                for (rule, at_limit, refusal) in refusals {
                    // A credit shares its body with a correction, and only that can be negative.
                    if (operation.id.as_str(), rule) != ("add_credit", "minimum") {
                        // It may break some other rule, such as naming nothing that exists.
                        assert_ne!(send_with(&at_limit).await.body, refusal, "{case} refused a value at its {rule}");
                    }
                }
                tried.push(field.schema.clone());
            }
        }
    }
    for (name, schema) in document["components"]["schemas"].as_object().unwrap() {
        let has_rules = RULES.iter().any(|rule| schema.get(rule).is_some());
        assert!(!has_rules || tried.contains(schema), "{name} was not tried: give it a place in FULL_BODIES");
    }
}

#[tokio::test]
async fn a_name_is_taken_exactly_when_the_document_allows_it() {
    let server = start().await;
    let (owner, document) = (Tenant::new(&server).await.owner, document(&server).await);
    for name in awkward_strings().into_iter().map(Value::from) {
        let is_allowed = conforms(&document, &document["components"]["schemas"]["Name"], &name);
        let status = owner.patch("", json!({"name": name})).await.status;
        assert_eq!(status, if is_allowed { 200 } else { 400 }, "{name}");
    }
}

#[tokio::test]
async fn a_query_parameter_is_taken_up_to_its_stated_limits_and_no_further() {
    let server = start().await;
    let cast = Cast::new(&server).await;
    let mut tried = 0;
    for operation in operations(&server).await {
        for parameter in operation.spec["parameters"].as_array().into_iter().flatten() {
            let schema = &parameter["schema"];
            let values = match (schema["minimum"].as_i64(), schema["maximum"].as_i64()) {
                (Some(min), Some(max)) => json!([min - 1, min, max, max + 1, schema["default"]]),
                _ if parameter["name"] == "group_by" => json!(["day", "agent, day", "week", "day;model"]),
                _ => continue,
            };
            let (path, _) = cast.scene(&cast.ours, &operation).request().await;
            for value in values.as_array().unwrap() {
                let written = value.as_str().map_or_else(|| value.to_string(), String::from);
                let path = format!("{path}?{}={written}", text(&parameter["name"]));
                let expected = if jsonschema::is_valid(schema, value) { 200 } else { 400 };
                assert_eq!(send(cast.entitled_to(&operation), &operation, &path, "").await.status, expected, "{path}");
            }
            tried += 1;
        }
    }
    assert!(tried > 20, "only {tried} parameters state a rule");
}

#[tokio::test]
async fn every_operation_declares_its_path_parameters_and_its_errors() {
    for operation in operations(&start().await).await {
        let path = operation.path.split('?').next().unwrap();
        let in_path: Vec<&str> = path.split('$').skip(1).map(|rest| rest.split(['/', ':']).next().unwrap()).collect();
        assert_eq!(operation.parameters("path"), in_path, "the `params` of {}", operation.id);
        assert!(
            operation.spec["responses"]["default"].is_object(),
            "the `responses` of {} lack `Problem`",
            operation.id
        );
    }
}
