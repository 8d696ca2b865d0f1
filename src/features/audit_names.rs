//! Names the ids and slugs in audit rows. They are looked up when the log is read, so that erasing a name reaches them.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use uuid::Uuid;

use super::agents;
use crate::base::error::Result;
use crate::model::ids::OrgId;
use crate::store::entity::audit_entry::Model;
use crate::store::{Db, json_rows, sql};

/// `$1` is the ids and `$2` the slugs. A member and a key are each a caller too, which keeps the name once they are gone.
/// A conversation's title is left out, since it is content, and more people may read the log than that.
const IN_ORG: &str = "
    SELECT id::text, name FROM caller WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM service_token WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM oauth_client WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM provider WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM connector WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM knowledge_base WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM document WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, email FROM invitation WHERE org_id = $3 AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM org WHERE id = $3
    UNION ALL SELECT slug, name FROM agent WHERE org_id = $3 AND slug = ANY($2)";
const IN_PLATFORM: &str = "
    SELECT id::text, email FROM user_account WHERE id = ANY($1) AND deleted_at IS NULL
    UNION ALL SELECT id::text, name FROM service_token WHERE org_id IS NULL AND id = ANY($1)
    UNION ALL SELECT id::text, email FROM invitation WHERE org_id IS NULL AND id = ANY($1)
    UNION ALL SELECT id::text, name FROM org WHERE id = ANY($1)
    UNION ALL SELECT slug, name FROM agent WHERE slug = ANY($2)";

pub(crate) struct Names(HashMap<String, String>);

impl Names {
    /// The rows are an organization's or, for `None`, the platform's.
    pub(crate) async fn load(db: &Db, org_id: Option<OrgId>, rows: &[Model]) -> Result<Self> {
        let texts: Vec<&str> = rows.iter().flat_map(texts_in).collect();
        let ids: Vec<Uuid> = texts.iter().filter_map(|text| text.parse().ok()).collect();
        let slugs: Vec<String> =
            texts.into_iter().filter(|text| agents::could_be_slug(text)).map(String::from).collect();
        let known = if org_id.is_some() { IN_ORG } else { IN_PLATFORM };
        let names = format!("SELECT json_build_array(id, name)::text FROM ({known}) known (id, name)");
        let found = json_rows::<(String, String)>(db, sql(&names, [ids.into(), slugs.into(), org_id.into()])).await?;
        Ok(Self(found.into_iter().collect()))
    }

    pub(crate) fn of(&self, row: &Model) -> BTreeMap<String, String> {
        texts_in(row).into_iter().filter_map(|text| Some((text.to_owned(), self.0.get(text)?.clone()))).collect()
    }
}

fn texts_in(row: &Model) -> Vec<&str> {
    let mut texts = vec![row.target.as_str()];
    let mut unread = vec![&row.detail];
    while let Some(value) = unread.pop() {
        match value {
            Value::String(text) => texts.push(text),
            Value::Array(items) => unread.extend(items),
            Value::Object(fields) => unread.extend(fields.values()),
            _ => {}
        }
    }
    texts
}
