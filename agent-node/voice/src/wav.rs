//! Transcribes a WAV file of any length, a piece at a time.

use std::{
    fmt::Display,
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use rubato::{Fft, FixedSync, Resampler, audioadapter_buffers::direct::InterleavedSlice};
use symphonia::{
    core::{
        codecs::audio::AudioDecoder,
        errors::Error as Unreadable,
        formats::{FormatReader, TrackType},
        io::MediaSourceStream,
    },
    default::{formats::WavReader, get_codecs},
};

use crate::{
    Error, Model, Purpose, RATE, Result,
    listener::joined,
    loudness::{LONGEST_PIECE_SECS, audible, end_of_piece},
};

pub struct Recording {
    path: PathBuf,
    reader: WavReader<'static>,
    decoder: Box<dyn AudioDecoder>,
    rate: usize,
}

fn not_wav(path: &Path, why: impl Display) -> Error {
    Error::NotWav(path.into(), why.to_string())
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let file = Box::new(File::open(path).map_err(Error::file(path))?);
        let reader = WavReader::try_new(MediaSourceStream::new(file, Default::default()), Default::default())
            .map_err(|why| not_wav(path, why))?;
        let track = reader.default_track(TrackType::Audio);
        // A recorder that is cut off can leave this header before any amount of sound.
        if track.is_some_and(|track| track.num_frames == Some(0)) {
            return Err(not_wav(path, "its header gives a length of 0"));
        }
        let track = track.and_then(|track| track.codec_params.as_ref()?.audio());
        let track = track.ok_or_else(|| not_wav(path, "it has no audio"))?;
        let rate = track.sample_rate.unwrap_or(0) as usize;
        if !(1_000..=768_000).contains(&rate) {
            return Err(not_wav(path, format_args!("its rate, {rate} Hz, is not from 1 to 768 kHz")));
        }
        let decoder =
            get_codecs().make_audio_decoder(track, &Default::default()).map_err(|why| not_wav(path, why))?;
        Ok(Self { path: path.into(), reader, decoder, rate })
    }

    pub fn transcribe(mut self, model: &Model) -> Result<String> {
        let (mut text, mut audio) = (String::new(), Vec::new());
        loop {
            let has_more = self.fill(&mut audio).map_err(|why| not_wav(&self.path, why))?;
            let end = if has_more { end_of_piece(&audio, self.rate) } else { audio.len() };
            let piece = resampled(audio.drain(..end).as_slice(), self.rate)
                .map_err(|why| not_wav(&self.path, why))?;
            if let Some(span) = audible(&piece) {
                text =
                    joined(&text, &model.transcribe(&piece[span], Purpose::File, &AtomicBool::new(false))?);
            }
            if !has_more {
                return Ok(text);
            }
        }
    }

    /// Adds mono samples until there are enough for a piece. False if the file ends first.
    fn fill(&mut self, audio: &mut Vec<f32>) -> Result<bool, Unreadable> {
        let mut samples = Vec::<f32>::new();
        while audio.len() < LONGEST_PIECE_SECS * self.rate {
            let packet = match self.reader.next_packet() {
                // A program that writes to a pipe cannot go back to put the length in the header.
                Err(Unreadable::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => None,
                packet => packet?,
            };
            let Some(packet) = packet else { return Ok(false) };
            let decoded = self.decoder.decode(&packet)?;
            if decoded.is_empty() {
                return Ok(false);
            }
            decoded.copy_to_vec_interleaved(&mut samples);
            let channels = decoded.num_planes();
            audio.extend(samples.chunks(channels).map(|frame| frame.iter().sum::<f32>() / channels as f32));
        }
        Ok(true)
    }
}

fn resampled(audio: &[f32], rate: usize) -> Result<Vec<f32>, Box<dyn std::error::Error>> {
    if rate == RATE || audio.is_empty() {
        return Ok(audio.to_vec());
    }
    let mut resampler = Fft::<f32>::new(rate, RATE, 1024, 1, FixedSync::Both)?;
    Ok(resampler.process_all(&InterleavedSlice::new(audio, 1, audio.len())?, audio.len(), None)?.take_data())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_was_never_finished_is_refused_and_not_taken_for_silence() {
        let open = |length: u32| {
            // Mono at 16 kHz, in 16 bits.
            let format = [16, 0x1_0001, 16_000, 32_000, 0x10_0002].map(u32::to_le_bytes).concat();
            let (whole, data) = ((36 + length).to_le_bytes(), length.to_le_bytes());
            let parts: [&[u8]; 7] = [b"RIFF", &whole, b"WAVEfmt ", &format, b"data", &data, &[1; 3200]];
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, parts.concat()).unwrap();
            Recording::open(file.path()).map(|recording| recording.rate).map_err(|error| error.to_string())
        };
        assert_eq!(open(3200), Ok(RATE));
        assert!(open(0).unwrap_err().contains("a length of 0"));
    }
}
