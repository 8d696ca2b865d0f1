//! Splits a day's usage into the things that have a price, each with its quantity and its share of the charge.

use serde::Deserialize;

use crate::model::tariff::Tariff;

const MILLION: i128 = 1_000_000;

/// Turns that were charged at the same prices.
#[derive(Deserialize)]
pub(super) struct PricedUsage {
    runs: i64,
    tool_calls: i64,
    input_tokens: i64,
    cached_input_tokens: i64,
    output_tokens: i64,
    cost_micros: i64,
    prices: Tariff,
    /// Set if the organization had a price list of its own.
    list_prices: Option<Tariff>,
}

pub(super) struct Sku {
    pub(super) id: &'static str,
    pub(super) meter: &'static str,
    /// What is counted.
    pub(super) unit: &'static str,
    /// Tokens are priced by the million, and for each model.
    pub(super) is_tokens: bool,
    count: fn(&PricedUsage) -> i64,
    price_micros: fn(&Tariff) -> i64,
}

static SKUS: [Sku; 5] = [
    Sku {
        id: "run",
        meter: "Agent runs",
        unit: "Runs",
        is_tokens: false,
        count: |used| used.runs,
        price_micros: |prices| prices.run_micros,
    },
    Sku {
        id: "tool-call",
        meter: "Tool calls",
        unit: "Requests",
        is_tokens: false,
        count: |used| used.tool_calls,
        price_micros: |prices| prices.tool_call_micros,
    },
    Sku {
        id: "input-tokens",
        meter: "Input tokens",
        unit: "Tokens",
        is_tokens: true,
        count: |used| used.input_tokens - used.cached_input_tokens,
        price_micros: |prices| prices.input_micros_per_mtok,
    },
    Sku {
        id: "cached-input-tokens",
        meter: "Cached input tokens",
        unit: "Tokens",
        is_tokens: true,
        count: |used| used.cached_input_tokens,
        price_micros: |prices| prices.cached_input_micros_per_mtok.unwrap_or(prices.input_micros_per_mtok),
    },
    Sku {
        id: "output-tokens",
        meter: "Output tokens",
        unit: "Tokens",
        is_tokens: true,
        count: |used| used.output_tokens,
        price_micros: |prices| prices.output_micros_per_mtok,
    },
];

pub(super) struct Line {
    pub(super) sku: &'static Sku,
    pub(super) count: i128,
    pub(super) list_price_micros: i128,
    pub(super) contracted_price_micros: i128,
    pub(super) billed_micros: i128,
}

impl Line {
    /// In millionths of the unit that is priced.
    pub(super) fn quantity_millionths(&self) -> i128 {
        if self.sku.is_tokens { self.count } else { self.count * MILLION }
    }

    pub(super) fn is_run(&self) -> bool {
        self.sku.id == "run"
    }
}

impl PricedUsage {
    /// The runs, and then whatever else was used and has a price. What they bill adds up to the ledger's charges.
    pub(super) fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for sku in &SKUS {
            let mut line = Line {
                sku,
                count: (sku.count)(self).into(),
                list_price_micros: (sku.price_micros)(self.list_prices.as_ref().unwrap_or(&self.prices)).into(),
                contracted_price_micros: (sku.price_micros)(&self.prices).into(),
                billed_micros: 0,
            };
            line.billed_micros = line.contracted_price_micros * line.quantity_millionths() / MILLION;
            if line.is_run() || (line.count > 0 && line.list_price_micros + line.contracted_price_micros > 0) {
                lines.push(line);
            }
        }
        // Each turn's tokens were rounded up once, together. The last line that was paid for takes that.
        let rounding = i128::from(self.cost_micros) - lines.iter().map(|line| line.billed_micros).sum::<i128>();
        let last_paid = lines.iter().rposition(|line| line.contracted_price_micros > 0).unwrap_or(0);
        lines[last_paid].billed_micros += rounding;
        lines
    }
}
