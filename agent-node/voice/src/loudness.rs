//! Finds speech and pauses by loudness alone. The model has the last word on whether a sound was speech.

use std::{collections::VecDeque, ops::Range};

use crate::RATE;

/// 20 ms.
pub const FRAME: usize = RATE / 50;
/// About -46 dBFS.
const FAINTEST: f32 = 0.005;
/// The quietest frame among this many is the room's own level.
const ROOM_FRAMES: usize = 125;
/// A click is shorter.
const SYLLABLE_FRAMES: usize = 3;

/// Long audio is transcribed in pieces that end between these two lengths.
const SHORTEST_PIECE_SECS: usize = 15;
pub const LONGEST_PIECE_SECS: usize = 25;

fn level(samples: &[f32]) -> f32 {
    (samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32).sqrt()
}

pub struct Detector {
    levels: VecDeque<f32>,
    loud_frames: usize,
}

impl Default for Detector {
    /// The room counts as silent at first, since the speech may have begun already.
    fn default() -> Self {
        Self { levels: vec![0.0; ROOM_FRAMES].into(), loud_frames: 0 }
    }
}

impl Detector {
    pub fn is_speech(&mut self, frame: &[f32]) -> bool {
        let level = level(frame);
        self.levels.pop_front();
        self.levels.push_back(level);
        let room = self.levels.iter().copied().fold(level, f32::min);
        self.loud_frames = if level > FAINTEST.max(3.0 * room) { self.loud_frames + 1 } else { 0 };
        self.loud_frames >= SYLLABLE_FRAMES
    }
}

/// Where to end the first piece of audio that is too long for one: in the middle of its quietest 0.3 s.
pub fn end_of_piece(audio: &[f32], rate: usize) -> usize {
    let (span, last) = (rate * 3 / 10, audio.len().min(LONGEST_PIECE_SECS * rate));
    let starts = (SHORTEST_PIECE_SECS * rate..last.saturating_sub(span)).step_by(span / 3);
    let levels = starts.map(|start| (level(&audio[start..start + span]), start));
    levels.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(last, |(_, start)| start + span / 2)
}

/// A recording without the silence at its ends, or None if it is all silence. It may have been made at any gain.
pub fn audible(audio: &[f32]) -> Option<Range<usize>> {
    const MARGIN: usize = 15;
    let levels: Vec<f32> = audio.chunks(FRAME).map(level).collect();
    let faintest = (levels.iter().copied().fold(0.0, f32::max) / 100.0).max(FAINTEST / 20.0);
    let is_audible = |level: &f32| *level > faintest;
    let (first, last) = (levels.iter().position(is_audible)?, levels.iter().rposition(is_audible)?);
    Some(first.saturating_sub(MARGIN) * FRAME..audio.len().min((last + MARGIN) * FRAME))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_click_and_a_steady_hum_are_not_speech_but_a_voice_above_the_hum_is() {
        let mut detector = Detector::default();
        let mut hears =
            |level: f32, frames| (0..frames).filter(|_| detector.is_speech(&[level; FRAME])).count();
        assert_eq!(hears(0.9, 2) + hears(0.001, 10), 0);
        hears(0.02, ROOM_FRAMES);
        assert_eq!(hears(0.02, 50), 0);
        assert_eq!(hears(0.1, 10), 8);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_piece_ends_in_the_pause(tenths in 150..244_usize, rate in 1000..4000_usize) {
            let (mut audio, pause) = (vec![0.3; 26 * rate], tenths * rate / 10..(tenths + 5) * rate / 10);
            audio[pause.clone()].fill(0.0);
            prop_assert!(pause.contains(&end_of_piece(&audio, rate)));
        }
    }
}
