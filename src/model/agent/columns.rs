//! Stores an agent's settings, and a connector's, in JSON columns.
//!
//! sea-orm's `FromJsonQueryResult` would read a row as strictly as a request, and fail on a newer release's field.

use sea_orm::sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr};
use sea_orm::{ColIdx, DbErr, QueryResult, TryGetError, TryGetable, Value};

use super::exposure::Exposure;
use super::guardrails::Guardrails;
use super::skills::Skills;
use super::spec::RuntimeSpec;
use crate::base::json;
use crate::model::provider_cost::ProviderPrices;
use crate::model::upstream_oauth::OAuthSettings;

macro_rules! json_columns {
    ($($name:ident: $read:path;)*) => {$(
        impl TryGetable for $name {
            fn try_get_by<I: ColIdx>(row: &QueryResult, column: I) -> Result<Self, TryGetError> {
                let stored = serde_json::Value::try_get_by(row, column)?;
                $read(stored).map_err(|error| DbErr::Json(error.to_string()).into())
            }
        }

        impl From<$name> for Value {
            fn from(settings: $name) -> Self {
                serde_json::json!(settings).into()
            }
        }

        impl ValueType for $name {
            fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
                $read(<serde_json::Value as ValueType>::try_from(value)?).map_err(|_| ValueTypeErr)
            }

            fn type_name() -> String {
                stringify!($name).to_owned()
            }

            fn array_type() -> ArrayType {
                ArrayType::Json
            }

            fn column_type() -> ColumnType {
                ColumnType::Json
            }
        }
    )*};
}

json_columns! {
    Exposure: json::lenient;
    Guardrails: json::lenient;
    RuntimeSpec: RuntimeSpec::from_stored;
    Skills: json::lenient;
    OAuthSettings: json::lenient;
    ProviderPrices: json::lenient;
}

impl Nullable for OAuthSettings {
    fn null() -> Value {
        Value::Json(None)
    }
}
