//! A loaded model, which turns up to 30 s of audio into text.

use std::{collections::BTreeMap, sync::atomic::AtomicBool};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use serde::Deserialize;
use tokenizers::Tokenizer;

use crate::{
    Error, Installed, RATE, Result,
    mel::Spectrograph,
    network::{Config, Decoder, Encoder, Memory, Past, go_on},
    search::{NO_SPEECH, Reading, best, log_probability},
};

/// All that a model needs, the largest last.
pub const FILES: [&str; 4] = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"];

/// What Whisper was trained on. The encoder's cost grows with the window, whatever it holds.
const FULL_WINDOW: usize = 30 * RATE;
/// With less silence than this after the speech, or a smaller window, the model often repeats itself.
const PADDING: usize = 7 * RATE;
const SMALLEST_WINDOW: usize = 12 * RATE;

/// Given as earlier text, this helps the model to hear a short command.
const COMMAND_HINT: &str = " Commands: create a task, assign to an agent, start the task, reply, approve, reject, \
    go to settings, open the inbox, read the last answer, cancel.";
/// Another language must be 20 times as likely as English, since a few words say little about theirs.
const ENGLISH_LEAD: f32 = 3.0;
const ENGLISH: &str = "<|en|>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A short window.
    Partial,
    /// A short window, and then the full one if the result is doubtful.
    Dictation,
    /// The full window, in English, with a hint.
    Command,
    /// The full window.
    File,
}

/// A model's `generation_config.json`.
#[derive(Deserialize)]
struct Generation {
    #[serde(default)]
    suppress_tokens: Vec<u32>,
    #[serde(default)]
    begin_suppress_tokens: Vec<u32>,
    /// Empty in a model that knows only English.
    #[serde(default)]
    lang_to_id: BTreeMap<String, u32>,
}

struct Marks {
    /// The tokens of text come before this one, and the other marks after it.
    end: u32,
    start: u32,
    earlier_text: u32,
    transcribe: u32,
    no_timestamps: u32,
    no_speech: u32,
}

pub struct Model {
    config: Config,
    generation: Generation,
    tokenizer: Tokenizer,
    marks: Marks,
    /// None to detect it.
    language: Option<u32>,
    spectrograph: Spectrograph,
    encoder: Encoder,
    decoder: Decoder,
}

impl Model {
    /// `language` is a code such as `de`, or `auto`. Every file is checked against its checksum.
    pub fn load(installed: &Installed, language: &str) -> Result<Self> {
        let [config, generation, tokenizer, weights] = FILES.map(|file| installed.read(file));
        let mut model = Self::parse([config?, generation?, tokenizer?, weights?])
            .map_err(|error| Error::NotWhisper(installed.name.clone(), error.to_string()))?;
        let (code, known) = (language.to_lowercase(), &model.generation.lang_to_id);
        model.language = known.get(&format!("<|{code}|>")).copied();
        if model.language.is_none() && !["auto", "en"].contains(&&*code) {
            let name = &installed.name;
            let fix = "give a code such as `en` or `de`, or `auto`";
            return Err(Error::Refused(format!("{name} does not know the language `{language}`; {fix}")));
        }
        Ok(model)
    }

    fn parse([config, generation, tokenizer, weights]: [Vec<u8>; 4]) -> tokenizers::Result<Self> {
        let config: Config = serde_json::from_slice(&config)?;
        let generation: Generation = serde_json::from_slice(&generation)?;
        let weights = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)?;
        let (tokenizer, halves) = rayon::join(
            || Tokenizer::from_bytes(tokenizer),
            || (Encoder::load(&weights, &config), Decoder::load(&weights, &config)),
        );
        let (tokenizer, encoder, decoder) = (tokenizer?, halves.0?, halves.1?);
        let is_known = |token: &u32| (*token as usize) < config.vocab_size;
        if !generation.lang_to_id.values().all(is_known) {
            return Err("a language's token is not in its vocabulary".into());
        }
        let mark = |name: &str| {
            let token = tokenizer.token_to_id(&format!("<|{name}|>")).filter(is_known);
            token.ok_or_else(|| format!("its vocabulary lacks <|{name}|>"))
        };
        let marks = Marks {
            end: mark("endoftext")?,
            start: mark("startoftranscript")?,
            earlier_text: mark("startofprev")?,
            transcribe: mark("transcribe")?,
            no_timestamps: mark("notimestamps")?,
            no_speech: mark("nospeech").or_else(|_| mark("nocaptions"))?,
        };
        let spectrograph = Spectrograph::new(config.num_mel_bins)?;
        Ok(Self { config, generation, tokenizer, marks, language: None, spectrograph, encoder, decoder })
    }

    /// Empty if nobody speaks. It gives up soon after `stop` is set.
    pub fn transcribe(&self, audio: &[f32], purpose: Purpose, stop: &AtomicBool) -> Result<String> {
        let window = match purpose {
            Purpose::Partial | Purpose::Dictation => {
                (audio.len() + PADDING).clamp(SMALLEST_WINDOW, FULL_WINDOW)
            }
            Purpose::Command | Purpose::File => FULL_WINDOW,
        };
        let mut reading = self.read(audio, window, purpose, stop)?;
        if purpose == Purpose::Dictation && window < FULL_WINDOW && !reading.is_sure() {
            reading = self.read(audio, FULL_WINDOW, purpose, stop)?;
        }
        let text = self.tokenizer.decode(&reading.tokens, true)?;
        let is_speech = !reading.is_noise() && text.contains(char::is_alphanumeric);
        Ok(if is_speech { text.trim().to_owned() } else { String::new() })
    }

    /// One greedy search.
    fn read(&self, audio: &[f32], window: usize, purpose: Purpose, stop: &AtomicBool) -> Result<Reading> {
        let audio = self.hear(audio, window, stop)?;
        let mut past = Past::default();
        let first = self.decoder.forward(&[self.marks.start], &audio, &mut past)?;
        let no_speech = log_probability(&first, self.marks.no_speech).exp();
        let mut reading = Reading { no_speech, ..Reading::default() };
        let mut next = Vec::new();
        if purpose == Purpose::Command {
            // With the hint, the model would find a command in any noise.
            if no_speech > NO_SPEECH {
                return Ok(reading);
            }
            let hint = self.tokenizer.encode(COMMAND_HINT, false)?;
            past = Past::default();
            next = [&[self.marks.earlier_text][..], hint.get_ids(), &[self.marks.start]].concat();
        }
        if let Some(language) = self.language(&first, purpose) {
            next.extend([language, self.marks.transcribe]);
        }
        next.push(self.marks.no_timestamps);

        while !reading.repeated && past.length + next.len() <= self.config.max_target_positions {
            go_on(stop)?;
            let logits = self.decoder.forward(&next, &audio, &mut past)?;
            let (token, score) = best(&self.allowed(logits, reading.tokens.is_empty()));
            reading.score += score;
            if token == self.marks.end {
                break;
            }
            reading.tokens.push(token);
            next = vec![token];
            if window < FULL_WINDOW { reading.cut_echo() } else { reading.cut_loop() }
        }
        Ok(reading)
    }

    fn hear(&self, audio: &[f32], window: usize, stop: &AtomicBool) -> Result<Vec<Memory>> {
        let encoded = self.encoder.forward(&self.spectrograph.of(audio, window)?, stop)?;
        Ok(self.decoder.remember(&encoded)?)
    }

    /// `logits` follow the start mark. None for a model that takes no language.
    fn language(&self, logits: &[f32], purpose: Purpose) -> Option<u32> {
        let known = &self.generation.lang_to_id;
        let english = *known.get(ENGLISH)?;
        if purpose == Purpose::Command {
            return Some(english);
        }
        let score = |token: u32| logits[token as usize] + if token == english { ENGLISH_LEAD } else { 0.0 };
        self.language.or_else(|| known.values().copied().max_by(|&a, &b| score(a).total_cmp(&score(b))))
    }

    /// Leaves the tokens of spoken text, and the end mark.
    fn allowed(&self, mut logits: Vec<f32>, is_first: bool) -> Vec<f32> {
        logits.truncate(self.marks.end as usize + 1);
        let at_first = self.generation.begin_suppress_tokens.iter().filter(|_| is_first);
        for &token in self.generation.suppress_tokens.iter().chain(at_first) {
            if let Some(logit) = logits.get_mut(token as usize) {
                *logit = f32::NEG_INFINITY;
            }
        }
        logits
    }
}
