//! The model's cost and the caps on it, against arithmetic that shares no code with them.

use std::collections::HashMap;

use portico::features::billing::funds::{Funds, Payer};
use portico::model::caps::{Caps, Costs, TaskCap, WantedHold};
use portico::model::ids::{AgentId, OrgId, ProviderId, QuotaId, TaskId};
use portico::model::provider_cost::{PricedModel, ProviderUse, Rates, Tiers};
use portico::model::tariff::{Tariff, Usage};
use proptest::collection::vec;
use proptest::prelude::*;
use uuid::Uuid;

use super::for_all;

const LONG_PROMPT: i64 = 60;
const TURNS: usize = 6;
/// Turn `n` is part of task `n % TASKS`, as a sub-agent's or a later turn is.
const TASKS: usize = 2;

fn rates() -> impl Strategy<Value = Rates> {
    (vec(prop_oneof![Just(0), 1..5_000_000i64], 5), 0..3i64).prop_map(|(rates, request_micros)| Rates {
        input_micros_per_mtok: rates[0],
        cached_input_micros_per_mtok: rates[1],
        cache_write_micros_per_mtok: rates[2],
        output_micros_per_mtok: rates[3],
        reasoning_micros_per_mtok: rates[4],
        request_micros,
    })
}

fn model() -> impl Strategy<Value = PricedModel> {
    (rates(), rates(), "[ab]").prop_map(|(short, long, name)| PricedModel {
        provider: ProviderId::default(),
        name,
        tiers: Some(Tiers([(0, short), (LONG_PROMPT, long)].into())),
    })
}

/// Plain, cached and cache-written input; then plain and reasoning output.
fn tokens() -> impl Strategy<Value = Usage> {
    vec(0..40i64, 5).prop_map(|counts| Usage {
        input_tokens: 1 + counts[0] + counts[1] + counts[2],
        cached_input_tokens: counts[1],
        cache_write_tokens: counts[2],
        output_tokens: counts[3] + counts[4],
        reasoning_tokens: counts[4],
        ..Usage::default()
    })
}

/// In millionths of a micro-dollar.
fn bill(model: &PricedModel, used: Usage) -> u64 {
    let rates = model.tiers.as_ref().unwrap().0[usize::from(used.input_tokens >= LONG_PROMPT)].1;
    let plain_input = used.input_tokens - used.cached_input_tokens - used.cache_write_tokens;
    (plain_input * rates.input_micros_per_mtok
        + used.cached_input_tokens * rates.cached_input_micros_per_mtok
        + used.cache_write_tokens * rates.cache_write_micros_per_mtok
        + (used.output_tokens - used.reasoning_tokens) * rates.output_micros_per_mtok
        + used.reasoning_tokens * rates.reasoning_micros_per_mtok
        + rates.request_micros * 1_000_000) as u64
}

#[test]
fn each_request_is_priced_at_its_own_rates_and_the_turn_is_rounded_up_once() {
    for_all(vec((model(), tokens()), 0..6), |requests| {
        let mut used = ProviderUse::default();
        for (model, tokens) in &requests {
            used.begin_request(model);
            used.count(model, Usage { input_tokens: 500, ..Usage::default() });
            used.count(model, *tokens);
        }
        used.end_request();
        let billed: u64 = requests.iter().map(|(model, tokens)| bill(model, *tokens)).sum();
        assert_eq!(used.cost_micros() as u64, billed.div_ceil(1_000_000));
    });
}

#[derive(Debug, Clone)]
enum Step {
    /// The model would use these tokens, of a worst case that has `spare` more of each.
    Request {
        model: PricedModel,
        tokens: Usage,
        spare: i64,
    },
    /// The run is lost, with all that it had counted of its latest request.
    Crash,
    Settle,
}

#[derive(Default, Clone)]
struct Turn {
    held: Costs,
    charged_for: Usage,
    provider: ProviderUse,
    /// What the provider has said of the request that is under way.
    answer: Option<(PricedModel, Usage)>,
}

impl Turn {
    fn hear_answer(&mut self) {
        if let Some((model, tokens)) = self.answer.take() {
            self.provider.count(&model, tokens);
            self.charged_for = self.charged_for + tokens;
        }
        self.provider.end_request();
    }
}

#[test]
fn no_order_of_requests_and_crashes_passes_a_cap() {
    let step = prop_oneof![
        4 => (model(), tokens(), 0..50i64).prop_map(|(model, tokens, spare)| Step::Request { model, tokens, spare }),
        1 => Just(Step::Crash),
        2 => Just(Step::Settle),
    ];
    let cases = (0..6_000i64, vec(0..4_000i64, TASKS), 0..2_000_000i64, vec((0..TURNS, step), 1..80));
    for_all(cases, |(budget, task_caps, token_price, steps)| {
        let payer = Payer::new(OrgId::default(), AgentId::default(), QuotaId::default(), None);
        let task_id = |task: usize| TaskId::from_uuid(Uuid::from_u128(task as u128));
        let tariff =
            Tariff { input_micros_per_mtok: token_price, output_micros_per_mtok: token_price, ..Tariff::default() };
        let mut funds = Funds::new(HashMap::from([(payer.org_id, i64::from(i32::MAX))]));
        funds.note_provider_spend(payer, 0);
        (0..TASKS).for_each(|task| funds.note_task_cost(task_id(task), 0));
        let mut turns = vec![Turn::default(); TURNS];
        // What the provider really bills and what Portico charges, by task, in millionths.
        let mut billed = [0; TASKS];
        let mut charged = [0; TASKS];

        for (number, step) in steps.into_iter().chain((0..TURNS).map(|number| (number, Step::Settle))) {
            let task = number % TASKS;
            let cap = TaskCap { task_id: task_id(task), max_micros: task_caps[task] };
            let caps = Caps { provider_budget_micros: Some(budget), tasks: vec![cap] };
            let turn = &mut turns[number];
            match step {
                Step::Request { model, tokens, spare } => {
                    turn.hear_answer();
                    let worst = Usage {
                        input_tokens: tokens.input_tokens + spare,
                        output_tokens: tokens.output_tokens + spare + 1,
                        ..Usage::default()
                    };
                    let tiers = model.tiers.as_ref().unwrap();
                    let wanted = WantedHold {
                        charge: tariff.hold_range(turn.charged_for, worst),
                        provider: turn.provider.hold_range(tiers, worst),
                    };
                    let Ok(hold) = funds.affordable_hold(payer, &caps, turn.held, wanted) else { continue };
                    funds.change_hold(payer, &caps, turn.held, hold);
                    turn.held = hold;
                    let by_charge = tariff.output_cap(turn.charged_for, worst, hold.charge_micros);
                    let output_cap = by_charge.min(turn.provider.output_cap(tiers, worst, hold.provider_micros));
                    assert!(output_cap >= 1);
                    let tokens = tokens.at_most(worst.input_tokens, output_cap);
                    turn.provider.begin_request(&model);
                    billed[task] += bill(&model, tokens);
                    turn.answer = Some((model, tokens));
                }
                Step::Crash => {
                    turn.answer = None;
                    turn.provider.lose_request(turn.held.provider_micros);
                }
                Step::Settle => {
                    turn.hear_answer();
                    let cost = Costs {
                        charge_micros: tariff.cost(turn.charged_for),
                        provider_micros: turn.provider.cost_micros(),
                    };
                    assert!(cost.provider_micros <= turn.held.provider_micros);
                    assert_eq!(funds.settle(payer, &caps, turn.held, cost), cost.charge_micros);
                    charged[task] += cost.charge_micros as u64 * 1_000_000;
                    *turn = Turn::default();
                }
            }
            assert!(billed.iter().sum::<u64>() <= budget as u64 * 1_000_000);
            assert!(billed[task] + charged[task] <= task_caps[task] as u64 * 1_000_000);
        }
    });
}
