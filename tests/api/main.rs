//! The one integration binary, with folders named as in `src/`. Each test starts the real `portico` on a database of
//! its own, except in `properties/`, which mostly calls the library.

mod api;
mod base;
mod doors;
mod engine;
mod features;
mod layers;
mod model;
mod properties;
mod runtime;
mod server;
mod store;
mod support;
