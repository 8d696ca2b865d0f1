//! Calls to agents: the wire, the engine, the runtimes and the money.

mod access;
mod bad_input;
mod batches;
mod books;
mod card;
mod charges;
mod chat;
mod contexts;
mod funds;
mod grant_terms;
mod limits;
mod listing;
mod llm;
mod methods;
mod models;
mod parts;
mod recovery;
mod refusals;
mod replicas;
mod retention;
mod retries;
mod run_fee;
mod skills;
mod streams;
mod versions;
