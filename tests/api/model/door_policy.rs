//! What differs from one door to another.

use portico::model::door::{DoorPolicy, Entry, private_sources};
use portico::model::enums::Source;
use sea_orm::Iterable;

const ENTRIES: [Entry; 3] = [Entry::Direct, Entry::JwtChannel, Entry::Delegation];

#[test]
fn only_a_chat_is_trusted_however_far_it_is_delegated() {
    for source in Source::iter() {
        for entry in ENTRIES {
            let policy = DoorPolicy::of(source, entry);
            assert_eq!(policy.trusts_caller, source == Source::Chat, "{source:?}, {entry:?}");
            assert_eq!(policy.always_shows_tool_calls, source == Source::Chat, "{source:?}, {entry:?}");
        }
    }
}

#[test]
fn an_a2a_call_follows_the_agents_a2a_settings_and_a_chat_does_not() {
    let a2a = DoorPolicy::of(Source::A2a, Entry::Direct);
    assert!(a2a.uses_a2a_model && a2a.uses_a2a_knowledge_base && !a2a.answer_in_status);
    assert_eq!(a2a.title_prefix, "A2A · ");

    let chat = DoorPolicy::of(Source::Chat, Entry::Direct);
    assert!(!chat.uses_a2a_model && !chat.uses_a2a_knowledge_base && !chat.answer_in_status);
    assert_eq!(chat.title_prefix, "");
}

#[test]
fn the_jwt_channel_differs_only_in_repeating_the_answer() {
    let direct = DoorPolicy::of(Source::A2a, Entry::Direct);
    assert_eq!(DoorPolicy::of(Source::A2a, Entry::JwtChannel), DoorPolicy { answer_in_status: true, ..direct });
}

/// A turn's stored `answer_in_status` is all that tells a recovered run that the call came through the channel.
#[test]
fn no_policy_depends_on_the_jwt_channel_without_leaving_that_mark() {
    for source in Source::iter() {
        let direct = DoorPolicy::of(source, Entry::Direct);
        let channel = DoorPolicy::of(source, Entry::JwtChannel);
        assert!(channel == direct || channel.answer_in_status && !direct.answer_in_status, "{source:?}");
    }
}

#[test]
fn a_delegated_task_differs_only_in_running_on_its_agents_own_model() {
    for source in Source::iter() {
        let direct = DoorPolicy::of(source, Entry::Direct);
        assert_eq!(DoorPolicy::of(source, Entry::Delegation), DoorPolicy { uses_a2a_model: false, ..direct });
    }
}

#[test]
fn only_chats_are_private_and_the_source_alone_says_so() {
    assert_eq!(private_sources().collect::<Vec<_>>(), [Source::Chat]);
    for source in Source::iter() {
        let is_private = private_sources().any(|private| private == source);
        for entry in ENTRIES {
            assert_eq!(DoorPolicy::of(source, entry).private_conversations, is_private, "{source:?}, {entry:?}");
        }
    }
}
