//! The commands, start-up, the config file, the demo, and the routes that are for operators.

mod call;
mod commands;
mod config_file;
mod configuration;
mod cors;
mod demo;
mod operations;
