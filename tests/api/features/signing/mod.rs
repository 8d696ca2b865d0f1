//! Signatures on cards and webhooks.

mod cards;
mod webhooks;
