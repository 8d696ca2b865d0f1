//! A model's price: its provider's own, or else the table's.

use std::sync::Arc;
use std::time::Duration;

use crate::base::clock;
use crate::base::error::{OrInternal, Result};
use crate::features::providers::endpoint::Endpoint;
use crate::features::providers::price_table;
use crate::model::ids::ProviderId;
use crate::model::provider_cost::PricedModel;
use crate::runtime::Services;

/// The table has prices by date and by time of day, and each starts on a half hour.
pub(crate) const PERIOD: Duration = Duration::from_secs(30 * 60);

/// A provider, its version, the model's name and the number of the period.
pub(crate) type Key = (ProviderId, i32, String, i64);

pub(super) async fn load(services: &Services, endpoint: &Endpoint, name: &str) -> Result<Arc<PricedModel>> {
    let provider = &endpoint.provider;
    let now = clock::now();
    let find = async {
        let mut tiers = provider.prices.of(name);
        if tiers.is_none() {
            let base_url = endpoint.base_url().to_owned();
            let name = name.to_owned();
            tiers =
                tokio::task::spawn_blocking(move || price_table::look_up(&base_url, &name, now)).await.or_internal()?;
        }
        Ok(Arc::new(PricedModel { provider: provider.id, name: name.to_owned(), tiers }))
    };
    let key = (provider.id, provider.version, name.to_owned(), now.timestamp() / PERIOD.as_secs().cast_signed());
    services.priced_models.try_get_with(key, find).await.map_err(Arc::unwrap_or_clone)
}
