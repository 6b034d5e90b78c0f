//! Picks tokens from logits, and judges the result. Whisper always writes something, even for a hum.

/// Whisper's own threshold for its estimate that nobody speaks.
pub const NO_SPEECH: f32 = 0.6;

/// The best token, and the log of its probability.
pub fn best(logits: &[f32]) -> (u32, f32) {
    let top =
        logits.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token as u32);
    (top, log_probability(logits, top))
}

pub fn log_probability(logits: &[f32], token: u32) -> f32 {
    let own = logits[token as usize];
    // Most of the vocabulary is too unlikely to count.
    -logits.iter().filter(|&&other| other > own - 20.0).map(|other| (other - own).exp()).sum::<f32>().ln()
}

#[derive(Default)]
pub struct Reading {
    pub tokens: Vec<u32>,
    /// The sum of the tokens' log probabilities.
    pub score: f32,
    pub no_speech: f32,
    /// It was cut off where it began to repeat itself.
    pub repeated: bool,
}

impl Reading {
    fn confidence(&self) -> f32 {
        self.score / self.tokens.len().max(1) as f32
    }

    pub fn is_noise(&self) -> bool {
        self.confidence() < -2.5
            || (self.no_speech > NO_SPEECH && (self.repeated || self.confidence() < -0.5))
    }

    /// Whether a reading from a short window is as good as one from the full window is likely to be.
    pub fn is_sure(&self) -> bool {
        !self.repeated && !self.ends_in_echo(2) && self.no_speech < 0.4 && self.confidence() > -0.7
    }

    /// Whether the last `length` tokens have come before.
    fn ends_in_echo(&self, length: usize) -> bool {
        let (earlier, last) = self.tokens.split_at(self.tokens.len().saturating_sub(length));
        earlier.windows(length).any(|run| run == last)
    }

    /// For a short window, in which the model tends to start over at the end of the speech.
    pub fn cut_echo(&mut self) {
        if self.ends_in_echo(3) {
            self.cut(3);
        }
    }

    /// For the full window. People repeat themselves too, so this takes four times in a row, and 24 tokens.
    pub fn cut_loop(&mut self) {
        let surplus = (1..=self.tokens.len() / 4).find_map(|length| {
            let last = &self.tokens[self.tokens.len() - length..];
            let times = self.tokens.rchunks_exact(length).take_while(|run| *run == last).count();
            (times >= 4 && times * length >= 24).then(|| (times - 1) * length)
        });
        if let Some(surplus) = surplus {
            self.cut(surplus);
        }
    }

    fn cut(&mut self, surplus: usize) {
        let kept = self.tokens.len() - surplus;
        self.score = self.confidence() * kept as f32;
        self.tokens.truncate(kept);
        self.repeated = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_cut_to_one_round_and_a_repeated_word_is_kept() {
        let cut = |tokens: Vec<u32>| {
            let mut reading = Reading { tokens, ..Reading::default() };
            reading.cut_loop();
            reading.tokens
        };
        assert_eq!(cut([vec![9], [1, 2, 3].repeat(8)].concat()), [9, 1, 2, 3]);
        assert_eq!(cut([1, 2].repeat(5)), [1, 2].repeat(5));
    }
}
