//! What a usage report can be grouped by, and the fields that each group gives its rows.

use super::groups;
use crate::base::error::{Error, Result};
use crate::base::schema::field_type;
use crate::model::labels;

/// It starts the name of a label's group, field and filter.
pub(crate) const LABEL_PREFIX: &str = "label:";
const MAX_LABEL_GROUPS: usize = 5;

/// A deleted organization's keys are erased, so a key with no row counts too.
const KEY_REVOKED: &str = "
    c.kind IS NOT DISTINCT FROM 'key' AND NOT EXISTS (SELECT FROM api_key k WHERE k.id = g.caller_id AND k.revoked_at IS NULL)";
const SUBJECT: &str = "CASE WHEN c_then.name IS NULL THEN c.subject ELSE c_then.subject END";

/// A field of the report, and where it comes from.
pub(super) type Field = (&'static str, &'static str);

pub(super) struct Dimension {
    pub(super) name: &'static str,
    /// The columns that rows are grouped by.
    pub(super) key: &'static [&'static str],
    /// Where its names are, for the grouped row `g`: the table, its alias, the organization and the id.
    named_in: Option<[&'static str; 4]>,
    pub(super) fields: &'static [Field],
    /// A CSV file has these after the totals.
    pub(super) last_fields: &'static [Field],
}

impl Dimension {
    const fn unnamed(name: &'static str, key: &'static [&'static str], fields: &'static [Field]) -> Self {
        Self { name, key, named_in: None, fields, last_fields: &[] }
    }

    /// Brings in its names as they are now and, as `ALIAS_then`, as they were at the last turn of `g` if they differ.
    pub(super) fn join(&self) -> String {
        let Some([table, alias, org_id, id]) = self.named_in else { return String::new() };
        let of_org = if table == "caller" { format!("AND {alias}.org_id = {org_id}") } else { String::new() };
        format!(
            "LEFT JOIN {table} {alias} ON {alias}.id = {id} {of_org} LEFT JOIN LATERAL (
                SELECT * FROM former_name f WHERE f.org_id = {org_id} AND f.id = {id} AND f.until > g.last_at
                ORDER BY f.until LIMIT 1
            ) {alias}_then ON true"
        )
    }
}

static DIMENSIONS: [Dimension; 8] = [
    Dimension::unnamed("source", &["source"], &[("source", "g.source")]),
    Dimension {
        name: "agent",
        key: &["agent_id"],
        named_in: Some(["agent", "a", "a.org_id", "g.agent_id"]),
        fields: &[("agent", "a.slug"), ("agent_name", "coalesce(a_then.name, a.name)")],
        last_fields: &[("agent_deleted", "a.deleted_at IS NOT NULL")],
    },
    Dimension {
        name: "caller",
        key: &["caller_id", "org_id"],
        named_in: Some(["caller", "c", "g.org_id", "g.caller_id"]),
        fields: &[
            ("caller", "g.caller_id"),
            ("caller_kind", "c.kind"),
            ("caller_name", "coalesce(c_then.name, c.name)"),
            ("issuer", "c.issuer"),
            ("user", SUBJECT),
            ("actor", "coalesce(c_then.actor, c.actor)"),
        ],
        last_fields: &[("key_revoked", KEY_REVOKED), ("subject", SUBJECT)],
    },
    Dimension::unnamed("model", &["model"], &[("model", "g.model")]),
    Dimension::unnamed("day", &["day"], &[("day", "g.day")]),
    Dimension {
        name: "org",
        key: &["org_id"],
        named_in: Some(["org", "o", "g.org_id", "g.org_id"]),
        fields: &[("org", "o.id"), ("org_name", "coalesce(o_then.name, o.name)")],
        last_fields: &[],
    },
    Dimension::unnamed("user", &["end_user"], &[("user", "g.end_user")]),
    // Only so that an error lists it. `Groups::named` reads labels itself.
    Dimension::unnamed("label:NAME", &[], &[]),
];

field_type!(pub(crate) GroupNames = {
    let label = format!("{LABEL_PREFIX}{}", labels::NAME_PATTERN);
    let names = DIMENSIONS.each_ref().map(|group| if group.key.is_empty() { label.as_str() } else { group.name });
    groups::schema(&names)
});

pub(super) enum Group {
    Fixed(&'static Dimension),
    Label(String),
}

impl Group {
    fn name(&self) -> String {
        match self {
            Self::Fixed(dimension) => dimension.name.to_owned(),
            Self::Label(name) => format!("{LABEL_PREFIX}{name}"),
        }
    }
}

/// A report's groups, in the order in which they were named.
pub(crate) struct Groups(pub(super) Vec<Group>);

impl Groups {
    /// One that comes twice counts once.
    pub(crate) fn named(list: &str) -> Result<Self> {
        let mut groups = Self(Vec::new());
        for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            if groups.has(name) {
                continue;
            }
            if let Some(label) = name.strip_prefix(LABEL_PREFIX) {
                labels::check_name("group_by", label)?;
                if groups.label_count() == MAX_LABEL_GROUPS {
                    return Err(Error::invalid("group_by", format!("can have at most {MAX_LABEL_GROUPS} labels")));
                }
                groups.0.push(Group::Label(label.to_owned()));
            } else {
                groups.0.extend(groups::named(name, &DIMENSIONS, |group| group.name)?.into_iter().map(Group::Fixed));
            }
        }
        Ok(groups)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|group| group.name() == name)
    }

    pub(super) fn label_count(&self) -> usize {
        self.0.iter().filter(|group| matches!(group, Group::Label(_))).count()
    }

    fn dimensions(&self) -> impl Iterator<Item = &'static Dimension> {
        self.0.iter().filter_map(|group| if let Group::Fixed(dimension) = group { Some(*dimension) } else { None })
    }

    /// Each field's name and SQL. The group at index `n`, if it is a label, is read from `g.label_n`.
    pub(crate) fn fields(&self) -> Vec<(String, String)> {
        let mut fields = Vec::new();
        for (index, group) in self.0.iter().enumerate() {
            let Group::Fixed(dimension) = group else {
                fields.push((group.name(), format!("g.label_{index}")));
                continue;
            };
            for (name, value) in dimension.fields {
                // The end user takes this field from a JWT's subject, which is in `subject` too.
                if (dimension.name, *name) != ("caller", "user") || !self.has("user") {
                    fields.push(((*name).to_owned(), (*value).to_owned()));
                }
            }
        }
        fields
    }

    pub(crate) fn last_fields(&self) -> impl Iterator<Item = Field> {
        self.dimensions().flat_map(|dimension| dimension.last_fields).copied()
    }

    /// The arguments of `json_build_object` for all of the fields. A label's name has no character that needs quoting.
    pub(super) fn json_arguments(&self) -> Vec<String> {
        let first = self.fields().into_iter().map(|(name, value)| format!("'{name}', {value}"));
        first.chain(self.last_fields().map(|(name, value)| format!("'{name}', {value}"))).collect()
    }

    pub(super) fn joins(&self) -> String {
        self.dimensions().map(Dimension::join).collect::<Vec<_>>().join(" ")
    }
}
