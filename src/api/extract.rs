//! Extractors that hand a handler a person who is already authorised.

use std::marker::PhantomData;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;

use super::app::app_of;
use crate::base::error::{Code, Error, Result};
use crate::base::http::{PathParams, credential};
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::memory;
use crate::base::telemetry::request_trace;
use crate::features::auth::logins::{self, Login};
use crate::features::auth::permission::{OrgRights, Permission};
use crate::model::ids::OrgId;
use crate::store::Db;
use crate::store::change::Change;
use crate::store::entity::user;

impl FromRequest for Login {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let app = app_of(request);
        let token = credential(request);
        Box::pin(async move {
            let token = token.ok_or_else(logins::login_required)?.hash();
            app.health.check()?;
            let _permit = app.management_limits.logins.take(token).await?;
            logins::find(&app.db, token).await
        })
    }
}

pub(crate) struct PlatformAdmin(pub(crate) user::Model);

impl FromRequest for PlatformAdmin {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let login = Login::extract(request);
        Box::pin(async move {
            let user = login.await?.user;
            if !user.platform_admin {
                return Err(Error::new(Code::Forbidden, "This needs a platform admin."));
            }
            memory::charge_to(user.id);
            Ok(Self(user))
        })
    }
}

/// Someone with the permission `P` in the organization that the path's `{org}` names.
pub(crate) struct InOrg<P> {
    pub(crate) id: OrgId,
    pub(crate) login: Login,
    pub(crate) rights: OrgRights,
    changes: KeyedSemaphore<OrgId>,
    permission: PhantomData<P>,
}

impl<P> InOrg<P> {
    /// Starts an audited transaction that holds the organization's lock.
    pub(crate) async fn change(&self, db: &Db) -> Result<Change> {
        let _permit = self.changes.take(self.id).await?;
        self.confirmed(Change::in_org(db, &self.login.user, self.id).await?).await
    }

    /// Starts one without the lock. See [`Change::unlocked`].
    pub(super) async fn slow_change(&self, db: &Db) -> Result<Change> {
        self.confirmed(Change::unlocked(db, &self.login.user, self.id).await?).await
    }

    /// Reads the role again, since a client can hold a request open until after it has been removed or demoted.
    async fn confirmed(&self, change: Change) -> Result<Change> {
        if OrgRights::of(&change.txn, &self.login.user, self.id).await? != self.rights {
            return Err(Error::new(Code::Forbidden, "Your role changed while this request was under way."));
        }
        Ok(change)
    }
}

impl<P: Permission> FromRequest for InOrg<P> {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let app = app_of(&request);
            let login = Login::extract(&request).await?;
            let id = PathParams(request).id("org", "organization")?;
            let rights = OrgRights::of(&app.db, &login.user, id).await?;
            request_trace::note_org(id);
            rights.require::<P>()?;
            memory::charge_to(id);
            Ok(Self { id, login, rights, changes: app.management_limits.changes.clone(), permission: PhantomData })
        })
    }
}
