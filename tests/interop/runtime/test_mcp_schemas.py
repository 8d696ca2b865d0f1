"""llama.cpp builds a grammar from each tool's schema as Portico reshapes it."""

from harness.loopback import http_server
from harness.mcp import McpServer, Tool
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


def test_llama_cpp_refuses_some_schemas_as_they_come_and_none_once_reshaped(http, org):
    server = McpServer(*(Tool(name, str, schema) for name, schema in SCHEMAS.items()))
    with http_server(server.respond) as url:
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
