//! States a field's rules in the OpenAPI document, from the constants that the field is checked against.
//!
//! utoipa's attributes take only literals, which would be a second copy of each limit. So a rule is declared beside its
//! constant with [`field_type!`], and a field names it: `#[schema(value_type = Tags)]`.
//!
//! The server must refuse whatever a stated rule refuses. It may refuse more.

use std::borrow::Cow;
use std::marker::PhantomData;

use utoipa::openapi::schema::{ArrayBuilder, KnownFormat, SchemaFormat};
use utoipa::openapi::{ObjectBuilder, Ref, RefOr, Schema, Type};
use utoipa::{Number, PartialSchema, ToSchema};

/// What `str::trim` removes, for a character class. `\s` means something else in each dialect of regular expression.
pub(crate) const SPACES: &str = "\\t-\\r \\x85\\xa0\u{1680}\u{2000}-\u{200a}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}";

pub(crate) type Components = Vec<(String, RefOr<Schema>)>;

/// Declares a type that has no values, and only names a schema:
///
/// - `Instructions = schema::text(MAX_CHARS)` for any schema,
/// - `Tags = [Name; MAX_TAGS]` for a list,
/// - `Headers = {HeaderSecret; MAX_HEADERS}` for a map.
macro_rules! field_type {
    ($vis:vis $name:ident = [$item:ty; $max:expr]) => {
        $crate::base::schema::field_type!(@declare $vis $name, $crate::base::schema::list::<$item>($max), $item);
    };
    ($vis:vis $name:ident = {$value:ty; $max:expr}) => {
        $crate::base::schema::field_type!(@declare $vis $name, $crate::base::schema::map::<$value>($max), $value);
    };
    ($vis:vis $name:ident = $schema:expr) => {
        $crate::base::schema::field_type!(@declare $vis $name, $schema);
    };
    (@declare $vis:vis $name:ident, $schema:expr $(, $inner:ty)?) => {
        $vis enum $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                $schema.into()
            }
        }

        impl utoipa::ToSchema for $name {
            $(fn schemas(components: &mut $crate::base::schema::Components) {
                $crate::base::schema::register::<$inner>(components);
            })?
        }
    };
}
pub(crate) use field_type;

pub(crate) fn string() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

pub(crate) fn text(max_chars: usize) -> ObjectBuilder {
    string().max_length(Some(max_chars))
}

/// A string that is more than white space.
pub(crate) fn non_blank() -> ObjectBuilder {
    string().min_length(Some(1)).pattern(Some(format!("[^{SPACES}]")))
}

/// A string that matches `pattern` once it is trimmed.
pub(super) fn trimmed(pattern: &str) -> ObjectBuilder {
    string().pattern(Some(format!("^[{SPACES}]*{pattern}[{SPACES}]*$")))
}

pub(crate) fn uuid() -> ObjectBuilder {
    string().format(Some(SchemaFormat::KnownFormat(KnownFormat::Uuid)))
}

/// Makes tools hide a string as it is typed.
pub(crate) fn secret(string: ObjectBuilder) -> ObjectBuilder {
    string.format(Some(SchemaFormat::KnownFormat(KnownFormat::Password)))
}

pub(crate) fn int32<N: Into<Number>>(min: N, max: N) -> ObjectBuilder {
    range(Type::Integer, KnownFormat::Int32, min, max)
}

pub(crate) fn int64<N: Into<Number>>(min: N, max: N) -> ObjectBuilder {
    range(Type::Integer, KnownFormat::Int64, min, max)
}

pub(crate) fn double(min: f64, max: f64) -> ObjectBuilder {
    range(Type::Number, KnownFormat::Double, min, max)
}

fn range<N: Into<Number>>(kind: Type, format: KnownFormat, min: N, max: N) -> ObjectBuilder {
    let number = ObjectBuilder::new().schema_type(kind).format(Some(SchemaFormat::KnownFormat(format)));
    number.minimum(Some(min)).maximum(Some(max))
}

pub(crate) fn list<Item: ToSchema>(max_items: usize) -> ArrayBuilder {
    ArrayBuilder::new().items(Ref::from_schema_name(Item::name())).max_items(Some(max_items))
}

pub(crate) fn map<Value: ToSchema>(max_entries: usize) -> ObjectBuilder {
    let values = Ref::from_schema_name(Value::name());
    ObjectBuilder::new().additional_properties(Some(values)).max_properties(Some(max_entries))
}

/// Adds `T`, and all that it refers to, to the document's components.
pub(crate) fn register<T: ToSchema>(components: &mut Components) {
    components.push((T::name().into(), T::schema()));
    T::schemas(components);
}

/// `T`'s fields, without the ban on other fields that `deny_unknown_fields` gives it. A struct that is flattened into
/// another, or into a tagged enum, shares its JSON object with more fields, so there the ban would refuse everything.
pub(crate) struct Flattened<T>(PhantomData<T>);

impl<T: ToSchema> PartialSchema for Flattened<T> {
    fn schema() -> RefOr<Schema> {
        flattened::<T>()
    }
}

impl<T: ToSchema> ToSchema for Flattened<T> {
    fn name() -> Cow<'static, str> {
        T::name()
    }

    fn schemas(components: &mut Components) {
        T::schemas(components);
    }
}

/// [`Flattened`] for `schema_with`, where `T` is also used by itself and so keeps its own component.
pub(crate) fn flattened<T: ToSchema>() -> RefOr<Schema> {
    let mut schema = T::schema();
    if let RefOr::T(Schema::Object(fields)) = &mut schema {
        fields.additional_properties = None;
    }
    schema
}
