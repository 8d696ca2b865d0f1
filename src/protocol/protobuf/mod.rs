//! A2A 1.0's protobuf messages, read into JSON text and written from it.

pub mod decode;
pub mod encode;
pub mod schema;
