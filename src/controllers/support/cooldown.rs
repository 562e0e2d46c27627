//! Remembers what must not be done again yet.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// How long after its end a cooldown still makes the next one longer.
const MEMORY: Duration = Duration::from_mins(1);

#[derive(Debug)]
struct Cooldown<Note> {
    end: Instant,
    length: Duration,
    note: Note,
}

/// Each cooldown can carry a note, such as the error that caused it.
#[derive(Debug)]
pub struct Cooldowns<K, Note = ()>(HashMap<K, Cooldown<Note>>);

impl<K, Note> Default for Cooldowns<K, Note> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash, Note: Clone> Cooldowns<K, Note> {
    /// The time that is left, and the note.
    pub fn waiting(&self, key: &K, now: Instant) -> Option<(Duration, Note)> {
        self.0
            .get(key)
            .filter(|cooldown| now < cooldown.end)
            .map(|cooldown| (cooldown.end - now, cooldown.note.clone()))
    }

    /// The note of the key's last cooldown, even if that is over.
    pub fn last_note(&self, key: &K) -> Option<Note> {
        self.0.get(key).map(|cooldown| cooldown.note.clone())
    }

    /// Starts a cooldown twice as long as the key's last one, within `lengths`, and returns its length.
    pub fn start(&mut self, key: K, note: Note, lengths: RangeInclusive<Duration>, now: Instant) -> Duration {
        let is_remembered = |cooldown: &Cooldown<Note>| now < cooldown.end + MEMORY;
        let last = self.0.get(&key).filter(|last| is_remembered(last)).map(|last| last.length);
        let length = (last.unwrap_or_default() * 2).clamp(*lengths.start(), *lengths.end());
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, cooldown| is_remembered(cooldown));
            self.0.reserve(self.0.len());
        }
        self.0.insert(key, Cooldown { end: now + length, length, note });
        length
    }

    pub fn active(&self, now: Instant) -> impl Iterator<Item = (&K, &Note)> {
        self.0.iter().filter(move |(_, cooldown)| now < cooldown.end).map(|(key, cooldown)| (key, &cooldown.note))
    }

    pub fn clear(&mut self, key: &K) {
        self.0.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_longest_and_forgets() {
        let (mut cooldowns, now, seconds) = (Cooldowns::default(), Instant::now(), Duration::from_secs);
        let lengths =
            [0, 1, 3, 7, 500].map(|at| cooldowns.start("a", (), seconds(1)..=seconds(5), now + seconds(at)).as_secs());
        assert_eq!(lengths, [1, 2, 4, 5, 1]);
        assert_eq!(cooldowns.waiting(&"a", now + seconds(500)), Some((seconds(1), ())));
        assert_eq!(cooldowns.waiting(&"a", now + seconds(501)), None);
    }
}
