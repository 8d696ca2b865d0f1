//! A member's chat is for its author, and for owners and admins. To anyone else it does not exist.

use sea_orm::{ColumnTrait, Condition};

use crate::api::extract::InOrg;
use crate::features::auth::permission::{ManageConversations, Permission};
use crate::model::enums::Source;
use crate::model::ids::CallerId;

/// The only author whose chats this user may read, or `None` if they may read all.
pub fn only_author<P: Permission>(org: &InOrg<P>) -> Option<CallerId> {
    (!org.rights.has::<ManageConversations>()).then_some(CallerId::of_member(org.login.user.id))
}

/// The rows that this user may read, of a table that has these two columns.
pub fn readable<P: Permission, C: ColumnTrait>(org: &InOrg<P>, source: C, caller_id: C) -> Condition {
    match only_author(org) {
        Some(author) => Condition::any().add(source.ne(Source::Chat)).add(caller_id.eq(author)),
        None => Condition::all(),
    }
}
