//! Where each module lists its routes. One list is both served and described, so the OpenAPI document cannot drift.

use actix_web::dev::HttpServiceFactory;
use actix_web::web::ServiceConfig;
use utoipa::openapi::OpenApi;
use utoipa_actix_web::OpenApiFactory;

/// Each worker thread makes its own routes, and describing them would take most of its start-up.
pub(crate) enum Routes<'a> {
    Served(&'a mut ServiceConfig),
    Described(&'a mut OpenApi),
}

impl Routes<'_> {
    pub(crate) fn service(&mut self, route: impl HttpServiceFactory + OpenApiFactory + 'static) -> &mut Self {
        match self {
            Self::Served(config) => {
                config.service(route);
            }
            Self::Described(document) => describe(&route, document),
        }
        self
    }

    /// For what the document leaves out, such as the console's files.
    pub(crate) fn undocumented(&mut self, add: impl FnOnce(&mut ServiceConfig) -> &mut ServiceConfig) -> &mut Self {
        if let Self::Served(config) = self {
            add(config);
        }
        self
    }

    pub(crate) fn configure(&mut self, add: fn(&mut Routes)) -> &mut Self {
        add(self);
        self
    }
}

fn describe(route: &dyn OpenApiFactory, document: &mut OpenApi) {
    document.paths.merge(route.paths());
    let mut schemas = Vec::new();
    route.schemas(&mut schemas);
    document.components.get_or_insert_default().schemas.extend(schemas);
}
