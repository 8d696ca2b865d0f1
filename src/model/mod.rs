//! Portico's own values: ids, an agent's settings, tariffs, task states and events. Nothing here does I/O.

pub mod agent;
pub(crate) mod audit;
pub mod caps;
pub mod door;
pub(crate) mod end_user;
pub mod enums;
pub mod event;
pub(crate) mod exchange;
pub mod failure;
pub mod ids;
pub mod labels;
pub mod prior;
pub mod provider_cost;
pub mod snapshot;
pub mod state;
pub mod tariff;
pub(crate) mod upstream_oauth;
