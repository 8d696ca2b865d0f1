//! Whatever schema a tool has, every model API takes the reshaped one, and it still says the same.

use portico::runtime::mcp::schema::{MAX_SCHEMA_BYTES, reshape};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use super::{for_all, values};

const KINDS: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
const KEYWORDS: &str = "type properties required items prefixItems additionalItems additionalProperties anyOf oneOf \
                        allOf not $ref $defs enum const default title description minimum maximum exclusiveMinimum \
                        pattern format nullable patternProperties a $top";

/// The rules of OpenAI, Anthropic, Gemini, xAI, Groq and llama.cpp together.
#[track_caller]
fn assert_acceptable(schema: &Value) {
    assert!(jsonschema::draft202012::meta::is_valid(schema), "{schema}");
    assert!(schema["type"] == "object" && schema.to_string().len() <= MAX_SCHEMA_BYTES, "{schema}");
    for name in schema["properties"].as_object().unwrap().keys() {
        let is_plain = name.chars().all(|character| character.is_ascii_alphanumeric() || "_.-".contains(character));
        assert!(is_plain && (1..=64).contains(&name.len()), "{name}");
    }
    assert_node(schema);
}

fn assert_node(node: &Value) {
    let own: &[&str] = match node["type"].as_str() {
        None => {
            assert!(node["anyOf"].as_array().unwrap().len() > 1, "{node}");
            &["anyOf"]
        }
        Some("object") => {
            let properties = node["properties"].as_object().unwrap();
            let mut required = node["required"].as_array().into_iter().flatten();
            assert!(required.all(|name| properties.contains_key(name.as_str().unwrap())), "{node}");
            properties.values().for_each(assert_node);
            &["type", "properties", "required", "additionalProperties"]
        }
        Some("array") => {
            assert_node(&node["items"]);
            &["type", "items"]
        }
        Some("string") => &["type", "enum"],
        Some("integer" | "number") => &["type", "minimum", "maximum"],
        Some(_) => &["type"],
    };
    for keyword in node.as_object().unwrap().keys().map(String::as_str) {
        assert!(own.contains(&keyword) || ["title", "description", "default"].contains(&keyword), "{node}");
    }
    for choice in node["enum"].as_array().into_iter().flatten() {
        assert!(choice.as_str().is_some_and(|choice| !choice.is_empty() && !choice.contains('/')), "{node}");
    }
    node["anyOf"].as_array().into_iter().flatten().for_each(assert_node);
    if node["additionalProperties"].is_object() {
        assert_node(&node["additionalProperties"]);
    }
}

/// Keywords in any arrangement, right or wrong.
fn jumble() -> impl Strategy<Value = Value> {
    let words = [KINDS.as_slice(), &["a", "$top", "", "#", "#/$defs/a", "#/properties", "#/nowhere", "https://a.test"]];
    let leaf = prop_oneof![4 => select(words.concat()).prop_map(Value::from), 1 => values::json()];
    let keyword = select(KEYWORDS.split_whitespace().map(String::from).collect::<Vec<_>>());
    let nested = leaf.prop_recursive(6, 200, 6, {
        let keyword = keyword.clone();
        move |inner| {
            let object = btree_map(keyword.clone(), inner.clone(), 0..6).prop_map(|fields| json!(fields));
            prop_oneof![3 => object, 1 => vec(inner, 0..4).prop_map(Value::from)]
        }
    });
    let nested = nested.boxed();
    (btree_map(keyword.clone(), nested.clone(), 0..6), btree_map(keyword, nested, 0..4)).prop_map(
        |(root, properties)| {
            let mut root = json!(root);
            if !properties.is_empty() {
                root["properties"] = json!(properties);
            }
            root
        },
    )
}

/// A sound schema, and a value that fits it. `#/$defs/list` is a list of itself.
fn schema_and_value() -> impl Strategy<Value = (Value, Value)> {
    let leaf = select(vec![
        (json!(true), json!({"any": [1]})),
        (json!({"type": ["string", "null"], "pattern": "\\d", "enum": ["1", null]}), Value::Null),
        (json!({"enum": ["a/b", "", 1]}), json!("a/b")),
        (json!({"const": "tea"}), json!("tea")),
        (json!({"type": "integer", "minimum": 0.5, "maximum": 9}), json!(1)),
        (json!({"type": "array"}), json!([1, "a", {}])),
        (json!({"patternProperties": {"^a": true}, "additionalProperties": false}), json!({"ab": 1})),
        (json!({"$ref": "#/$defs/list"}), json!([[[], []]])),
    ]);
    leaf.prop_recursive(3, 16, 2, |inner| {
        (inner.clone(), inner, 0..6).prop_map(|((one, value), (other, other_value), shape)| match shape {
            0 => (json!({"type": "array", "items": one}), json!([value])),
            1 => (json!({"prefixItems": [one, other], "items": false}), json!([value, other_value])),
            2 => (json!({"anyOf": [one, other]}), other_value),
            3 => (json!({"type": "object", "additionalProperties": one}), json!({"a": value})),
            4 => {
                let parts = json!([{"properties": {"a": one}}, {"properties": {"b": other}, "required": ["a"]}]);
                (json!({"allOf": parts}), json!({"a": value, "b": other_value}))
            }
            _ => {
                let branch = |schema, name| json!({"properties": {"a": schema}, "required": ["a", name]});
                (
                    json!({"type": "object", "oneOf": [branch(one, "b"), branch(other, "c")]}),
                    json!({"a": value, "b": 1}),
                )
            }
        })
    })
}

#[test]
fn any_schema_becomes_one_that_every_api_takes() {
    for_all(prop_oneof![5 => jumble(), 1 => values::json()], |schema| assert_acceptable(&reshape(&schema).schema));
}

#[test]
fn arguments_that_the_server_takes_still_fit() {
    for_all(schema_and_value(), |(property, value)| {
        let definitions = json!({"list": {"type": "array", "items": {"$ref": "#/$defs/list"}}});
        let schema = json!({"type": "object", "properties": {"it": property}, "$defs": definitions});
        let arguments = json!({"it": value});
        let reshaped = reshape(&schema).schema;
        assert!(jsonschema::is_valid(&schema, &arguments));
        assert!(jsonschema::is_valid(&reshaped, &arguments), "{reshaped}");
        assert_acceptable(&reshaped);
    });
}

#[test]
fn a_plain_schema_is_unchanged() {
    let schema = json!({
        "type": "object", "title": "Order", "required": ["sku"], "additionalProperties": false,
        "properties": {
            "sku": {"type": "string", "description": "As on the box.", "enum": ["pot", "cup"]},
            "count": {"type": "integer", "minimum": 1, "maximum": 9, "default": 1},
            "notes": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}], "default": null},
        },
    });
    assert_eq!(reshape(&schema).schema, schema);
}

#[test]
fn a_union_at_the_root_keeps_every_branchs_arguments_and_says_which_go_together() {
    let branch = |kind: &str, name: &str| {
        let properties = json!({"by": {"const": kind}, name: {"type": "string"}});
        json!({"type": "object", "properties": properties, "required": ["by", name]})
    };
    let schema = json!({"oneOf": [{"$ref": "#/$defs/by%20sku"}, branch("name", "name")], "$defs": {"by sku": branch("sku", "sku")}});
    let mut reshaped = reshape(&schema).schema;
    let description = reshaped.as_object_mut().unwrap().remove("description").unwrap();
    let by = json!({"anyOf": [{"type": "string", "enum": ["sku"]}, {"type": "string", "enum": ["name"]}]});
    let properties = json!({"by": by, "sku": {"type": "string"}, "name": {"type": "string"}});
    assert_eq!(reshaped, json!({"type": "object", "properties": properties, "required": ["by"]}));
    for said in ["exactly one of", r#"["by","sku"]"#, r#"["by","name"]"#, r#""enum":["sku"]"#] {
        assert!(description.as_str().unwrap().contains(said), "{description}");
    }
}

#[test]
fn what_an_api_refuses_is_said_in_words() {
    for (property, kind, said) in [
        (
            json!({"type": "string", "pattern": "\\d+", "maxLength": 9000}),
            "string",
            r#"pattern: "\\d+"; maxLength: 9000"#,
        ),
        (json!({"type": "integer", "enum": [1, 2], "description": "Size."}), "integer", "Size.\n(enum: [1,2])"),
        (json!({"type": "float", "minimum": 0, "exclusiveMinimum": true}), "number", "exclusiveMinimum: true"),
        (json!({"type": "array", "items": [{"type": "string"}, {"type": "null"}]}), "array", "in order"),
        (json!({"type": "object", "$ref": "#/$defs/Address"}), "object", "Address, which the tool does not define"),
    ] {
        let reshaped = reshape(&json!({"properties": {"it": property}})).schema;
        let property = &reshaped["properties"]["it"];
        assert!(property["type"] == kind && property["description"].as_str().unwrap().contains(said), "{property}");
    }
    let old = reshape(&json!({"properties": {"sku": {"type": "string", "required": true}, "never": false}})).schema;
    assert_eq!(old, json!({"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}));
}

#[test]
fn references_that_multiply_cost_depth_and_no_argument() {
    let level = |next: usize| {
        let properties: Map<String, Value> =
            (0..10).map(|index| (format!("p{index}"), json!({"$ref": format!("#/$defs/{next}")}))).collect();
        json!({"type": "object", "properties": properties})
    };
    let levels: Vec<Value> = (1..=30).map(|next| level(next % 30)).collect();
    let reshaped = reshape(&json!({"$ref": "#/$defs/0", "$defs": levels})).schema;
    assert_acceptable(&reshaped);
    assert_eq!(reshaped["properties"]["p9"]["properties"]["p9"]["type"], "object");
}
