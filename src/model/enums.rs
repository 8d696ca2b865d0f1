//! Small enums that are stored as text, and shown by the same names.

use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Enums that are spelled the same in a text column and in JSON. The text is a `tt`, since utoipa skips a `literal`.
macro_rules! text_enums {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $text:tt),* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, DeriveActiveEnum, Serialize, Deserialize, ToSchema)]
        #[sea_orm(rs_type = "String", db_type = "Text")]
        pub enum $name {
            $(#[sea_orm(string_value = $text)] #[serde(rename = $text)] $variant),*
        }
    )*};
}

text_enums! {
    Role { Owner = "owner", Admin = "admin", Member = "member", Finance = "finance" }

    /// `signed_up` has been used to sign up, which also joins the organization.
    InvitationStatus { Pending = "pending", SignedUp = "signed_up", Accepted = "accepted" }

    ProviderKind { OpenAi = "openai", Anthropic = "anthropic" }

    /// Which of OpenAI's APIs an `openai` provider is spoken to in. `auto` finds out for each model.
    ProviderApi { Auto = "auto", Chat = "chat", Responses = "responses" }

    /// The door that a call came through.
    Source { A2a = "a2a", Chat = "chat", Mcp = "mcp", OpenAi = "openai" }

    /// How a key's streams carry an answer. `auto` suits the client that the request seems to come from.
    Streaming { Auto = "auto", Chunks = "chunks", Whole = "whole" }

    CallerKind { Key = "key", Member = "member", Jwt = "jwt", OAuth = "oauth" }

    /// Cards are signed with ES256, and webhooks with Ed25519.
    KeyPurpose { Card = "card", Webhook = "webhook" }

    /// `withdrawn` and `expired` never ran: the task ended, or its pause ran out. With `decided_by`, it had been approved.
    ApprovalStatus {
        Pending = "pending", Approved = "approved", Rejected = "rejected", Withdrawn = "withdrawn", Expired = "expired"
    }

    /// What an agent does at the coordination door.
    AgentRole { Crafter = "CRAFTER", Gate = "GATE", Developer = "DEVELOPER" }

    DeliveryStatus { Pending = "pending", Delivered = "delivered", Failed = "failed" }

    /// A top-up only moves on through this list. `processing` awaits a delayed payment, such as a bank debit.
    /// `not_credited` was paid, but not in US dollars.
    TopUpStatus {
        Open = "open", Processing = "processing", Expired = "expired", Failed = "failed",
        NotCredited = "not_credited", Paid = "paid"
    }

    LedgerKind { Starter = "starter", Credit = "credit", Correction = "correction", Charge = "charge" }
}
