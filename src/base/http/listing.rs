//! Lists: their query strings and their pages.

use std::collections::BTreeMap;
use std::future::{Ready, ready};
use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use sea_orm::sea_query::ValueType;
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, ModelTrait, QueryFilter, QueryOrder, QuerySelect, Select,
    Value as SqlValue,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use crate::base::error::{Error, Result};
use crate::base::schema::{self, field_type};
use crate::base::{json, validate};

const DEFAULT_LIMIT: u64 = 100;
const MAX_LIMIT: u64 = 1000;

field_type!(PageLimit = schema::int64(1, MAX_LIMIT).default(Some(DEFAULT_LIMIT.into())));

#[derive(Serialize, ToSchema)]
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last one.
    pub(crate) next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Paging {
    /// Items on a page.
    #[param(value_type = Option<PageLimit>, inline)]
    limit: Option<u64>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

impl Paging {
    /// For a protocol that has a cursor and no limit.
    pub(crate) fn after(cursor: Option<String>) -> Self {
        Self { limit: None, cursor }
    }

    pub(crate) fn limit(&self) -> u64 {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    pub(crate) fn at_most(self, max: u64) -> Self {
        Self { limit: Some(self.limit().min(max)), ..self }
    }

    pub(crate) fn cursor<K: FromStr>(&self) -> Result<Option<K>> {
        let parse = |text: &String| text.parse().map_err(|_| Error::invalid("cursor", "is not one that we gave"));
        self.cursor.as_ref().map(parse).transpose()
    }

    /// One page in falling order of `key`, a column of type `K`. Ids rise with time, so that is newest first.
    pub(crate) async fn newest_first<K, E>(
        &self,
        db: &impl ConnectionTrait,
        rows: Select<E>,
        key: E::Column,
    ) -> Result<Page<E::Model>>
    where
        K: FromStr + ToString + Into<SqlValue> + ValueType,
        E: EntityTrait,
    {
        let rows = match self.cursor::<K>()? {
            Some(cursor) => rows.filter(key.lt(cursor)),
            None => rows,
        };
        let items = rows.order_by_desc(key).limit(self.limit() + 1).all(db).await?;
        Ok(self.cut(items, |last| K::unwrap(last.get(key)).to_string()))
    }

    /// Makes a page from up to `limit + 1` items. The extra one only shows that there are more.
    pub(crate) fn cut<T>(&self, mut items: Vec<T>, cursor_of: impl FnOnce(&T) -> String) -> Page<T> {
        let more = items.len() as u64 > self.limit();
        items.truncate(self.limit() as usize);
        Page { next_cursor: items.last().filter(|_| more).map(cursor_of), items }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoFilter {}

/// A query string, read when the handler asks, so that authentication answers first.
pub(crate) struct Query(String);

impl Query {
    pub(crate) fn paging(&self) -> Result<Paging> {
        self.filtered::<NoFilter>().map(|(paging, _)| paging)
    }

    /// Takes out the parameters whose names start with `prefix`, and gives them without it.
    pub(crate) fn take_prefixed(&mut self, prefix: &str) -> Result<BTreeMap<String, String>> {
        let mut taken = BTreeMap::new();
        let mut rest = url::form_urlencoded::Serializer::new(String::new());
        for (name, value) in url::form_urlencoded::parse(self.0.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            let Some(short) = name.strip_prefix(prefix) else {
                rest.append_pair(&name, &value);
                continue;
            };
            if taken.insert(short.to_owned(), value.into_owned()).is_some() {
                return Err(Error::invalid(name, "is given more than once"));
            }
        }
        self.0 = rest.finish();
        Ok(taken)
    }

    /// An empty value counts as left out.
    pub(crate) fn filtered<F: DeserializeOwned>(&self) -> Result<(Paging, F)> {
        let mut paging = Paging { limit: None, cursor: None };
        let mut filter = Map::new();
        for (name, value) in url::form_urlencoded::parse(self.0.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            validate::storable(&name, &value)?;
            match &*name {
                "limit" => paging.limit = Some(validate::range("limit", value.parse().unwrap_or(0), 1, MAX_LIMIT)?),
                "cursor" => paging.cursor = Some(value.into_owned()),
                _ if filter.contains_key(&*name) => return Err(Error::invalid(name, "is given more than once")),
                _ => drop(filter.insert(name.into_owned(), value.into())),
            }
        }
        Ok((paging, json::typed(Value::Object(filter), "query")?))
    }
}

impl FromRequest for Query {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Ok(Self(request.query_string().to_owned())))
    }
}
