//! Keeps a spoken answer from being heard as the user's words, and notices when the user talks over it.
//!
//! Browsers cancel the echo of what they play themselves, but not always that of the system's voice.

/// These count chunks of 100 ms. The echo's level is the highest in a span before the newest few.
const LEAST_ECHO: usize = 10;
const MOST_ECHO: usize = 30;
const NEWEST: usize = 5;
const SUSTAINED: usize = 3;
/// About -34 dBFS.
const FAINTEST: f32 = 650.0;

#[derive(Default)]
pub struct BargeIn {
    withheld: Vec<(f32, Vec<u8>)>,
}

pub enum Sound {
    /// To be sent on.
    Plain(Vec<u8>),
    /// The same, and the answer must stop.
    Interruption(Vec<u8>),
}

impl BargeIn {
    /// Takes 16-bit samples. While an answer plays, silence stands in for them.
    pub fn pass(&mut self, chunk: Vec<u8>, is_playing: bool) -> Sound {
        if !is_playing {
            self.withheld.clear();
            return Sound::Plain(chunk);
        }
        let silence = vec![0; chunk.len()];
        let squares = chunk.as_chunks().0.iter().map(|&sample| f32::from(i16::from_le_bytes(sample)).powi(2));
        let level = (squares.sum::<f32>() * 2.0 / chunk.len() as f32).sqrt();
        self.withheld.push((level, chunk));
        if self.withheld.len() > MOST_ECHO + NEWEST {
            self.withheld.remove(0);
        }
        let (echo, newest) = self.withheld.split_at(self.withheld.len().saturating_sub(NEWEST));
        let bar = echo.iter().map(|(level, _)| 2.0 * level).fold(FAINTEST, f32::max);
        if echo.len() < LEAST_ECHO || !newest.iter().rev().take(SUSTAINED).all(|(level, _)| *level > bar) {
            return Sound::Plain(silence);
        }
        Sound::Interruption(newest.iter().flat_map(|(_, chunk)| chunk).copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_withheld_and_a_louder_voice_interrupts_with_its_first_words() {
        let (mut barge_in, chunk) = (BargeIn::default(), |level: i16| level.to_le_bytes().repeat(4));
        for level in [[2000, 0].repeat(20), vec![9000, 2000, 2000, 9000, 9000]].concat() {
            assert!(matches!(barge_in.pass(chunk(level), true), Sound::Plain(sent) if sent == chunk(0)));
        }
        let mut barge_in = BargeIn::default();
        for level in [vec![2000; 20], vec![9000; 2]].concat() {
            barge_in.pass(chunk(level), true);
        }
        let first_words = [2000, 2000, 9000, 9000, 9000].map(chunk).concat();
        assert!(matches!(barge_in.pass(chunk(9000), true), Sound::Interruption(sent) if sent == first_words));
        assert!(matches!(barge_in.pass(chunk(7), false), Sound::Plain(sent) if sent == chunk(7)));
    }
}
