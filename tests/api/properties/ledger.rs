//! Prices and holds, against arithmetic that shares no code with them.

use std::collections::HashMap;

use portico::base::error::{Code, Error};
use portico::base::validate::MAX_AMOUNT_MICROS;
use portico::features::billing::funds::{Funds, Payer};
use portico::model::caps::{Caps, Costs, WantedHold};
use portico::model::ids::{AgentId, OrgId, QuotaId};
use portico::model::tariff::{HoldRange, Tariff, Usage};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use uuid::Uuid;

use super::for_all;

fn tariff(highest: i64) -> impl Strategy<Value = Tariff> {
    let price = || prop_oneof![Just(0), 1..2_000i64, 1..20_000_000i64, 1..=highest];
    (price(), price(), price(), option::of(price()), price()).prop_map(
        |(run_micros, tool_call_micros, input_micros_per_mtok, cached, output_micros_per_mtok)| Tariff {
            run_micros,
            tool_call_micros,
            input_micros_per_mtok,
            cached_input_micros_per_mtok: cached.map(|cached| cached.min(input_micros_per_mtok)),
            output_micros_per_mtok,
        },
    )
}

fn usage(most_tokens: i64) -> impl Strategy<Value = Usage> {
    (0..=most_tokens, 0..=most_tokens, 0..=most_tokens, 0..30i64).prop_map(
        |(input_tokens, cached, output_tokens, tool_calls)| Usage {
            input_tokens,
            cached_input_tokens: cached.min(input_tokens),
            output_tokens,
            tool_calls,
            ..Usage::default()
        },
    )
}

fn price_of(tariff: Tariff, steps: &[Usage]) -> u128 {
    let times = |count: i64, price: i64| count as u128 * price as u128;
    let millionths = |step: &Usage| {
        times(step.tool_calls, tariff.tool_call_micros) * 1_000_000
            + times(step.input_tokens - step.cached_input_tokens, tariff.input_micros_per_mtok)
            + times(
                step.cached_input_tokens,
                tariff.cached_input_micros_per_mtok.unwrap_or(tariff.input_micros_per_mtok),
            )
            + times(step.output_tokens, tariff.output_micros_per_mtok)
    };
    tariff.run_micros as u128 + steps.iter().map(millionths).sum::<u128>().div_ceil(1_000_000)
}

#[test]
fn a_turn_is_rounded_up_once_and_never_overflows() {
    for_all((tariff(MAX_AMOUNT_MICROS), vec(prop_oneof![usage(5_000), usage(1 << 40)], 0..4)), |(tariff, steps)| {
        let total = steps.iter().fold(Usage::default(), |total, step| total + *step);
        assert_eq!(tariff.cost(total), i64::try_from(price_of(tariff, &steps)).unwrap_or(i64::MAX));
    });
}

#[test]
fn waiving_the_run_fee_takes_off_that_and_nothing_else() {
    for_all((tariff(1_000_000_000), usage(50_000)), |(tariff, used)| {
        assert_eq!(tariff.without_run_fee().cost(used), price_of(tariff, &[used]) as i64 - tariff.run_micros);
    });
}

#[test]
fn the_output_cap_is_the_most_that_the_hold_pays_for() {
    for_all((tariff(1_000_000_000), usage(50_000), usage(50_000), -20..120i64), |(tariff, used, worst, percent)| {
        let with_output = |output_tokens| price_of(tariff, &[used, Usage { output_tokens, ..worst }]) as i64;
        let (least, most) = (with_output(worst.output_tokens.min(1)), with_output(worst.output_tokens));
        // Funds around the range in which the cap has to be lowered.
        let free = (least + (most - least + 5) * percent / 100).max(0);
        let hold = tariff.hold_range(used, worst).affordable(0, free);
        assert_eq!(hold, (free >= least).then_some(free.min(most)));
        if let Some(hold) = hold {
            let cap = tariff.output_cap(used, worst, hold);
            assert!((worst.output_tokens.min(1)..=worst.output_tokens).contains(&cap), "{cap}");
            assert!(with_output(cap) <= hold, "{cap} tokens cost more than {hold}");
            assert!(cap == worst.output_tokens || with_output(cap + 1) > hold, "{hold} pays for more than {cap}");
        }
    });
}

const ORGS: usize = 2;
const PAYERS: usize = 4;
const TURNS: usize = 8;

#[derive(Debug, Clone)]
enum Step {
    Hold { least: i64, extra: i64 },
    Settle { cost: i64 },
}

/// Turn `n` belongs to payer `n % PAYERS`, who belongs to organization `n % ORGS`.
fn payer(turn: usize) -> Payer {
    let id = |number: usize| Uuid::from_u128(number as u128);
    Payer {
        org_id: OrgId::from_uuid(id(turn % ORGS)),
        quota_id: QuotaId::from_uuid(id(turn % PAYERS)),
        agent_id: Some(AgentId::from_uuid(Uuid::nil())),
    }
}

fn charge_of(charge_micros: i64) -> Costs {
    Costs { charge_micros, provider_micros: 0 }
}

/// The sum over the turns that share this one's organization or payer.
fn shared(amounts: &[i64; TURNS], turn: usize, groups: usize) -> i64 {
    amounts.iter().skip(turn % groups).step_by(groups).sum()
}

#[test]
fn holds_and_charges_never_pass_a_balance_or_a_budget() {
    let step = prop_oneof![
        (0..300i64, 0..300i64).prop_map(|(least, extra)| Step::Hold { least, extra }),
        (0..400i64).prop_map(|cost| Step::Settle { cost }),
    ];
    let cases = (vec(0..2_000i64, ORGS), vec(option::of(0..1_000i64), PAYERS), vec((0..TURNS, step), 1..60));
    for_all(cases, |(balances, budgets, steps)| {
        let mut funds = Funds::new((0..ORGS).map(|org| (payer(org).org_id, balances[org])).collect());
        (0..PAYERS).for_each(|number| funds.note_budget(payer(number), budgets[number]));
        let (mut held, mut charged) = ([0; TURNS], [0; TURNS]);
        for (turn, step) in steps {
            match step {
                Step::Hold { least, extra } => {
                    let room = |total, groups| total - shared(&charged, turn, groups) - shared(&held, turn, groups);
                    let by_balance = held[turn] + room(balances[turn % ORGS], ORGS);
                    let by_budget = budgets[turn % PAYERS].map_or(i64::MAX, |budget| held[turn] + room(budget, PAYERS));
                    let expected = if by_balance < least {
                        Err(Code::InsufficientFunds)
                    } else if by_budget < least {
                        Err(Code::BudgetSpent)
                    } else {
                        Ok((least + extra).min(by_balance).min(by_budget))
                    };
                    let need = HoldRange { min_micros: least, max_micros: least + extra };
                    let wanted = WantedHold { charge: need, ..WantedHold::default() };
                    let hold = funds.affordable_hold(payer(turn), &Caps::default(), charge_of(held[turn]), wanted);
                    assert_eq!(hold.map_err(|shortfall| Error::from(shortfall).code), expected.map(charge_of));
                    if let Ok(hold) = hold {
                        funds.change_hold(payer(turn), &Caps::default(), charge_of(held[turn]), hold);
                    }
                    held[turn] = expected.unwrap_or(held[turn]);
                }
                Step::Settle { cost } => {
                    let charge = funds.settle(payer(turn), &Caps::default(), charge_of(held[turn]), charge_of(cost));
                    assert_eq!(charge, cost.min(held[turn]));
                    (held[turn], charged[turn]) = (0, charged[turn] + charge);
                }
            }
            let movements: HashMap<_, _> = funds.movements().into_iter().map(|moved| (moved.org_id, moved)).collect();
            for (org, opening) in balances.iter().enumerate() {
                let moved = movements.get(&payer(org).org_id).copied().unwrap_or_default();
                assert_eq!(moved.balance_micros, -shared(&charged, org, ORGS));
                assert_eq!(moved.held_micros, shared(&held, org, ORGS));
                assert!((0..=opening + moved.balance_micros).contains(&moved.held_micros));
            }
        }
    });
}
