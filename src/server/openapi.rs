//! The OpenAPI document: what is true of the whole API, to which each route adds itself.

use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{ComponentsBuilder, InfoBuilder, OpenApi, OpenApiBuilder, SecurityRequirement, Server};

use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;

pub(crate) fn describe(routes: fn(&mut Routes)) -> OpenApi {
    let mut document = without_routes();
    routes(&mut Routes::Described(&mut document));
    document
}

fn without_routes() -> OpenApi {
    let info = InfoBuilder::new()
        .title("Portico")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(env!("CARGO_PKG_DESCRIPTION")));
    let login = bearer("A token from /api/v1/auth/login, or a service token.");
    let jwt = bearer("From a trusted issuer.").bearer_format("JWT");
    let key = bearer(
        "An API key that is granted to the agent, or an OAuth access token for one. `X-API-Key` can carry a key too.",
    );
    let client = HttpBuilder::new()
        .scheme(HttpAuthScheme::Basic)
        .description(Some("An OAuth client's id and secret, or a key's."));
    let components = ComponentsBuilder::new()
        .schema_from::<Problem>()
        .security_scheme("login", SecurityScheme::Http(login.build()))
        .security_scheme("client", SecurityScheme::Http(client.build()))
        .security_scheme("jwt", SecurityScheme::Http(jwt.build()))
        .security_scheme("key", SecurityScheme::Http(key.build()));
    OpenApiBuilder::new()
        .info(info)
        // Relative to /api/openapi.json, so that it holds behind any host or path prefix.
        .servers(Some([Server::new("..")]))
        // A route needs a login unless it declares its own `security`.
        .security(Some([SecurityRequirement::new("login", Vec::<String>::new())]))
        .components(Some(components.build()))
        .build()
}

fn bearer(description: &str) -> HttpBuilder {
    HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(description))
}
