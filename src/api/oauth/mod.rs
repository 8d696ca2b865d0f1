//! The OAuth authorization server's routes, and those that manage its clients and consents.

mod authorize;
mod clients;
mod consents;
pub(crate) mod metadata;
mod token;

use crate::base::http::routes::Routes;

pub(crate) fn configure(routes: &mut Routes) {
    routes.configure(metadata::configure).configure(authorize::configure).configure(token::configure);
    routes.configure(clients::configure).configure(consents::configure);
}
