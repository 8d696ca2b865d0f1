//! The batch writer, the organization's lock, and rotating the secret key.

mod batches;
mod key_rotation;
mod locks;
mod newer_rows;
