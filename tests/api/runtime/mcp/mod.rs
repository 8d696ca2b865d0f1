//! The MCP client.

mod credentials;
mod sessions;
mod tool_lists;
mod tool_results;
