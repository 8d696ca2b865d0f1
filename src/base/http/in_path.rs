//! The parameters that a route's path can have, for the `params(...)` of its `#[utoipa::path]`.

use utoipa::IntoParams;
use utoipa::openapi::Required;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};

use crate::base::schema;

macro_rules! parameters {
    ($($marker:ident $name:literal: $schema:expr;)*) => {$(
        pub(crate) enum $marker {}

        impl IntoParams for $marker {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                let parameter = ParameterBuilder::new().name($name).parameter_in(ParameterIn::Path);
                vec![parameter.required(Required::True).schema(Some($schema)).build()]
            }
        }
    )*};
}

parameters! {
    Approval "approval": schema::uuid();
    Base "base": schema::uuid();
    Caller "caller": schema::uuid();
    Client "client": schema::uuid();
    Consent "consent": schema::uuid();
    Config "config": schema::string();
    Connector "connector": schema::uuid();
    Conversation "conversation": schema::uuid();
    Delivery "delivery": schema::uuid();
    Document "document": schema::uuid();
    File "file": schema::uuid();
    Identity "identity": schema::uuid();
    Invitation "invitation": schema::uuid();
    Key "key": schema::uuid();
    Login "login": schema::uuid();
    Month "month": schema::string().pattern(Some("^[0-9]{4}-(0[1-9]|1[0-2])$"));
    Number "number": schema::string().pattern(Some("^[0-9]+$"));
    ServiceToken "service_token": schema::uuid();
    Org "org": schema::uuid();
    Provider "provider": schema::uuid();
    Resource "resource": schema::uuid();
    SigningKey "signing_key": schema::uuid();
    Slug "slug": schema::string();
    Task "task": schema::uuid();
    TopUp "top_up": schema::uuid();
    User "user": schema::uuid();
}
