//! A cache of the last few results of an expensive computation.

use std::sync::{Arc, Mutex, OnceLock};

use crate::util::sync::lock_ignoring_poison;

type CacheSlot<V> = Arc<OnceLock<Arc<V>>>;

/// A small LRU cache. Threads that request the same key share one computation, and other keys are
/// not blocked.
pub struct LruCache<K, V>(Mutex<Vec<(K, CacheSlot<V>)>>);

impl<K, V> Default for LruCache<K, V> {
    fn default() -> Self {
        LruCache(Mutex::default())
    }
}

impl<K: PartialEq, V> LruCache<K, V> {
    const CAPACITY: usize = 3;

    /// The value for `key`, if it has been computed.
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        let slots = lock_ignoring_poison(&self.0);
        let (_, slot) = slots.iter().find(|(slot_key, _)| slot_key == key)?;
        slot.get().cloned()
    }

    /// Unlike [`Self::get_or_insert_with`], concurrent requests each run `compute`.
    pub fn get_or_try_insert_with<E>(
        &self,
        key: K,
        compute: impl FnOnce() -> Result<V, E>,
    ) -> Result<Arc<V>, E> {
        match self.get(&key) {
            Some(value) => Ok(value),
            None => compute().map(|value| self.get_or_insert_with(key, || value)),
        }
    }

    pub fn get_or_insert_with(&self, key: K, compute: impl FnOnce() -> V) -> Arc<V> {
        let slot = {
            let mut slots = lock_ignoring_poison(&self.0);
            let existing_index = slots.iter().position(|(slot_key, _)| *slot_key == key);
            let slot =
                existing_index.map_or_else(CacheSlot::default, |index| slots.remove(index).1);
            slots.insert(0, (key, slot.clone()));
            slots.truncate(Self::CAPACITY);
            slot
        };
        slot.get_or_init(|| Arc::new(compute())).clone()
    }
}
