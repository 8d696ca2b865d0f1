//! The OpenAI door: each agent is a model of OpenAI's chat completions API.

mod answer;
mod completion;
mod content;
mod error;
mod messages;
mod parameters;
mod resume;
pub(crate) mod routes;
mod stream;
