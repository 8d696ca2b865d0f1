//! Everything that the engine and the runtimes do differently from one door to another.
//!
//! They read a [`DoorPolicy`] and never compare a [`Source`], so a new source does not compile until
//! [`DoorPolicy::of`] has answered each question for it.

use sea_orm::Iterable;

use super::enums::Source;

/// How a call reached its agent. One [`Source`] can have several ways in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    /// The caller named the agent.
    Direct,
    /// At `/api/a2a`, where the platform's settings name the agent.
    JwtChannel,
    /// Another agent delegated to this one. The call keeps the source of the call that began the chain.
    Delegation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DoorPolicy {
    /// Whether the caller is one of the organization's own people. If not, the model is warned against the caller's
    /// instructions, and a destructive tool that no guardrail covers waits for an owner.
    pub trusts_caller: bool,
    /// Whether the caller sees tool calls even if the agent's `show_tool_calls` is off.
    pub always_shows_tool_calls: bool,
    /// Whether the model in the agent's A2A settings replaces the runtime's own.
    pub uses_a2a_model: bool,
    /// Whether the knowledge base is the one in the agent's A2A settings. If not, the request chooses it.
    pub uses_a2a_knowledge_base: bool,
    /// Whether the final status message repeats the answer, for callers who read it there.
    pub answer_in_status: bool,
    /// What a conversation's title starts with.
    pub title_prefix: &'static str,
    /// Whether a conversation, with its tasks and approvals, is hidden from members other than its author. Owners
    /// and admins still see it. Those rows store only the source, so this must not depend on the entry.
    pub private_conversations: bool,
}

impl DoorPolicy {
    pub fn of(source: Source, entry: Entry) -> Self {
        match source {
            Source::A2a => Self {
                trusts_caller: false,
                always_shows_tool_calls: false,
                uses_a2a_model: entry != Entry::Delegation,
                uses_a2a_knowledge_base: true,
                answer_in_status: entry == Entry::JwtChannel,
                title_prefix: "A2A · ",
                private_conversations: false,
            },
            Source::Mcp => Self { title_prefix: "MCP · ", answer_in_status: false, ..Self::of(Source::A2a, entry) },
            Source::OpenAi => {
                Self { title_prefix: "OpenAI · ", answer_in_status: false, ..Self::of(Source::A2a, entry) }
            }
            Source::Chat => Self {
                trusts_caller: true,
                always_shows_tool_calls: true,
                uses_a2a_model: false,
                uses_a2a_knowledge_base: false,
                answer_in_status: false,
                title_prefix: "",
                private_conversations: true,
            },
        }
    }
}

/// The sources whose policy has `private_conversations`.
pub fn private_sources() -> impl Iterator<Item = Source> {
    Source::iter().filter(|source| DoorPolicy::of(*source, Entry::Direct).private_conversations)
}
