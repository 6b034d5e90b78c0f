//! Synthetic speech from espeak-ng, and the smallest real model to hear it.

use std::{env, fs, path::PathBuf, process::Command};

use belay_proto::{AskNode, Heard, Query, VoiceAudio, VoiceQuery, query, reply, voice_query};

use crate::{Api, Belay, Browser};

const ESPEAK_RATE: usize = 22_050;
const WAV_HEADER: usize = 44;

/// The folder of openai/whisper-tiny.
pub fn whisper_tiny() -> PathBuf {
    let named = env::var_os("BELAY_TEST_WHISPER").map(PathBuf::from);
    let folder = named.unwrap_or_else(|| env::home_dir().unwrap().join(".cache/belay/whisper-tiny"));
    assert!(folder.is_dir(), "run the tests with scripts/test, which fetches whisper-tiny");
    folder
}

/// Mono samples at espeak-ng's rate.
#[derive(Clone, Default)]
pub struct Sound(Vec<i16>);

impl Sound {
    /// The WAV file that espeak-ng writes to a pipe, whose header has no true length.
    pub fn piped(text: &str) -> Vec<u8> {
        let spoken = Command::new("espeak-ng").args(["-v", "en-us", "-s", "150", "--stdout", text]).output();
        spoken.expect("espeak-ng runs").stdout
    }

    /// It ends with the last word.
    pub fn speech(text: &str) -> Self {
        let wav = Self::piped(text);
        let mut samples: Vec<_> =
            wav[WAV_HEADER..].as_chunks().0.iter().copied().map(i16::from_le_bytes).collect();
        samples.truncate(samples.iter().rposition(|sample| sample.unsigned_abs() > 100).unwrap());
        Self(samples)
    }

    pub fn silence(seconds: f32) -> Self {
        Self(vec![0; (seconds * ESPEAK_RATE as f32) as usize])
    }

    /// Bursts of hiss, about as loud and as long as syllables.
    pub fn noise(seconds: usize) -> Self {
        let mut state = 1_u32;
        let sample = |at: usize| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            if (at / 4000).is_multiple_of(2) { (state >> 16) as i16 / 4 } else { 0 }
        };
        Self((0..seconds * ESPEAK_RATE).map(sample).collect())
    }

    pub fn then(self, next: Self) -> Self {
        Self([self.0, next.0].concat())
    }

    pub fn seconds(&self) -> f32 {
        self.0.len() as f32 / ESPEAK_RATE as f32
    }

    /// Little-endian samples of `width` bytes, from 2 to 4.
    pub fn pcm(&self, rate: usize, channels: usize, width: usize) -> Vec<u8> {
        let frame = |index: usize| {
            let (at, between) =
                (index * ESPEAK_RATE / rate, (index * ESPEAK_RATE % rate) as f32 / rate as f32);
            let [before, after] = [at, at + 1].map(|at| f32::from(self.0.get(at).copied().unwrap_or(0)));
            (((before + (after - before) * between) as i32) << 16).to_le_bytes()[4 - width..].repeat(channels)
        };
        (0..self.0.len() * rate / ESPEAK_RATE).flat_map(frame).collect()
    }

    pub fn wav(&self, rate: usize, channels: usize, width: usize) -> Vec<u8> {
        let number = |value: usize, bytes: usize| value.to_le_bytes()[..bytes].to_vec();
        let chunk = |name: &str, body: &[u8]| [name.as_bytes(), &number(body.len(), 4), body].concat();
        let frame = channels * width;
        let format = [(1, 2), (channels, 2), (rate, 4), (rate * frame, 4), (frame, 2), (width * 8, 2)];
        let format = format.map(|(value, bytes)| number(value, bytes)).concat();
        let chunks =
            [b"WAVE".to_vec(), chunk("fmt ", &format), chunk("data", &self.pcm(rate, channels, width))];
        chunk("RIFF", &chunks.concat())
    }
}

impl Belay {
    pub async fn install_whisper(&self) {
        self.cli(&["voice", "model", "install", whisper_tiny().to_str().unwrap()]).ok().await;
    }

    /// `belay voice transcribe`, of a file with this content.
    pub async fn transcribe(&self, wav: &[u8]) -> String {
        fs::write(self.home().join("speech.wav"), wav).unwrap();
        self.cli(&["voice", "transcribe", "speech.wav"]).json().await["text"].as_str().unwrap().into()
    }
}

impl Api {
    /// Sends a piece of a turn to the owner's node, as a page does.
    pub async fn hear(&self, audio: VoiceAudio) -> Result<Heard, tonic::Status> {
        let body = Some(query::Body::Voice(VoiceQuery { body: Some(voice_query::Body::Audio(audio)) }));
        let reply = self.nodes().ask(AskNode { node_id: String::new(), query: Some(Query { body }) }).await?;
        let Some(reply::Body::Heard(heard)) = reply.into_inner().body else {
            panic!("the reply is of another kind")
        };
        Ok(heard)
    }
}

impl Browser {
    /// What the microphone plays, once, each time that it is opened from now on.
    pub fn will_say(&self, text: &str) {
        let sound = Sound::silence(0.7).then(Sound::speech(text)).then(Sound::silence(0.5));
        fs::write(&self.chromium.microphone, sound.wav(48_000, 1, 2)).unwrap();
    }

    /// `setting` is `granted` or `denied`.
    pub async fn set_microphone(&self, setting: &str) {
        let permission = serde_json::json!({"permission": {"name": "microphone"}, "setting": setting});
        self.devtools("Browser.setPermission", permission).await;
    }
}
