//! Extractors that hand a handler a person or a service token that is already authorised.

use std::marker::PhantomData;

use actix_web::dev::Payload;
use actix_web::http::Method;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;

use super::app::app_of;
use crate::base::error::{Code, Error, Result};
use crate::base::http::{PathParams, credential};
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::memory;
use crate::base::telemetry::request_trace;
use crate::features::access::limits;
use crate::features::auth::logins::{self, Login};
use crate::features::auth::permission::{OrgRights, Permission, ReadBasics};
use crate::features::auth::principal::Principal;
use crate::features::orgs;
use crate::model::ids::OrgId;
use crate::store::Db;
use crate::store::change::Change;

impl FromRequest for Principal {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let app = app_of(request);
        let token = credential(request);
        Box::pin(async move {
            let token = token.ok_or_else(logins::login_required)?;
            app.health.check()?;
            let _permit = app.management_limits.logins.take(token.hash()).await?;
            Self::find(&app.db, &token).await
        })
    }
}

impl FromRequest for Login {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let principal = Principal::extract(request);
        Box::pin(async move { principal.await?.person().cloned() })
    }
}

pub(crate) struct PlatformAdmin(pub(crate) Principal);

impl PlatformAdmin {
    /// Starts an audited transaction that belongs to no organization.
    pub(crate) async fn change(&self, db: &Db) -> Result<Change> {
        Change::platform(db, &self.0).await
    }
}

impl FromRequest for PlatformAdmin {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let principal = Principal::extract(request);
        Box::pin(async move {
            let principal = principal.await?;
            if !principal.is_platform_admin() {
                return Err(Error::new(Code::Forbidden, "This needs a platform admin."));
            }
            memory::charge_to(principal.user().id);
            Ok(Self(principal))
        })
    }
}

/// Someone who may read the accounts of the path's `{org}`. A platform admin still may once it has been deleted.
pub(crate) struct Books {
    pub(crate) id: OrgId,
}

impl FromRequest for Books {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let not_found = match InOrg::<ReadBasics>::extract(&request).await {
                Err(error) if error.code == Code::NotFound => error,
                outcome => return outcome.map(|org| Self { id: org.id }),
            };
            if !Principal::extract(&request).await?.is_platform_admin() {
                return Err(not_found);
            }
            let app = app_of(&request);
            let id = orgs::find(&app.db, PathParams(request).id("org", "organization")?).await?.id;
            request_trace::note_org(id);
            memory::charge_to(id);
            Ok(Self { id })
        })
    }
}

/// Someone with the permission `P` in the organization that the path's `{org}` names.
pub(crate) struct InOrg<P> {
    pub(crate) id: OrgId,
    pub(crate) principal: Principal,
    pub(crate) rights: OrgRights,
    changes: KeyedSemaphore<OrgId>,
    permission: PhantomData<P>,
}

impl<P> InOrg<P> {
    /// Whether a URL that they give counts as the operator's, and so may lead to a private address.
    pub(crate) fn is_operator(&self) -> bool {
        self.principal.is_platform_admin()
    }

    /// Starts an audited transaction that holds the organization's lock.
    pub(crate) async fn change(&self, db: &Db) -> Result<Change> {
        let _permit = self.changes.take(self.id).await?;
        self.confirmed(Change::in_org(db, &self.principal, self.id).await?).await
    }

    /// Starts one without the lock. See [`Change::unlocked`].
    pub(super) async fn slow_change(&self, db: &Db) -> Result<Change> {
        self.confirmed(Change::unlocked(db, &self.principal, self.id).await?).await
    }

    /// Reads the role again, since a client can hold a request open until after it has been removed or demoted.
    async fn confirmed(&self, change: Change) -> Result<Change> {
        if OrgRights::of(&change.txn, &self.principal, self.id).await? != self.rights {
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
            let principal = Principal::extract(&request).await?;
            let only_reads_or_deletes = [Method::GET, Method::DELETE].contains(request.method());
            let id = PathParams(request).id("org", "organization")?;
            let rights = OrgRights::of(&app.db, &principal, id).await?;
            request_trace::note_org(id);
            rights.require::<P>()?;
            if rights.suspended && P::CHANGES_SETTINGS && !only_reads_or_deletes {
                return Err(limits::suspended());
            }
            memory::charge_to(id);
            Ok(Self { id, principal, rights, changes: app.management_limits.changes.clone(), permission: PhantomData })
        })
    }
}
