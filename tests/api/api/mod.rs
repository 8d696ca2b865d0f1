//! What holds for the management API as a whole. The routes of one feature are tested in `features/`.

mod activity;
mod audit_log;
mod lists;
mod routes;
mod versions;
