//! Which conversations, tasks and approvals a member may read.
//!
//! What came through a door with private conversations, as a chat does, is for its author and for owners and admins.
//! To anyone else it does not exist.

use sea_orm::ActiveEnum;
use sea_orm::sea_query::Expr;

use crate::features::auth::permission::{ManageConversations, OrgRights};
use crate::model::door::private_sources;
use crate::model::ids::{CallerId, OrgId};

/// A member who reads an organization's conversations.
#[derive(Clone, Copy)]
pub(crate) struct Viewer {
    pub(crate) org_id: OrgId,
    /// The only author whose private conversations they may read, or `None` if they may read everybody's.
    pub(crate) only_author: Option<CallerId>,
}

impl Viewer {
    pub(crate) fn new(org_id: OrgId, own_id: CallerId, rights: OrgRights) -> Self {
        let only_author = if rights.has::<ManageConversations>() { None } else { Some(own_id) };
        Self { org_id, only_author }
    }

    /// [`readable_sql`] as a filter, for a table with the columns `source` and `caller_id`.
    pub(crate) fn readable(self) -> Expr {
        Expr::cust_with_values(readable_sql("source", "$1"), [self.only_author])
    }
}

/// The rule, as a condition on a row that has a `caller_id`. `source` is the SQL for the row's source, and
/// `only_author` is the placeholder to which [`Viewer::only_author`] is bound.
pub(crate) fn readable_sql(source: &str, only_author: &str) -> String {
    let private = private_sources().map(|source| source.to_value()).collect::<Vec<_>>().join(",");
    format!("({only_author} IS NULL OR {source} <> ALL('{{{private}}}') OR caller_id = {only_author})")
}
