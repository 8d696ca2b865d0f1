//! The one integration binary. Each test starts the real `portico` on a database of its own.

mod acting;
mod bindings;
mod engine;
mod enterprise;
mod finance;
mod layers;
mod models;
mod platform;
mod production;
mod properties;
mod support;
