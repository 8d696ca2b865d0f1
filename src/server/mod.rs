//! The `portico` command: start-up, the route table, the configuration file, the demo and the console's files.

mod call;
mod challenge;
mod clear_urls;
pub mod cli;
pub mod config_file;
mod configuration;
mod console;
mod cors;
mod demo;
mod openapi;
mod operations;
mod org_recovery;
mod routes;
mod startup;
