//! The worker process. It answers each `VoiceAudio` on stdin with a `Heard` on stdout, and ends with its node.

use std::{path::Path, sync::Arc, time::Duration};

use belay_proto::{Heard, VoiceAudio, VoiceMode, VoiceStep, VoiceTurnState};
use belay_voice::{Listener, Model, Purpose, RATE, Shelf};
use futures::{SinkExt, TryStreamExt};
use prost::Message;
use tokio::io::{join, stdin, stdout};
use tokio_util::codec::LengthDelimitedCodec;

use crate::{Error, Result};

const LONGEST_COMMAND_SECS: usize = 30;
const LONGEST_TURN_SECS: usize = 600;

struct Turn {
    id: String,
    mode: VoiceMode,
    next_piece: u32,
    samples_left: usize,
    listener: Listener,
}

pub async fn run(home: &Path, model: &str, language: &str) -> Result<()> {
    let model = Arc::new(Model::load(&Shelf::in_home(home).find(model)?, language)?);
    let mut node = LengthDelimitedCodec::builder().new_framed(join(stdin(), stdout()));
    let mut current: Option<Turn> = None;
    while let Some(frame) = node.try_next().await.map_err(Error::file("stdin"))? {
        let audio = VoiceAudio::decode(frame)?;
        if audio.number == 0 && current.as_ref().is_none_or(|turn| turn.id != audio.turn_id) {
            current = Some(Turn::new(model.clone(), &audio));
        }
        let heard = match current.as_mut().filter(|turn| turn.expects(&audio)) {
            Some(turn) => turn.take(&audio)?,
            None => stale(&audio),
        };
        if matches!(heard.state(), VoiceTurnState::Ended | VoiceTurnState::TooLong) {
            current = None;
        }
        node.send(heard.encode_to_vec().as_slice()).await.map_err(Error::file("stdout"))?;
    }
    Ok(())
}

pub fn stale(audio: &VoiceAudio) -> Heard {
    Heard { turn_id: audio.turn_id.clone(), state: VoiceTurnState::Stale.into(), ..Heard::default() }
}

impl Turn {
    fn new(model: Arc<Model>, first: &VoiceAudio) -> Self {
        let (purpose, seconds) = match first.mode() {
            VoiceMode::Command => (Purpose::Command, LONGEST_COMMAND_SECS),
            VoiceMode::Dictation | VoiceMode::Conversation => (Purpose::Dictation, LONGEST_TURN_SECS),
        };
        let pause_ms = if first.pause_ms == 0 { 1200 } else { first.pause_ms.clamp(500, 5000) };
        Self {
            id: first.turn_id.clone(),
            mode: first.mode(),
            next_piece: 0,
            samples_left: seconds * RATE,
            listener: Listener::new(model, purpose, Duration::from_millis(pause_ms.into())),
        }
    }

    fn expects(&self, audio: &VoiceAudio) -> bool {
        self.id == audio.turn_id && (audio.number == self.next_piece || audio.step() == VoiceStep::Discard)
    }

    fn take(&mut self, audio: &VoiceAudio) -> Result<Heard> {
        let mut heard = Heard { turn_id: self.id.clone(), ..Heard::default() };
        if audio.step() == VoiceStep::Discard {
            heard.set_state(VoiceTurnState::Ended);
            return Ok(heard);
        }
        let samples = audio.pcm.as_chunks().0.iter().take(self.samples_left);
        let samples: Vec<f32> =
            samples.map(|&sample| f32::from(i16::from_le_bytes(sample)) / 32768.0).collect();
        self.next_piece += 1;
        self.samples_left -= samples.len();
        heard.said = self.listener.hear(&samples)?;

        let is_command = self.mode == VoiceMode::Command;
        let state = if is_command && !heard.said.is_empty() {
            heard.said.truncate(1);
            VoiceTurnState::Ended
        } else if self.samples_left == 0 {
            // Half a command could mean something else.
            if !is_command {
                heard.said.extend(self.listener.finish()?);
            }
            VoiceTurnState::TooLong
        } else if audio.step() == VoiceStep::Finish {
            heard.said.extend(self.listener.finish()?);
            VoiceTurnState::Ended
        } else {
            heard.partial = self.listener.partial()?;
            VoiceTurnState::Open
        };
        heard.set_state(state);
        Ok(heard)
    }
}
