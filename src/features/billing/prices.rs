//! Price lists. Each change to the platform's adds a row, and the newest is in force. An organization can have its own.

use std::collections::BTreeMap;

use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::error::Result;
use crate::base::json;
use crate::base::schema::field_type;
use crate::base::validate::{self, MAX_AMOUNT_MICROS, Micros};
use crate::model::ids::OrgId;
use crate::model::tariff::Tariff;
use crate::store::{json_param, json_row, json_rows, sql};

const MAX_PRICED_MODELS: usize = 1000;

field_type!(
    ModelPrices = {
        ModelPrice;
        MAX_PRICED_MODELS
    }
);

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// The fee for each turn.
    #[schema(value_type = Micros)]
    pub run_micros: i64,
    #[schema(value_type = Micros)]
    pub tool_call_micros: i64,
    /// For a model that `models` does not list.
    pub default_model: ModelPrice,
    #[serde(default)]
    #[schema(value_type = ModelPrices)]
    pub models: BTreeMap<String, ModelPrice>,
}

/// Micro-dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelPrice {
    #[schema(value_type = Micros)]
    pub input_micros_per_mtok: i64,
    /// For input that the provider read from its cache. It cannot be more than the price of other input, its default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Micros>)]
    pub cached_input_micros_per_mtok: Option<i64>,
    #[schema(value_type = Micros)]
    pub output_micros_per_mtok: i64,
}

impl Prices {
    pub fn tariff(&self, model: Option<&str>) -> Tariff {
        // Tokens that an agent with no model of ours reports are its own word, and are not charged for.
        let Some(name) = model else {
            return Tariff {
                run_micros: self.run_micros,
                tool_call_micros: self.tool_call_micros,
                ..Tariff::default()
            };
        };
        let price = self.models.get(name).unwrap_or(&self.default_model);
        Tariff {
            run_micros: self.run_micros,
            tool_call_micros: self.tool_call_micros,
            input_micros_per_mtok: price.input_micros_per_mtok,
            cached_input_micros_per_mtok: price.cached_input_micros_per_mtok,
            output_micros_per_mtok: price.output_micros_per_mtok,
        }
    }

    fn check(&self) -> Result<()> {
        let amount = |field: &str, micros| validate::range(field, micros, 0, MAX_AMOUNT_MICROS);
        validate::count("models", self.models.len(), MAX_PRICED_MODELS)?;
        amount("run_micros", self.run_micros)?;
        amount("tool_call_micros", self.tool_call_micros)?;
        let listed = self.models.iter().map(|(name, price)| (format!("models.{name}"), price));
        for (path, price) in listed.chain([("default_model".to_owned(), &self.default_model)]) {
            amount(&format!("{path}.input_micros_per_mtok"), price.input_micros_per_mtok)?;
            let cached_micros = price.cached_input_micros_per_mtok.unwrap_or(0);
            validate::range(
                &format!("{path}.cached_input_micros_per_mtok"),
                cached_micros,
                0,
                price.input_micros_per_mtok,
            )?;
            amount(&format!("{path}.output_micros_per_mtok"), price.output_micros_per_mtok)?;
        }
        Ok(())
    }
}

pub(crate) async fn current(db: &impl ConnectionTrait) -> Result<Prices> {
    let stored: serde_json::Value =
        json_row(db, sql("SELECT prices::text FROM price_list ORDER BY id DESC LIMIT 1", [])).await?;
    Ok(json::lenient(stored)?)
}

pub(crate) async fn replace(db: &impl ConnectionTrait, prices: &Prices) -> Result<()> {
    prices.check()?;
    db.execute_raw(sql("INSERT INTO price_list (prices) VALUES ($1::jsonb)", [json_param(prices)])).await?;
    Ok(())
}

pub(crate) async fn own(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Option<Prices>> {
    let find = sql("SELECT prices::text FROM org_price_list WHERE org_id = $1", [org_id.into()]);
    let stored: Option<serde_json::Value> = json_rows(db, find).await?.pop();
    Ok(stored.map(json::lenient).transpose()?)
}

pub(crate) async fn paid_by(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Prices> {
    match own(db, org_id).await? {
        Some(prices) => Ok(prices),
        None => current(db).await,
    }
}

pub(crate) async fn replace_own(db: &impl ConnectionTrait, org_id: OrgId, prices: &Prices) -> Result<()> {
    const REPLACE: &str = "
        INSERT INTO org_price_list (org_id, prices) VALUES ($1, $2::jsonb)
        ON CONFLICT (org_id) DO UPDATE SET id = DEFAULT, prices = excluded.prices";
    prices.check()?;
    db.execute_raw(sql(REPLACE, [org_id.into(), json_param(prices)])).await?;
    Ok(())
}

pub(crate) async fn delete_own(db: &impl ConnectionTrait, org_id: OrgId) -> Result<()> {
    db.execute_raw(sql("DELETE FROM org_price_list WHERE org_id = $1", [org_id.into()])).await?;
    Ok(())
}
