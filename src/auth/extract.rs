//! Extractors that hand a handler a person who is already authorised.

use std::marker::PhantomData;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use uuid::Uuid;

use super::logins::{self, Login};
use super::permission::{Permission, Standing};
use crate::audit::Change;
use crate::db::Db;
use crate::entity::user;
use crate::error::{Code, Error, Result};
use crate::http::{PathParams, app_of, credential};
use crate::limits::turns::Turns;
use crate::memory;
use crate::secrets::TokenHash;
use crate::telemetry::visit;

/// Shares out the connections that the management routes use.
pub struct ManagementTurns {
    /// A request's first query. It queues behind the requests already let in, so a flood enters as fast as it leaves.
    logins: Turns<TokenHash>,
    /// An organization's changes take its lock one by one, and wait for it here without a connection.
    pub changes: Turns,
}

impl Default for ManagementTurns {
    fn default() -> Self {
        Self { logins: Turns::new(4), changes: Turns::new(1) }
    }
}

impl FromRequest for Login {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let (app, token) = (app_of(request), credential(request));
        Box::pin(async move {
            let token = token.ok_or_else(logins::login_required)?.hash();
            app.health.check()?;
            let _turn = app.management_turns.logins.take(token).await?;
            logins::find(&app.db, token).await
        })
    }
}

pub struct PlatformAdmin(pub user::Model);

impl FromRequest for PlatformAdmin {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let login = Login::extract(request);
        Box::pin(async move {
            let user = Some(login.await?.user).filter(|user| user.platform_admin);
            user.inspect(|admin| memory::charge_to(admin.id))
                .map(Self)
                .ok_or_else(|| Error::new(Code::Forbidden, "This needs a platform admin."))
        })
    }
}

/// Someone with the permission `P` in the organization that the path's `{org}` names.
pub struct InOrg<P> {
    pub id: Uuid,
    pub login: Login,
    pub standing: Standing,
    changes: Turns,
    permission: PhantomData<P>,
}

impl<P> InOrg<P> {
    pub async fn change(&self, db: &Db) -> Result<Change> {
        let _turn = self.changes.take(self.id).await?;
        self.confirmed(Change::in_org(db, &self.login.user, self.id).await?).await
    }

    /// See [`Change::unlocked`].
    pub async fn slow_change(&self, db: &Db) -> Result<Change> {
        self.confirmed(Change::unlocked(db, &self.login.user, self.id).await?).await
    }

    /// The role is read again, since a request can be held open past a removal.
    async fn confirmed(&self, change: Change) -> Result<Change> {
        if Standing::of(&change.txn, &self.login.user, self.id).await? != self.standing {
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
            let (app, login) = (app_of(&request), Login::extract(&request).await?);
            let id = PathParams(request).id("org", "organization")?;
            let standing = Standing::of(&app.db, &login.user, id).await?;
            visit::note_org(id);
            standing.require::<P>()?;
            memory::charge_to(id);
            Ok(Self { id, login, standing, changes: app.management_turns.changes.clone(), permission: PhantomData })
        })
    }
}
