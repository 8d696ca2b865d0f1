//! The OAuth authorization server's routes, and those that manage its clients and consents.

mod authorize;
mod clients;
mod consents;
pub(crate) mod metadata;
mod token;

use utoipa_actix_web::service_config::ServiceConfig;

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.configure(metadata::configure).configure(authorize::configure).configure(token::configure);
    config.configure(clients::configure).configure(consents::configure);
}
