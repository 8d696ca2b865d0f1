//! An answer's JSON as a protobuf message, with no tree in between.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::DateTime;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::schema::{Fields, Kind, value};
use crate::base::error::{Code, Error, Result};
use crate::base::json::RawJson;

/// Protobuf's readers refuse messages that are nested deeper.
const MAX_DEPTH: usize = 100;

/// Adds the message to `out`.
pub(crate) fn response(fields: Fields, answer: &RawJson, out: Vec<u8>) -> Result<Vec<u8>> {
    let mut writer = Writer { out, depth: 0 };
    writer.message(fields, answer)?;
    Ok(writer.out)
}

struct Writer {
    out: Vec<u8>,
    depth: usize,
}

impl Writer {
    fn number(&mut self, field: u32, number: u64) {
        encode_key(field, WireType::Varint, &mut self.out);
        encode_varint(number, &mut self.out);
    }

    fn bytes(&mut self, field: u32, bytes: &[u8]) {
        encode_key(field, WireType::LengthDelimited, &mut self.out);
        encode_varint(bytes.len() as u64, &mut self.out);
        self.out.extend_from_slice(bytes);
    }

    fn nested(&mut self, field: u32, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.depth == MAX_DEPTH {
            let message =
                "The answer holds data that is nested too deeply for protobuf. Read it over JSON-RPC or REST.";
            return Err(Error::new(Code::UnsupportedOperation, message));
        }
        encode_key(field, WireType::LengthDelimited, &mut self.out);
        // Its length comes first, and is known last.
        let start = self.out.len();
        self.depth += 1;
        write(self)?;
        self.depth -= 1;
        let end = self.out.len();
        encode_varint((end - start) as u64, &mut self.out);
        let length_bytes = self.out.len() - end;
        self.out[start..].rotate_right(length_bytes);
        Ok(())
    }

    fn message(&mut self, fields: Fields, object: &RawJson) -> Result<()> {
        for (name, json) in object.fields() {
            match fields.iter().find(|(_, known, _)| *known == name) {
                Some((number, _, kind)) if !json.is_null() || matches!(kind, Kind::Value) => {
                    self.field(*number, *kind, &json)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn field(&mut self, field: u32, kind: Kind, json: &RawJson) -> Result<()> {
        let unfit = || Error::internal(format_args!("an answer's field {field} does not fit its protobuf type"));
        let text = || json.as_string().ok_or_else(unfit);
        match kind {
            Kind::Text => self.bytes(field, text()?.as_bytes()),
            Kind::Bytes => self.bytes(field, &BASE64_STANDARD.decode(text()?).map_err(|_| unfit())?),
            Kind::Bool => self.number(field, json.as_bool().ok_or_else(unfit)?.into()),
            Kind::Int => self.number(field, json.as_i64().ok_or_else(unfit)? as u64),
            Kind::Enum(names) => {
                self.number(field, names.iter().position(|name| json == name).ok_or_else(unfit)? as u64)
            }
            Kind::Timestamp => {
                let time = DateTime::parse_from_rfc3339(&text()?).map_err(|_| unfit())?;
                self.nested(field, |writer| {
                    writer.number(1, time.timestamp() as u64);
                    writer.number(2, time.timestamp_subsec_nanos().into());
                    Ok(())
                })?;
            }
            Kind::Struct => self.nested(field, |writer| writer.map(1, Kind::Value, json))?,
            Kind::Value => self.nested(field, |writer| writer.value(json))?,
            Kind::Message(fields) => self.nested(field, |writer| writer.message(fields, json))?,
            Kind::List(item) => json.items().try_for_each(|json| self.field(field, *item, &json))?,
            Kind::Map(item) => self.map(field, *item, json)?,
        }
        Ok(())
    }

    fn map(&mut self, field: u32, item: Kind, object: &RawJson) -> Result<()> {
        object.fields().try_for_each(|(name, json)| {
            self.nested(field, |entry| {
                entry.bytes(1, name.as_bytes());
                entry.field(2, item, &json)
            })
        })
    }

    fn value(&mut self, json: &RawJson) -> Result<()> {
        match json.text().as_bytes()[0] {
            b'{' => self.field(value::STRUCT, Kind::Struct, json)?,
            b'[' => self.nested(value::LIST, |list| list.field(1, Kind::List(&Kind::Value), json))?,
            b'"' => self.field(value::STRING, Kind::Text, json)?,
            b't' | b'f' => self.field(value::BOOL, Kind::Bool, json)?,
            b'n' => self.number(value::NULL, 0),
            _ => prost::encoding::double::encode(value::NUMBER, &json.as_f64().unwrap_or_default(), &mut self.out),
        }
        Ok(())
    }
}
