//! The names under which reports show keys, members and the users of an issuer.

use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{ConnectionTrait, EntityTrait, IntoActiveModel};

use crate::base::error::Result;
use crate::store::entity::caller;

/// Adds a caller, or changes its name. One that has been erased and calls again is named again.
pub(super) async fn name_caller(db: &impl ConnectionTrait, caller: caller::Model) -> Result<()> {
    let mut rename = OnConflict::columns([caller::Column::OrgId, caller::Column::Id]);
    rename.update_columns([caller::Column::Name, caller::Column::Subject, caller::Column::Actor]);
    rename.action_and_where(Expr::cust(
        "(caller.name, caller.subject) IS DISTINCT FROM (excluded.name, excluded.subject)",
    ));
    caller::Entity::insert(caller.into_active_model()).on_conflict(rename).exec_without_returning(db).await?;
    Ok(())
}
