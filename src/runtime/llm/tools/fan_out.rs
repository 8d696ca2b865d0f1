//! Bounds the sub-agents that one call has running, over its whole tree.
//!
//! A task that waits for children divides its own allowance between those that it has running, and each of them does
//! the same. So no replica has to count the tree, and a waiting parent never keeps its children from running. Calls
//! that do not fit stay in the parent's checkpoint, with no task, hold or fee.

use super::call::{Call, Stage, Target};

#[derive(Clone, Copy)]
pub(crate) struct FanOut {
    /// How many of the step's sub-agent calls run at once.
    pub(crate) at_once: usize,
    /// Each one's own allowance.
    pub(crate) share: u32,
}

impl FanOut {
    /// Finished calls count too, so that a recovered run divides the allowance as the first one did.
    pub(crate) fn of(calls: &[Call], allowance: u32) -> Self {
        let children = calls.iter().filter(|call| matches!(call.target, Target::Agent { .. })).count();
        let at_once = children.clamp(1, allowance as usize);
        Self { at_once, share: allowance / at_once as u32 }
    }

    /// The ready calls that may start now.
    pub(super) fn startable(self, calls: &mut [Call]) -> Vec<&mut Call> {
        let mut children = calls.iter().filter(|call| is_delegating(call)).count();
        let mut startable = Vec::new();
        for call in calls.iter_mut().filter(|call| matches!(call.stage, Stage::Ready)) {
            if matches!(call.target, Target::Agent { .. }) {
                if children >= self.at_once {
                    continue;
                }
                children += 1;
            }
            startable.push(call);
        }
        startable
    }

    /// The indexes of the calls that should be under way. Paused children can be resumed all together, and then
    /// take their turns in order.
    pub(super) fn under_way(self, calls: &[Call]) -> impl Iterator<Item = usize> {
        let indexes = |wanted: fn(&Call) -> bool| (0..calls.len()).filter(move |index| wanted(&calls[*index]));
        indexes(|call| matches!(call.stage, Stage::Started)).chain(indexes(is_delegating).take(self.at_once))
    }
}

pub(super) fn is_delegating(call: &Call) -> bool {
    matches!(call.stage, Stage::Delegating { .. })
}
