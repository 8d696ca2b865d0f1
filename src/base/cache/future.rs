//! A cache whose values are made by futures.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt};

use super::{AnyKey, Builder, ErasedKey, ErasedValue, Key, Value, erase, typed};

pub(crate) struct Cache<K, V> {
    entries: moka::future::Cache<ErasedKey, ErasedValue>,
    types: PhantomData<fn(K) -> V>,
}

impl<K, V> Builder<Cache<K, V>, V> {
    pub(crate) fn build(self) -> Cache<K, V> {
        let mut builder = moka::future::Cache::builder();
        if let Some(capacity) = self.max_capacity {
            builder = builder.max_capacity(capacity);
        }
        if let Some(time) = self.time_to_live {
            builder = builder.time_to_live(time);
        }
        if let Some(time) = self.time_to_idle {
            builder = builder.time_to_idle(time);
        }
        if let Some(weigher) = self.weigher {
            builder = builder.weigher(weigher);
        }
        Cache { entries: builder.build(), types: PhantomData }
    }
}

/// A clone shares the entries.
impl<K, V> Clone for Cache<K, V> {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), types: PhantomData }
    }
}

impl<K: Key, V: Value> Cache<K, V> {
    pub(crate) fn builder() -> Builder<Self, V> {
        Builder::new()
    }

    pub(crate) async fn get(&self, key: &K) -> Option<V> {
        let value = self.entries.get(key as &dyn AnyKey).await?;
        Some(typed::<V>(&value).clone())
    }

    pub(crate) async fn insert(&self, key: K, value: V) {
        self.entries.insert(Box::new(key), erase(value)).await;
    }

    pub(crate) async fn invalidate(&self, key: &K) {
        self.entries.invalidate(key as &dyn AnyKey).await;
    }

    /// Callers that miss the same key together share one `init`.
    pub(crate) async fn get_with(&self, key: K, init: impl Future<Output = V> + Send) -> V {
        if let Some(value) = self.get(&key).await {
            return value;
        }
        let init = init.map(erase).boxed();
        typed::<V>(&self.entries.get_with(Box::new(key), init).await).clone()
    }

    /// They share its error too, which is not kept.
    pub(crate) async fn try_get_with<E: Send + Sync + 'static>(
        &self,
        key: K,
        init: impl Future<Output = Result<V, E>> + Send,
    ) -> Result<V, Arc<E>> {
        if let Some(value) = self.get(&key).await {
            return Ok(value);
        }
        let init = init.map_ok(erase).boxed();
        let value = self.entries.try_get_with(Box::new(key), init).await?;
        Ok(typed::<V>(&value).clone())
    }
}
