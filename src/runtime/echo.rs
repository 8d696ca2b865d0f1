//! Repeats the message's parts.

use async_trait::async_trait;

use super::{Ending, Host, Runtime, Turn};
use crate::model::failure::Failure;
use crate::protocol::media::ANYTHING;

pub(crate) struct Echo;

#[async_trait]
impl Runtime for Echo {
    fn input_modes(&self) -> &'static [&'static str] {
        ANYTHING
    }

    fn output_modes(&self) -> &'static [&'static str] {
        ANYTHING
    }

    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure> {
        host.output.answer(turn.message.parts.clone());
        Ok(Ending::Completed)
    }
}
