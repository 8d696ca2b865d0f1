//! Whoever uses the management API: a person who is logged in, or a service token.

use super::logins::{self, Login};
use super::service_tokens::{self, ServiceToken};
use crate::base::error::{Code, Error, Result};
use crate::base::secrets::Secret;
use crate::model::ids::{CallerId, OrgId};
use crate::store::Db;
use crate::store::change::Actor;
use crate::store::entity::user;

#[derive(Clone)]
pub(crate) enum Principal {
    Person(Login),
    Token(ServiceToken),
}

impl Principal {
    pub(crate) fn could_be(credential: &Secret) -> bool {
        [logins::TOKEN_PREFIX, service_tokens::TOKEN_PREFIX]
            .iter()
            .any(|prefix| credential.expose().starts_with(prefix))
    }

    pub(crate) async fn find(db: &Db, credential: &Secret) -> Result<Self> {
        if credential.expose().starts_with(service_tokens::TOKEN_PREFIX) {
            service_tokens::find_live(db, credential.hash()).await.map(Self::Token)
        } else {
            logins::find(db, credential.hash()).await.map(Self::Person)
        }
    }

    /// The person, or the token's maker.
    pub(crate) fn user(&self) -> &user::Model {
        match self {
            Self::Person(login) => &login.user,
            Self::Token(token) => &token.maker,
        }
    }

    /// Set for an organization's token, and for a login by single sign-on. They open no other.
    pub(crate) fn only_org(&self) -> Option<OrgId> {
        match self {
            Self::Person(login) => login.sso_org_id,
            Self::Token(token) => token.row.org_id,
        }
    }

    pub(crate) fn is_platform_admin(&self) -> bool {
        self.user().platform_admin && self.only_org().is_none()
    }

    pub(crate) fn person(&self) -> Result<&Login> {
        match self {
            Self::Person(login) => Ok(login),
            Self::Token(_) => Err(Error::new(Code::Forbidden, "This needs a person's login, and not a service token.")),
        }
    }

    /// The author of its own chats. A token has none, and does not get its maker's.
    pub(crate) fn caller_id(&self) -> CallerId {
        match self {
            Self::Person(login) => CallerId::of_member(login.user.id),
            Self::Token(token) => CallerId::from_uuid(token.row.id.into()),
        }
    }
}

impl From<&Principal> for Actor {
    fn from(principal: &Principal) -> Self {
        match principal {
            Principal::Person(login) => (&login.user).into(),
            Principal::Token(token) => Self::token(&token.row),
        }
    }
}
