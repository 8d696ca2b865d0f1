//! Long lists of tools, and odd tools in them.

use serde_json::{Value, json};

use crate::runtime::llm::outputs::doubling;
use crate::support::assertions::assert_has;
use crate::support::mcp::{Answer, tool};
use crate::support::model::Script;
use crate::support::shop::Shop;

const LIST: &str = "tools/list";

async fn listed(shop: &Shop) -> Vec<Value> {
    shop.tenant.owner.items(&format!("/connectors/{}/tools", shop.connector)).await
}

fn page_number(params: &Value) -> usize {
    params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap())
}

#[tokio::test]
async fn every_page_is_followed_past_an_empty_one() {
    let shop = Shop::open().await;
    shop.mcp.on(LIST, |params| {
        let page = page_number(params);
        let tools: Vec<Value> = (0..10).filter(|_| page != 3).map(|index| tool(&format!("t{page}_{index}"))).collect();
        Answer::Streamed(json!({"tools": tools, "nextCursor": (page < 40).then(|| (page + 1).to_string())}))
    });
    let tools = listed(&shop).await;
    assert_eq!((tools.len(), &tools[399]["name"]), (400, &json!("t40_9")));
}

#[tokio::test]
async fn a_list_that_goes_in_circles_ends_with_each_tool_once() {
    let shop = Shop::open().await;
    let next_cursors: [fn(&Value) -> String; 3] = [
        |params| ((page_number(params) + 1) % 3).to_string(),
        |params| (page_number(params) + 1).to_string(),
        |_| String::new(),
    ];
    for next_cursor in next_cursors {
        shop.mcp
            .on(LIST, move |params| Answer::Result(json!({"tools": [tool("a")], "nextCursor": next_cursor(params)})));
        assert_eq!(listed(&shop).await.len(), 1);
    }
    shop.mcp.on(LIST, |params| match params["cursor"].as_str() {
        None => Answer::Result(json!({"tools": [tool("a")], "nextCursor": ""})),
        Some(_) => Answer::Error("Invalid cursor".into()),
    });
    assert_eq!(listed(&shop).await.len(), 1);
}

#[tokio::test]
async fn a_list_without_end_is_refused_by_its_size() {
    let shop = Shop::open().await;
    shop.mcp.on(LIST, |params| {
        let page = page_number(params);
        let tools: Vec<Value> = (0..1000).map(|index| json!({"name": format!("t{page}_{index}")})).collect();
        Answer::Result(json!({"tools": tools, "nextCursor": (page + 1).to_string()}))
    });
    let problem = shop.tenant.owner.get(&format!("/connectors/{}/tools", shop.connector)).await.expect(502);
    assert_has(&problem.to_string(), "over the limit of 32 MiB");
}

#[tokio::test]
async fn an_odd_tool_costs_no_other() {
    let shop = Shop::open().await;
    let nested = "{\"items\":".repeat(500) + "{}" + &"}".repeat(500);
    let tools = [
        r#"null, 7, "text", {}, {"name": 7}, {"name": ""}, {"name": "two\nlines"}"#.to_owned(),
        r#"{"name": "bare"}, {"name": "null", "description": null, "inputSchema": null}"#.to_owned(),
        r#"{"name": "wrong", "description": 7, "inputSchema": [], "annotations": 7, "outputSchema": 7}"#.to_owned(),
        r#"{"name": "emoji", "description": "\ud83d\ude00 \\ud83d \ud83d"}"#.to_owned(),
        format!(r#"{{"name": "deep", "inputSchema": {nested}}}"#),
        json!({"name": "wordy", "description": "é".repeat(50_000)}).to_string(),
        format!(r#"{}, {{"name": "lookup", "description": "The second."}}"#, tool("lookup")),
    ];
    shop.mcp.on(LIST, move |_| Answer::RawResult(format!(r#"{{"tools": [{}], "ttlMs": "soon"}}"#, tools.join(","))));

    let tools = listed(&shop).await;
    let names: Vec<&Value> = tools.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["bare", "null", "wrong", "emoji", "deep", "wordy", "lookup"]);
    for odd in &tools[..6] {
        assert_eq!(odd["input_schema"], json!({"type": "object", "properties": {}}));
    }
    assert_eq!(tools[3]["description"], "😀 \\ud83d \u{fffd}");
    assert!(
        tools[5]["description"].as_str().unwrap().ends_with("é\n[Cut: the description is over the limit of 16 KiB.]")
    );
    assert_eq!(tools[6]["description"], "Does lookup.");
}

#[tokio::test]
async fn an_argument_that_was_renamed_for_the_model_reaches_the_server_under_its_own_name() {
    let shop = Shop::open().await;
    let properties = json!({"$filter": {"type": "string"}, "_filter": {"type": "string"}, "ids[]": {"type": "array"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["ids[]"]});
    shop.mcp.offer(json!({"name": "search", "inputSchema": schema}));
    let offered = listed(&shop).await.remove(2)["input_schema"].take();
    assert_eq!(
        offered["properties"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["_filter_0", "_filter", "ids__"]
    );
    assert_eq!(offered["required"], json!(["ids__"]));

    // The second run takes its tools from the cache.
    for run in 0..2 {
        shop.run(Script::opens().calls(&[("search", json!({"_filter_0": "a", "_filter": "b", "ids__": [1]}))])).await;
        assert_eq!(shop.mcp.effects()[run], json!(["search", {"$filter": "a", "_filter": "b", "ids[]": [1]}]));
    }
}

#[tokio::test]
async fn schemas_that_multiply_are_left_open_once_they_have_filled_their_memory() {
    let shop = Shop::open().await;
    let schema = doubling(9, |next| json!({"properties": {"a": next, "b": next}}));
    for number in 0..100 {
        shop.mcp.offer(json!({"name": format!("deep{number}"), "inputSchema": schema}));
    }
    let tools = listed(&shop).await;
    assert_eq!(tools[2]["input_schema"]["properties"]["a"]["type"], "object");
    assert_has(&tools[101]["input_schema"].to_string(), "too many to list");
}
