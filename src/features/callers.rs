//! The names under which reports show keys, members and the users of an issuer.

use sea_orm::sea_query::OnConflict;
use sea_orm::{ConnectionTrait, EntityTrait, IntoActiveModel};

use crate::base::error::Result;
use crate::store::entity::caller;

/// Adds a caller, or changes its name.
pub(super) async fn name_caller(db: &impl ConnectionTrait, caller: caller::Model) -> Result<()> {
    let rename =
        OnConflict::columns([caller::Column::OrgId, caller::Column::Id]).update_column(caller::Column::Name).to_owned();
    caller::Entity::insert(caller.into_active_model()).on_conflict(rename).exec_without_returning(db).await?;
    Ok(())
}
