//! What a process keeps for each username. Some teams make one for each job, so it cannot keep all for ever.

use std::collections::HashMap;

use parking_lot::Mutex;

/// A newcomer past this many pushes out those that are at rest.
const ROOM: usize = 1000;

pub(super) struct ByAgent<T>(Mutex<HashMap<String, T>>);

impl<T> Default for ByAgent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Default> ByAgent<T> {
    /// `is_at_rest` says that a value could be replaced by the default with no harm.
    pub fn with<R>(&self, agent: &str, is_at_rest: impl Fn(&T) -> bool, work: impl FnOnce(&mut T) -> R) -> R {
        let mut all = self.0.lock();
        if all.len() >= ROOM && !all.contains_key(agent) {
            all.retain(|_, value| !is_at_rest(value));
        }
        work(all.entry(agent.to_owned()).or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_newcomer_to_a_full_table_pushes_out_those_at_rest() {
        let table = ByAgent::<bool>::default();
        let size_after = |agent: usize| {
            table.with(&agent.to_string(), |busy| !busy, |busy| *busy = agent == 0);
            table.0.lock().len()
        };
        assert!((0..ROOM).all(|agent| size_after(agent) == agent + 1));
        assert_eq!([1, ROOM].map(size_after), [ROOM, 2]);
        assert!(table.0.lock()["0"]);
    }
}
