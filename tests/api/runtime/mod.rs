//! What answers a task. Remote and coding agents are tested in tests/interop/runtime.

pub mod llm;
mod mcp;
