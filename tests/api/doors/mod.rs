//! The ways in for a call. Coordination, simple tasks and gRPC are tested in tests/interop/doors.

mod a2a;
mod chat;
