//! Portico's own values, called directly.

mod door_policy;
