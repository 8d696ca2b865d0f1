//! The parts of fronting that depend on a clock or on the environment.

use std::time::{Duration, Instant};

use portico::model::agent::remote::Service;
use portico::runtime::remote::breaker::{Breaker, HealthState};

const SECOND: Duration = Duration::from_secs(1);

fn failed(times: usize, now: Instant) -> Breaker {
    let mut breaker = Breaker::default();
    (0..times).for_each(|_| breaker.note(false, now));
    breaker
}

#[test]
fn the_circuit_opens_only_after_five_failures_in_a_row() {
    let now = Instant::now();
    let mut breaker = failed(4, now);
    breaker.note(true, now);
    (0..4).for_each(|_| breaker.note(false, now));
    assert_eq!((breaker.admit(now), breaker.health(now).state), (Ok(()), HealthState::Failing));
    breaker.note(false, now);
    assert_eq!((breaker.admit(now + SECOND), breaker.health(now).state), (Err(59 * SECOND), HealthState::Open));
}

#[test]
fn one_probe_goes_through_after_a_minute_and_its_outcome_decides() {
    let opened = Instant::now();
    let probed = opened + 60 * SECOND;
    for (answered, afterwards) in [(true, Ok(())), (false, Err(59 * SECOND))] {
        let mut breaker = failed(5, opened);
        assert_eq!(breaker.admit(probed - SECOND), Err(SECOND));
        assert_eq!(breaker.admit(probed), Ok(()));
        assert!(breaker.admit(probed).is_err(), "a second probe went through");
        breaker.note(answered, probed + SECOND);
        assert_eq!(breaker.admit(probed + 2 * SECOND), afterwards);
    }
}

#[test]
fn a_service_resolves_by_its_own_override_then_the_shared_one_then_the_mode() {
    let (own, shared, k8s) =
        (("A2A_SECURITY_ANALYST_HOST", "own"), ("A2A_CLIENT_HOST", "shared"), ("A2A_DISCOVERY_MODE", "k8s"));
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[], "agent-security-analyst"),
        (&[("A2A_DISCOVERY_MODE", "compose")], "agent-security-analyst"),
        (&[k8s], "agent-security-analyst-svc"),
        (&[k8s, shared], "shared"),
        (&[k8s, shared, own], "own"),
    ];
    for name in ["SecurityAnalyst", "security_analyst", "security-analyst"] {
        for (variables, host) in cases {
            let variable =
                |wanted: &str| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string());
            assert_eq!(Service { name: name.into(), port: 9001 }.url(variable).unwrap(), format!("http://{host}:9001"));
        }
    }
}
