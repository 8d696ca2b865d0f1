//! Micro-dollars as people read them.

/// To the cent, or further if it has a part of one.
pub(crate) fn dollars(micros: i64) -> String {
    let sign = if micros < 0 { "-" } else { "" };
    let fraction = format!("{:06}", micros.unsigned_abs() % 1_000_000);
    format!("{sign}${}.{:0<2}", micros.unsigned_abs() / 1_000_000, fraction.trim_end_matches('0'))
}
