//! Turns a microphone's stream into utterances. While one is spoken, passes in the background give partial text.
//! Its final pass starts as soon as a pause does, so the text is mostly ready when the pause is long enough.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use crate::{
    Error, Model, Purpose, RATE, Result,
    loudness::{Detector, FRAME, LONGEST_PIECE_SECS, end_of_piece},
};

/// What is kept before and after the loud part, for the soft ends of words.
const LEAD: usize = RATE * 4 / 10;
const TAIL: usize = RATE * 3 / 10;
/// How much new audio is worth another partial pass.
const PARTIAL_STEP: usize = RATE * 8 / 10;

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Pass {
    /// For a final pass: the end of the speech that it covers.
    speech_end: Option<usize>,
    thread: JoinHandle<Result<String>>,
    _stop: StopOnDrop,
}

impl Pass {
    fn text(self) -> Result<String> {
        self.thread.join().unwrap_or(Err(Error::Abandoned))
    }
}

pub struct Listener {
    model: Arc<Model>,
    purpose: Purpose,
    pause: usize,
    detector: Detector,
    audio: Vec<f32>,
    /// Where in `audio` the voice was last heard.
    speech_end: Option<usize>,
    /// The text of the pieces that were cut off a long utterance.
    earlier: String,
    partial: String,
    /// How much of `audio` the last partial pass was given.
    partial_end: usize,
    pass: Option<Pass>,
}

impl Listener {
    /// A silence as long as `pause` ends an utterance.
    pub fn new(model: Arc<Model>, purpose: Purpose, pause: Duration) -> Self {
        Self {
            model,
            purpose,
            pause: (pause.as_secs_f32() * RATE as f32) as usize,
            detector: Detector::default(),
            audio: Vec::new(),
            speech_end: None,
            earlier: String::new(),
            partial: String::new(),
            partial_end: 0,
            pass: None,
        }
    }

    /// Returns the utterances that end within `samples`.
    pub fn hear(&mut self, samples: &[f32]) -> Result<Vec<String>> {
        let mut said = Vec::new();
        for &sample in samples {
            self.audio.push(sample);
            if self.audio.len().is_multiple_of(FRAME) {
                said.extend(self.take_frame()?);
            }
        }
        Ok(said)
    }

    fn take_frame(&mut self) -> Result<Option<String>> {
        let length = self.audio.len();
        if self.detector.is_speech(&self.audio[length - FRAME..]) {
            self.speech_end = Some(length);
        }
        match self.speech_end {
            None => drop(self.audio.drain(..length.saturating_sub(LEAD))),
            Some(end) if length - end >= self.pause => return self.finish(),
            Some(end) if length >= LONGEST_PIECE_SECS * RATE => {
                let cut = end_of_piece(&self.audio, RATE) / FRAME * FRAME;
                self.settle(cut, None)?;
                self.speech_end = Some(end.saturating_sub(cut));
            }
            Some(_) => {}
        }
        Ok(None)
    }

    /// Ends the utterance now.
    pub fn finish(&mut self) -> Result<Option<String>> {
        if let Some(end) = self.speech_end.take().filter(|&end| end > 0) {
            self.settle(self.audio.len().min(end + TAIL), Some(end))?;
        }
        Ok(Some(mem::take(&mut self.earlier)).filter(|text| !text.is_empty()))
    }

    /// Replaces the first `length` samples by their final text.
    fn settle(&mut self, length: usize, speech_end: Option<usize>) -> Result<()> {
        let ready = self.pass.take().filter(|pass| speech_end.is_some() && pass.speech_end == speech_end);
        let text = ready.unwrap_or_else(|| self.start(length, self.purpose, speech_end)).text()?;
        self.earlier = joined(&self.earlier, &text);
        self.audio.drain(..length);
        (self.partial, self.partial_end) = (String::new(), 0);
        Ok(())
    }

    /// The text so far of the utterance that is under way. This also starts the next pass, if one is due.
    pub fn partial(&mut self) -> Result<String> {
        let Some(end) = self.speech_end.filter(|&end| end > 0) else { return Ok(self.earlier.clone()) };
        if let Some(done) = self.pass.take_if(|pass| pass.speech_end.is_none() && pass.thread.is_finished()) {
            self.partial = done.text()?;
        }
        // The speech went on after all.
        self.pass.take_if(|pass| pass.speech_end.is_some_and(|covered| covered != end));
        let length = self.audio.len();
        if length >= end + TAIL {
            if self.pass.as_ref().is_none_or(|pass| pass.speech_end.is_none()) {
                self.pass = Some(self.start(end + TAIL, self.purpose, Some(end)));
            }
        } else if self.pass.is_none() && length >= self.partial_end + PARTIAL_STEP {
            (self.pass, self.partial_end) = (Some(self.start(length, Purpose::Partial, None)), length);
        }
        Ok(joined(&self.earlier, &self.partial))
    }

    fn start(&self, length: usize, purpose: Purpose, speech_end: Option<usize>) -> Pass {
        let (model, audio) = (self.model.clone(), self.audio[..length].to_vec());
        let stop = Arc::new(AtomicBool::new(false));
        let _stop = StopOnDrop(stop.clone());
        Pass { speech_end, thread: thread::spawn(move || model.transcribe(&audio, purpose, &stop)), _stop }
    }
}

pub fn joined(first: &str, second: &str) -> String {
    format!("{first} {second}").trim().to_owned()
}
