//! Speech to text with openai/whisper-tiny, beside faster-whisper on the same weights.

use std::{
    env, fs,
    time::{Duration, Instant},
};

use belay_harness::{Api, Belay, Call, Sound, whisper_tiny};
use belay_proto::{VoiceAudio, VoiceMode, VoiceStep};
use serde_json::Value;
use tokio::time::interval;

use crate::report::{self, Samples};

/// espeak-ng takes about 5 s over it.
const UTTERANCE: &str =
    "Please add a test for the new search feature and then update the project documentation.";
/// Written by a model, as things that a developer might dictate.
const SENTENCES: [&str; 12] = [
    "Create a task to fix the login page.",
    "Please add a test for the new search feature.",
    "The build is failing on the main branch.",
    "Use the second option and keep the old name.",
    "Explain why this function returns an empty list.",
    "Move the settings into a separate file.",
    "Do not change the public interface.",
    "Write a short summary of what you found.",
    "The server should try again after a timeout.",
    "Remove the unused code and run the tests.",
    "Open a pull request when you are finished.",
    "Check that the error message is easy to understand.",
];
const ROUNDS: usize = 3;
/// 100 ms, as a page sends.
const CHUNK_BYTES: usize = 3200;

pub async fn run() {
    let belay = crate::machine().up().await;
    crate::until_quiet(&belay).await;
    let off = crate::footprint::memory(belay.process());
    let began = Instant::now();
    belay.install_whisper().await;
    report::figure("`belay voice model install` from a folder", milliseconds(began.elapsed()), "");
    report::figure("`belay up` idle, with voice off", off, "");
    report::figure("`belay up` idle, with a model installed", crate::footprint::memory(belay.process()), "");

    let (api, utterance) = (belay.api(), Sound::speech(UTTERANCE));
    let began = Instant::now();
    at_once(&api, "load", &Sound::default()).await;
    report::figure("Starting the worker and loading the model", milliseconds(began.elapsed()), "");
    let length = format!("{:.1} s", utterance.seconds());
    let mut waits = Samples::default();
    for round in 0..ROUNDS {
        waits.push(as_spoken(&api, &format!("live {round}"), VoiceMode::Dictation, &utterance).await);
    }
    report::median(&format!("Final text after the end of a {length} dictation"), &waits, "≤ 700 ms");
    let command = Sound::speech(SENTENCES[0]);
    let wait = as_spoken(&api, "command", VoiceMode::Command, &command).await;
    report::figure(&format!("The same for a {:.1} s command", command.seconds()), milliseconds(wait), "");

    let sounds = SENTENCES.map(Sound::speech);
    let mut texts = Vec::new();
    for (sentence, sound) in SENTENCES.iter().zip(&sounds) {
        texts.push(at_once(&api, &sentence[..30], sound).await);
    }
    report::figure("Word error rate of dictation", error_rate(&SENTENCES, &texts), "");

    let all =
        sounds.iter().fold(Sound::default(), |all, next| all.then(next.clone()).then(Sound::silence(0.6)));
    let twice = [SENTENCES.join(" "), SENTENCES.join(" ")].join(" ");
    for (sound, truth) in [(utterance.clone(), UTTERANCE), (all.clone().then(all), twice.as_str())] {
        let (wav, began) = (sound.wav(44_100, 2, 2), Instant::now());
        let text = belay.transcribe(&wav).await;
        let value =
            format!("{}, word error rate {}", milliseconds(began.elapsed()), error_rate(&[truth], &[text]));
        report::figure(&format!("`belay voice transcribe` of {:.0} s", sound.seconds()), value, "");
    }
    peer(&belay, &length, sounds.iter().chain([&utterance; ROUNDS])).await;
}

fn milliseconds(time: Duration) -> String {
    format!("{} ms", time.as_millis())
}

async fn at_once(api: &Api, turn: &str, sound: &Sound) -> String {
    let (pcm, step) = (sound.pcm(16_000, 1, 2), VoiceStep::Finish.into());
    api.hear(VoiceAudio { turn_id: turn.into(), pcm, step, ..Default::default() })
        .await
        .unwrap()
        .said
        .join(" ")
}

/// Streams it in real time, and ends the turn with the last word, so that no pause hides any of the wait.
async fn as_spoken(api: &Api, turn: &str, mode: VoiceMode, sound: &Sound) -> Duration {
    let (pcm, mut clock) = (sound.pcm(16_000, 1, 2), interval(Duration::from_millis(100)));
    let mut piece = VoiceAudio { turn_id: turn.into(), mode: mode.into(), ..Default::default() };
    let mut ended = Instant::now();
    for chunk in pcm.chunks(CHUNK_BYTES) {
        ended = clock.tick().await.into_std();
        api.hear(VoiceAudio { pcm: chunk.into(), ..piece.clone() }).await.unwrap();
        piece.number += 1;
    }
    piece.set_step(VoiceStep::Finish);
    assert!(!api.hear(piece).await.unwrap().said.is_empty());
    ended.elapsed()
}

/// `sounds` are the sentences, and then the timed ones.
async fn peer(belay: &Belay, length: &str, sounds: impl Iterator<Item = &Sound>) {
    let installed = env::home_dir().unwrap().join(".cache/belay/faster-whisper/bin/python");
    let mut python = belay.program(env::var_os("BELAY_BENCH_FASTER_WHISPER").unwrap_or(installed.into()));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/faster_whisper_peer.py"));
    python.arg(whisper_tiny()).arg(belay.home());
    python.env("OMP_NUM_THREADS", std::thread::available_parallelism().unwrap().to_string());
    for (number, sound) in sounds.enumerate() {
        let path = belay.home().join(format!("{number}.wav"));
        fs::write(&path, sound.wav(16_000, 1, 2)).unwrap();
        python.arg(path);
    }
    let printed = Call::new(python).ok().await;
    let lines: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (sentences, timed) = lines.split_at(SENTENCES.len());
    let mut waits = Samples::default();
    waits.extend(timed.iter().map(|line| Duration::from_secs_f64(line["seconds"].as_f64().unwrap())));
    report::median(&format!("faster-whisper (int8, loaded) on the {length} dictation"), &waits, "");
    let texts: Vec<_> = sentences.iter().map(|line| line["text"].as_str().unwrap().to_owned()).collect();
    report::figure("Word error rate of faster-whisper", error_rate(&SENTENCES, &texts), "");
}

/// Case and punctuation do not count.
fn error_rate(truths: &[&str], texts: &[String]) -> String {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let (mut errors, mut total) = (0, 0);
    for (truth, text) in truths.iter().zip(texts) {
        errors += strsim::generic_levenshtein(&words(truth), &words(text));
        total += words(truth).len();
    }
    format!("{:.1}% ({errors} of {total} words)", 100.0 * errors as f64 / total as f64)
}
