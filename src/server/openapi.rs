//! The OpenAPI document: what the routes declare, plus what is true of all of them.

use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_actix_web::AppExt;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::base::http::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(components(schemas(Problem)))]
struct Base;

pub fn describe(routes: fn(&mut ServiceConfig)) -> Value {
    let app = actix_web::App::new().into_utoipa_app().openapi(Base::openapi()).configure(routes);
    let mut document = json!(app.split_for_parts().1);
    document["info"] = json!({
        "title": "Portico",
        "version": env!("CARGO_PKG_VERSION"),
        "description": env!("CARGO_PKG_DESCRIPTION"),
    });
    // Relative to /api/openapi.json, so that it holds behind any host or path prefix.
    document["servers"] = json!([{"url": ".."}]);
    document["security"] = json!([{"login": []}]);
    document["components"]["securitySchemes"] = json!({
        "login": {"type": "http", "scheme": "bearer", "description": "A token from /api/v1/auth/login."},
        "jwt": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT", "description": "From a trusted issuer."},
        "key": {"type": "http", "scheme": "bearer", "description": "An API key that is granted to the agent. `X-API-Key` can carry it too."},
    });
    open_flattened(&mut document["components"]["schemas"]);
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            complete(path, operation);
        }
    }
    document
}

/// A struct that is flattened into another stands beside that one's fields, so there it cannot forbid others.
fn open_flattened(schemas: &mut Value) {
    let originals = schemas.clone();
    let combined = schemas.as_object_mut().into_iter().flat_map(|all| all.values_mut());
    for part in combined.filter_map(|schema| schema.get_mut("allOf")?.as_array_mut()).flatten() {
        let name = part["$ref"].as_str().and_then(|reference| reference.rsplit('/').next()).unwrap_or_default();
        if let Some(mut fields) = originals[name].as_object().cloned()
            && fields.shift_remove("additionalProperties") == Some(json!(false))
        {
            *part = fields.into();
        }
    }
}

fn complete(path: &str, operation: &mut Value) {
    let names = path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let in_path = names.map(|name| {
        let schema = match name {
            "slug" | "config" => json!({"type": "string"}),
            "month" => json!({"type": "string", "pattern": "^[0-9]{4}-(0[1-9]|1[0-2])$"}),
            _ => json!({"type": "string", "format": "uuid"}),
        };
        json!({"name": name, "in": "path", "required": true, "schema": schema})
    });
    let declared = operation["parameters"].as_array().into_iter().flatten().filter(|given| given["in"] != "path");
    operation["parameters"] = in_path.chain(declared.cloned()).collect();
    if operation["responses"].get("default").is_none() {
        operation["responses"]["default"] = json!({
            "description": "An error.",
            "content": {problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
        });
    }
}
