"""llama.cpp builds a grammar from each tool's schema as Portico reshapes it."""

import json

from harness.loopback import http_server
from support.real_model import running_llama

AWKWARD = {
    "unanchored": {"type": "string", "pattern": r"\d+"},
    "lookahead": {"type": "string", "pattern": r"^(?!\.)\S+$"},
    "long": {"type": "string", "minLength": 1, "maxLength": 100_000},
    "many": {"type": "array", "maxItems": 100_000},
    "dangling": {"$ref": "#/$defs/Nowhere"},
    "remote": {"$ref": "other.json#/Address"},
    "recursive": {"type": "object", "properties": {"child": {"$ref": "#/properties/it"}}},
    "untyped": {"description": "Anything."},
    "python": {"type": "float"},
    "negated": {"not": {"type": "null"}},
    "no_choice": {"enum": []},
    "safe_integer": {"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1},
    "no_integer": {"type": "integer", "minimum": 5, "maximum": 1},
    "tuple": {"type": "array", "items": [{"type": "string"}, True]},
}
SCHEMAS = {name: {"type": "object", "properties": {"it": it}, "required": ["it"]} for name, it in AWKWARD.items()}


def serve_tools(exchange):
    request = json.loads(exchange.body)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "serverInfo": {"name": "a", "version": "1"},
        },
        "tools/list": {"tools": [{"name": name, "inputSchema": schema} for name, schema in SCHEMAS.items()]},
    }
    if request["method"] in results:
        exchange.reply(200, {"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]})
    else:
        exchange.reply(400 if "id" in request else 202)


def test_llama_cpp_refuses_some_schemas_as_they_come_and_none_once_reshaped(http, org):
    with http_server(serve_tools) as url:
        connector = org.api.call("POST", "/connectors", {"name": "odd", "url": url})
        tools = org.api.call("GET", f"/connectors/{connector['id']}/tools")["items"]
    reshaped = {tool["name"]: tool["input_schema"] for tool in tools}
    assert reshaped.keys() == SCHEMAS.keys()

    with running_llama() as port:

        def is_taken(schema):
            request = {"prompt": "Hi", "n_predict": 1, "json_schema": schema}
            return http.post(f"http://127.0.0.1:{port}/completion", json=request).is_success

        refused = [name for name, schema in SCHEMAS.items() if not is_taken(schema)]
        assert "dangling" in refused
        assert [name for name, schema in reshaped.items() if not is_taken(schema)] == []
