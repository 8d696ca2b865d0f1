//! The columns of FinOps FOCUS 1.2: every mandatory one, those that apply of the rest, and ours under `x_`.

use chrono::{Datelike, Days, Months, NaiveDate};
use serde_json::Value;

use super::export::{Column, copied, cost_in_dollars};

/// A charge is one day's runs of one agent, for one caller and model.
pub(crate) const GROUPS: &str = "day,org,agent,source,caller,model";

fn fixed(heading: &'static str, text: &'static str) -> Column {
    (heading, Box::new(move |_| text.to_owned()))
}

fn time(heading: &'static str, from_day: fn(NaiveDate) -> NaiveDate) -> Column {
    let fill = move |row: &Value| {
        let day = row["day"].as_str().and_then(|day| day.parse().ok());
        day.map(|day| format!("{}T00:00:00Z", from_day(day))).unwrap_or_default()
    };
    (heading, Box::new(fill))
}

fn first_of_month(day: NaiveDate) -> NaiveDate {
    day - Days::new(day.day0().into())
}

/// Written with a point, since readers that guess a column's type expect a decimal here.
fn quantity(heading: &'static str) -> Column {
    (heading, Box::new(|row| format!("{}.0", row["runs"])))
}

pub(crate) fn columns() -> Vec<Column> {
    vec![
        cost_in_dollars("BilledCost"),
        copied("BillingAccountId", "org"),
        copied("BillingAccountName", "org_name"),
        fixed("BillingCurrency", "USD"),
        time("BillingPeriodEnd", |day| first_of_month(day) + Months::new(1)),
        time("BillingPeriodStart", first_of_month),
        fixed("ChargeCategory", "Usage"),
        fixed("ChargeClass", ""),
        fixed("ChargeDescription", "Agent runs with their tokens and tool calls"),
        fixed("ChargeFrequency", "Usage-Based"),
        time("ChargePeriodEnd", |day| day + Days::new(1)),
        time("ChargePeriodStart", |day| day),
        quantity("ConsumedQuantity"),
        fixed("ConsumedUnit", "Runs"),
        cost_in_dollars("ContractedCost"),
        cost_in_dollars("EffectiveCost"),
        fixed("InvoiceId", ""),
        fixed("InvoiceIssuerName", "Portico"),
        cost_in_dollars("ListCost"),
        quantity("PricingQuantity"),
        fixed("PricingUnit", "Runs"),
        fixed("ProviderName", "Portico"),
        fixed("PublisherName", "Portico"),
        copied("ResourceId", "agent"),
        copied("ResourceName", "agent_name"),
        fixed("ResourceType", "Agent"),
        fixed("ServiceCategory", "AI and Machine Learning"),
        fixed("ServiceName", "Portico"),
        fixed("ServiceSubcategory", "AI Platforms"),
        copied("x_Source", "source"),
        copied("x_CallerId", "caller"),
        copied("x_CallerName", "caller_name"),
        copied("x_Actor", "actor"),
        copied("x_Model", "model"),
        copied("x_InputTokens", "input_tokens"),
        copied("x_OutputTokens", "output_tokens"),
        copied("x_ToolCalls", "tool_calls"),
    ]
}
