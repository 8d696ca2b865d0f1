//! Organizations, their people and their data.

mod export_and_erasure;
mod invitations;
mod lifecycle;
mod members;
mod platform_admin;
mod support_access;
mod suspension;
