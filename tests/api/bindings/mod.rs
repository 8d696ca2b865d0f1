//! The HTTP+JSON binding, a key's directory, `portico call`, and what other clients need. gRPC is tested with the
//! official SDKs, in tests/interop.

mod browsers;
mod call;
mod directory;
mod rest;
mod shapes;
