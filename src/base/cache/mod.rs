//! moka's caches, with their key and value types erased. Use these and not moka's own: it is compiled again for each
//! pair of types, and those copies would be a sixth of this crate's code.

pub(crate) mod future;
pub(crate) mod sync;

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

pub(crate) trait Key: Hash + Eq + Send + Sync + 'static {}

impl<K: Hash + Eq + Send + Sync + 'static> Key for K {}

pub(crate) trait Value: Clone + Send + Sync + 'static {}

impl<V: Clone + Send + Sync + 'static> Value for V {}

/// `Hash` and `Eq` in a form that a trait object can have.
trait AnyKey: Any + Send + Sync {
    fn hash_into(&self, hasher: &mut dyn Hasher);
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<K: Key> AnyKey for K {
    fn hash_into(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
    }

    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl Hash for dyn AnyKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash_into(hasher);
    }
}

impl PartialEq for dyn AnyKey {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other)
    }
}

impl Eq for dyn AnyKey {}

type ErasedKey = Box<dyn AnyKey>;
type ErasedValue = Arc<dyn Any + Send + Sync>;
type Weigher = Box<dyn Fn(&ErasedKey, &ErasedValue) -> u32 + Send + Sync>;

fn erase(value: impl Value) -> ErasedValue {
    Arc::new(value)
}

fn typed<V: Value>(value: &ErasedValue) -> &V {
    value.downcast_ref().expect("a cache holds values of one type")
}

/// Builds a `C`, which holds values of type `V`. The settings are moka's, and none is set at first.
pub(crate) struct Builder<C, V> {
    max_capacity: Option<u64>,
    time_to_live: Option<Duration>,
    time_to_idle: Option<Duration>,
    weigher: Option<Weigher>,
    builds: PhantomData<(C, V)>,
}

impl<C, V: Value> Builder<C, V> {
    fn new() -> Self {
        Self { max_capacity: None, time_to_live: None, time_to_idle: None, weigher: None, builds: PhantomData }
    }

    /// In entries, or in the weigher's units.
    pub(crate) fn max_capacity(self, capacity: u64) -> Self {
        Self { max_capacity: Some(capacity), ..self }
    }

    pub(crate) fn time_to_live(self, time: Duration) -> Self {
        Self { time_to_live: Some(time), ..self }
    }

    pub(crate) fn time_to_idle(self, time: Duration) -> Self {
        Self { time_to_idle: Some(time), ..self }
    }

    pub(crate) fn weigher(self, weigh: fn(&V) -> u32) -> Self {
        Self { weigher: Some(Box::new(move |_, value| weigh(typed(value)))), ..self }
    }
}
