//! The `portico` command: start-up, the route table, the configuration file, the demo and the console's files.

pub mod call;
pub mod clear_urls;
pub mod cli;
pub mod config_file;
pub mod console;
pub mod cors;
pub mod demo;
pub mod openapi;
pub mod operations;
pub mod org_recovery;
pub mod routes;
pub mod startup;
