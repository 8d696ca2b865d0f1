//! API keys and their grants.

mod grant_terms;
mod lifecycle;
mod rotation;
