//! The batch writer, the organization's lock, migrations, and rotating the secret key.

mod batches;
mod key_rotation;
mod locks;
mod migrations;
mod newer_rows;
mod plans;
