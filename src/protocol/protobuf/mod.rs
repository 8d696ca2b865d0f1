//! A2A 1.0's protobuf messages, read into JSON text and written from it.

pub(crate) mod decode;
pub(crate) mod encode;
pub(crate) mod schema;
