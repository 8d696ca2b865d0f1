//! A protobuf request as the JSON that the other bindings speak. It is written as it is read: generated types would
//! build a tree of its data first, at 50 times the size.

use chrono::DateTime;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde::Serialize;

use super::schema::{Fields, Kind, value};
use crate::base::error::{Error, Result};
use crate::base::json::{MAX_NESTING, RawJson};
use crate::protocol::Base64;

/// Past this, a double no longer holds every integer.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy)]
enum Wire<'a> {
    Number(u64),
    Double(f64),
    Bytes(&'a [u8]),
    Other,
}

fn malformed() -> Error {
    Error::invalid("request", "is not the protobuf message that this method takes")
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Wire<'a>)> {
    let (number, wire_type) = decode_key(rest).ok()?;
    let wire = match wire_type {
        WireType::Varint => Wire::Number(decode_varint(rest).ok()?),
        WireType::SixtyFourBit => Wire::Double(f64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)),
        WireType::ThirtyTwoBit => rest.split_off(..4).map(|_| Wire::Other)?,
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
            Wire::Bytes(rest.split_off(..length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, wire))
}

fn fields_in(mut message: &[u8]) -> impl Iterator<Item = Result<(u32, Wire<'_>)>> {
    std::iter::from_fn(move || (!message.is_empty()).then(|| next_field(&mut message).ok_or_else(malformed)))
}

/// Each time that a field is given.
fn all(message: &[u8], number: u32) -> impl Iterator<Item = Result<Wire<'_>>> {
    let wanted = fields_in(message).filter(move |field| !field.as_ref().is_ok_and(|(given, _)| *given != number));
    wanted.map(|field| field.map(|(_, wire)| wire))
}

fn last(message: &[u8], number: u32) -> Result<Option<Wire<'_>>> {
    all(message, number).try_fold(None, |_, wire| wire.map(Some))
}

/// The agent's slug, if the start of a request has it. Every official client writes it before anything large.
pub(crate) fn tenant(fields: Fields, start: &[u8]) -> Option<&str> {
    let (number, ..) = fields.iter().find(|(_, name, _)| *name == "tenant")?;
    let Wire::Bytes(slug) = all(start, *number).next()?.ok()? else { return None };
    str::from_utf8(slug).ok()
}

pub(crate) fn request(fields: Fields, message: &[u8]) -> Result<RawJson> {
    let mut json = Writer(Vec::with_capacity(message.len()));
    json.message(fields, message)?;
    RawJson::parse(&json.0)
}

struct Writer(Vec<u8>);

impl Writer {
    fn scalar(&mut self, value: impl Serialize) -> Result<()> {
        Ok(serde_json::to_writer(&mut self.0, &value)?)
    }

    /// Writes a comma, unless this is the first of an array or an object.
    fn separate(&mut self) {
        if !matches!(self.0.last(), Some(b'[' | b'{')) {
            self.0.push(b',');
        }
    }

    fn key(&mut self, name: &str) -> Result<()> {
        self.separate();
        self.scalar(name)?;
        self.0.push(b':');
        Ok(())
    }

    fn list<'a>(
        &mut self,
        items: impl Iterator<Item = Result<Wire<'a>>>,
        write: impl Fn(&mut Self, Wire) -> Result<()>,
    ) -> Result<()> {
        self.0.push(b'[');
        for item in items {
            self.separate();
            write(self, item?)?;
        }
        self.0.push(b']');
        Ok(())
    }

    fn message(&mut self, fields: Fields, message: &[u8]) -> Result<()> {
        self.0.push(b'{');
        for (number, name, kind) in fields {
            let Some(wire) = last(message, *number)? else { continue };
            self.key(name)?;
            match kind {
                Kind::List(item) => self.list(all(message, *number), |json, wire| json.field(**item, wire))?,
                single => self.field(*single, wire)?,
            }
        }
        self.0.push(b'}');
        Ok(())
    }

    fn field(&mut self, kind: Kind, wire: Wire) -> Result<()> {
        match (kind, wire) {
            (Kind::Text, Wire::Bytes(text)) => self.scalar(str::from_utf8(text).map_err(|_| malformed())?),
            (Kind::Bytes, Wire::Bytes(bytes)) => self.scalar(Base64(bytes)),
            (Kind::Bool, Wire::Number(flag)) => self.scalar(flag != 0),
            (Kind::Int, Wire::Number(number)) => self.scalar(number as i32),
            (Kind::Enum(names), Wire::Number(number)) => match names.get(number as usize) {
                Some(name) => self.scalar(name),
                None => self.scalar(number as i32),
            },
            (Kind::Timestamp, Wire::Bytes(time)) => {
                let part =
                    |number| Ok::<_, Error>(if let Some(Wire::Number(part)) = last(time, number)? { part } else { 0 });
                self.scalar(DateTime::from_timestamp(part(1)? as i64, part(2)? as u32).ok_or_else(malformed)?)
            }
            (Kind::Struct, Wire::Bytes(object)) => self.object(object, 0),
            (Kind::Value, wire) => self.value(wire, 0),
            (Kind::Message(fields), Wire::Bytes(message)) => self.message(fields, message),
            _ => Err(malformed()),
        }
    }

    fn object(&mut self, object: &[u8], depth: usize) -> Result<()> {
        self.0.push(b'{');
        for entry in all(object, 1) {
            let Wire::Bytes(entry) = entry? else { return Err(malformed()) };
            let Wire::Bytes(name) = last(entry, 1)?.unwrap_or(Wire::Bytes(b"")) else { return Err(malformed()) };
            self.key(str::from_utf8(name).map_err(|_| malformed())?)?;
            self.value(last(entry, 2)?.unwrap_or(Wire::Bytes(b"")), depth + 1)?;
        }
        self.0.push(b'}');
        Ok(())
    }

    fn value(&mut self, wire: Wire, depth: usize) -> Result<()> {
        let Wire::Bytes(message) = wire else { return Err(malformed()) };
        if depth > MAX_NESTING {
            return Err(Error::invalid("request", format!("nesting is deeper than the limit of {MAX_NESTING}")));
        }
        match fields_in(message).try_fold(None, |_, field| field.map(Some))? {
            None | Some((value::NULL, _)) => self.scalar(()),
            Some((value::NUMBER, Wire::Double(number))) => self.number(number),
            Some((value::STRING, wire)) => self.field(Kind::Text, wire),
            Some((value::BOOL, wire)) => self.field(Kind::Bool, wire),
            Some((value::STRUCT, Wire::Bytes(object))) => self.object(object, depth),
            Some((value::LIST, Wire::Bytes(list))) => self.list(all(list, 1), |json, item| json.value(item, depth + 1)),
            Some(_) => Err(malformed()),
        }
    }

    /// Protobuf's only number in free-form data is a double. A whole one is written as an integer, as a JSON caller would
    /// have written it, so that a retry on another binding is the same request.
    fn number(&mut self, number: f64) -> Result<()> {
        if !number.is_finite() {
            return Err(Error::invalid("request", format!("holds the number {number}, which JSON has no form for")));
        }
        if number.fract() == 0.0 && number.abs() < EXACT_INTEGERS {
            self.scalar(number as i64)
        } else {
            self.scalar(number)
        }
    }
}
