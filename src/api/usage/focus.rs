//! The columns of FinOps FOCUS 1.2: every mandatory one, those that apply of the rest, and ours under `x_`.

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::Deserialize;
use serde_json::{Value, json};

use super::export::{cell, decimal};
use super::skus::{Line, PricedUsage};
use crate::base::error::Result;
use crate::model::end_user;

/// One row of the file.
struct Charge<'a> {
    usage: &'a Value,
    day: NaiveDate,
    line: Line,
}

type Fill = fn(&Charge) -> String;

/// New columns go at the end, so that each keeps its place.
const COLUMNS: [(&str, Fill); 53] = [
    ("BilledCost", |charge| dollars(charge.line.billed_micros)),
    ("BillingAccountId", |charge| charge.copied("org")),
    ("BillingAccountName", |charge| charge.copied("org_name")),
    ("BillingCurrency", |_| "USD".into()),
    ("BillingPeriodEnd", |charge| time(charge.month() + Months::new(1))),
    ("BillingPeriodStart", |charge| time(charge.month())),
    ("ChargeCategory", |_| "Usage".into()),
    ("ChargeClass", |_| String::new()),
    ("ChargeDescription", |charge| charge.line.sku.meter.into()),
    ("ChargeFrequency", |_| "Usage-Based".into()),
    ("ChargePeriodEnd", |charge| time(charge.day + Days::new(1))),
    ("ChargePeriodStart", |charge| time(charge.day)),
    ("ConsumedQuantity", |charge| charge.count()),
    ("ConsumedUnit", |charge| charge.line.sku.unit.into()),
    ("ContractedCost", |charge| charge.cost_at(charge.line.contracted_price_micros)),
    ("EffectiveCost", |charge| dollars(charge.line.billed_micros)),
    ("InvoiceId", |_| String::new()),
    ("InvoiceIssuerName", |_| "Portico".into()),
    ("ListCost", |charge| charge.cost_at(charge.line.list_price_micros)),
    ("PricingQuantity", |charge| charge.pricing_quantity()),
    ("PricingUnit", |charge| if charge.line.sku.is_tokens { "1000000 Tokens" } else { charge.line.sku.unit }.into()),
    ("ProviderName", |_| "Portico".into()),
    ("PublisherName", |_| "Portico".into()),
    ("ResourceId", |charge| charge.copied("agent")),
    ("ResourceName", |charge| charge.copied("agent_name")),
    ("ResourceType", |_| "Agent".into()),
    ("ServiceCategory", |_| "AI and Machine Learning".into()),
    ("ServiceName", |_| "Portico".into()),
    ("ServiceSubcategory", |_| "AI Platforms".into()),
    ("x_Source", |charge| charge.copied("source")),
    ("x_CallerId", |charge| charge.copied("caller")),
    ("x_CallerName", |charge| charge.copied("caller_name")),
    ("x_Actor", |charge| charge.copied("actor")),
    ("x_Model", |charge| charge.copied("model")),
    ("x_InputTokens", |charge| charge.total("input_tokens").to_string()),
    ("x_OutputTokens", |charge| charge.total("output_tokens").to_string()),
    ("x_ToolCalls", |charge| charge.total("tool_calls").to_string()),
    ("ContractedUnitPrice", |charge| dollars(charge.line.contracted_price_micros)),
    ("ListUnitPrice", |charge| dollars(charge.line.list_price_micros)),
    ("PricingCategory", |_| "Standard".into()),
    ("SkuId", |charge| charge.sku_id()),
    ("SkuMeter", |charge| charge.line.sku.meter.into()),
    ("SkuPriceDetails", |charge| {
        charge.priced_model().map(|model| json!({"x_Model": model}).to_string()).unwrap_or_default()
    }),
    ("SkuPriceId", |charge| charge.sku_price_id()),
    ("Tags", |charge| charge.tags()),
    ("x_User", |charge| charge.copied("user")),
    ("x_ProviderCost", |charge| dollars(charge.total("provider_cost_micros").into())),
    ("x_UnpricedRuns", |charge| charge.total("unpriced_runs").to_string()),
    ("x_SelfReportedRuns", |charge| charge.total("self_reported_runs").to_string()),
    ("x_EstimatedRuns", |charge| charge.total("estimated_runs").to_string()),
    ("x_CachedInputTokens", |charge| charge.total("cached_input_tokens").to_string()),
    ("x_CacheWriteTokens", |charge| charge.total("cache_write_tokens").to_string()),
    ("x_ReasoningTokens", |charge| charge.total("reasoning_tokens").to_string()),
];

pub(super) fn headings() -> Vec<String> {
    COLUMNS.iter().map(|(heading, _)| (*heading).to_owned()).collect()
}

/// The charges for one row of `priced_days`.
pub(super) fn records(usage: &Value) -> Result<Vec<Vec<String>>> {
    let day = NaiveDate::deserialize(&usage["day"])?;
    let charges = PricedUsage::deserialize(usage)?.lines().into_iter().map(|line| Charge { usage, day, line });
    Ok(charges.map(|charge| COLUMNS.iter().map(|(_, fill)| fill(&charge)).collect()).collect())
}

impl Charge<'_> {
    fn copied(&self, field: &str) -> String {
        cell(&self.usage[field])
    }

    /// Only the runs' row has the totals, so that each column adds up.
    fn total(&self, field: &str) -> i64 {
        if self.line.is_run() { self.usage[field].as_i64().unwrap_or(0) } else { 0 }
    }

    fn month(&self) -> NaiveDate {
        self.day - Days::new(self.day.day0().into())
    }

    /// Written with a point, since readers that guess a column's type expect a decimal here.
    fn count(&self) -> String {
        format!("{}.0", self.line.count)
    }

    fn pricing_quantity(&self) -> String {
        if self.line.sku.is_tokens { decimal(self.line.quantity_millionths(), 6) } else { self.count() }
    }

    /// The unit price times the quantity, with every digit.
    fn cost_at(&self, price_micros: i128) -> String {
        let product = price_micros * self.line.count;
        decimal(product, if self.line.sku.is_tokens { 12 } else { 6 })
    }

    fn priced_model(&self) -> Option<&str> {
        if self.line.sku.is_tokens { self.usage["model"].as_str() } else { None }
    }

    fn sku_id(&self) -> String {
        match self.priced_model() {
            Some(model) => format!("{}:{model}", self.line.sku.id),
            None => self.line.sku.id.to_owned(),
        }
    }

    /// A run whose fee is waived is the same SKU at another price.
    fn sku_price_id(&self) -> String {
        let is_free = self.line.list_price_micros == 0 && self.line.contracted_price_micros == 0;
        if is_free { format!("{}:free", self.sku_id()) } else { self.sku_id() }
    }

    fn tags(&self) -> String {
        let mut tags = self.usage["labels"].as_object().cloned().unwrap_or_default();
        if self.usage["user"].is_string() {
            tags.insert(end_user::KEY.to_owned(), self.usage["user"].clone());
        }
        if tags.is_empty() { String::new() } else { Value::from(tags).to_string() }
    }
}

fn dollars(micros: i128) -> String {
    decimal(micros, 6)
}

fn time(day: NaiveDate) -> String {
    format!("{day}T00:00:00Z")
}
