//! Speech models, files and the audio stream, with the real whisper-tiny.

use std::{
    fs, io,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::get,
};
use belay_harness::{Belay, Sound, programs_in, until, whisper_tiny};
use belay_proto::{VoiceAudio, VoiceMode, VoiceStep, VoiceTurnState};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify};

use crate::{assert_has, machine};

const SENTENCE: &str = "Please add a test for the new search feature and update the documentation.";
const WORDS: &[&str] = &["test for the new search feature", "update the documentation"];
const WEIGHTS: &str = "model.safetensors";
const WEIGHTS_SHA256: &str = "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395";
const FIRST_PART: usize = 1_000_000;

/// Serves whisper-tiny as Hugging Face does, but breaks off a download of the weights that starts at 0.
#[derive(Default)]
struct Hub {
    weights_from: Mutex<Vec<usize>>,
    break_off: Notify,
}

async fn tree() -> Json<Value> {
    let entry = |name: &str| {
        let path = whisper_tiny().join(name);
        let mut entry =
            json!({"type": "file", "path": name, "size": path.metadata().unwrap().len(), "oid": "0"});
        if name == WEIGHTS {
            entry["lfs"] = json!({"oid": WEIGHTS_SHA256});
        } else {
            let id =
                Command::new("git").args(["hash-object", "--no-filters"]).arg(path).output().unwrap().stdout;
            entry["oid"] = String::from_utf8(id).unwrap().trim().into();
        }
        entry
    };
    Json(
        ["config.json", "generation_config.json", "tokenizer.json", WEIGHTS].map(entry).into_iter().collect(),
    )
}

async fn file(
    State(hub): State<Arc<Hub>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> (StatusCode, Body) {
    let mut content = fs::read(whisper_tiny().join(&name)).unwrap();
    if name != WEIGHTS {
        return (StatusCode::OK, content.into());
    }
    let range = headers.get("range").map(|range| range.to_str().unwrap());
    let from: usize = range.map_or(0, |range| range["bytes=".len()..].trim_end_matches('-').parse().unwrap());
    hub.weights_from.lock().unwrap().push(from);
    if from > 0 {
        return (StatusCode::PARTIAL_CONTENT, content.split_off(from).into());
    }
    content.truncate(FIRST_PART);
    let broken = async move {
        hub.break_off.notified().await;
        Err(io::Error::from(io::ErrorKind::ConnectionReset))
    };
    (StatusCode::OK, Body::from_stream(stream::iter([Ok(content)]).chain(stream::once(broken))))
}

fn weights(belay: &Belay, folder: &str) -> PathBuf {
    belay.belay_home().join("voice").join(folder).join(WEIGHTS)
}

fn flip_a_bit(path: PathBuf) {
    let mut content = fs::read(&path).unwrap();
    content[FIRST_PART / 2] ^= 1;
    fs::write(path, content).unwrap();
}

#[tokio::test]
async fn a_model_resumes_its_download_hears_any_wav_file_and_is_refused_once_corrupt() {
    let (hub, listener) = (Arc::new(Hub::default()), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let belay = machine().env("HF_ENDPOINT", format!("http://{}/", listener.local_addr().unwrap()));
    let routes = Router::new()
        .route("/api/models/openai/whisper-tiny/revision/main", get(async || Json(json!({"sha": "abc"}))))
        .route("/api/models/openai/whisper-tiny/tree/abc", get(tree))
        .route("/openai/whisper-tiny/resolve/abc/{name}", get(file));
    tokio::spawn(axum::serve(listener, routes.with_state(hub.clone())).into_future());
    let model = |args: &[&str]| belay.cli(&["voice", "model"]).args(args);
    let transcribe = |file| belay.cli(&["voice", "transcribe", file]);

    assert_has(model(&["install", "nobody/nothing"]).fails().await, &["offers no model nobody/nothing"]);
    assert_has(model(&["install", "../../x"]).fails().await, &["neither a folder nor a model's name"]);
    assert_has(model(&["install", "."]).fails().await, &["not a Whisper model", "config.json"]);
    let partial = weights(&belay, "partial/openai--whisper-tiny");
    let break_off = async {
        let arrived = async || partial.metadata().ok().filter(|about| about.len() == FIRST_PART as u64);
        until("the first part", arrived).await;
        hub.break_off.notify_one();
    };
    let (failure, ()) = tokio::join!(model(&["install", "tiny"]).fails(), break_off);
    assert_has(failure, &["run this again"]);
    assert_eq!(model(&["list"]).json().await, json!([]));
    assert_has(model(&["install", "openai/whisper-tiny"]).output().await.stderr, &["151 MB of 151 MB"]);
    assert_eq!(*hub.weights_from.lock().unwrap(), [0, FIRST_PART]);
    let listed = model(&["verify"]).json().await;
    assert_eq!((&listed[0]["name"], &listed[0]["in_use"]), (&json!("openai/whisper-tiny"), &json!(true)));

    assert_has(belay.transcribe(&Sound::piped(SENTENCE)).await, WORDS);
    let long = Sound::noise(3).then(Sound::silence(20.0)).then(Sound::speech(SENTENCE));
    let text = belay.transcribe(&long.wav(44_100, 3, 3)).await;
    assert_has(&text, WORDS);
    assert!(text.starts_with("Please"), "the noise gave text: {text}");
    fs::write(belay.home().join("notes.wav"), "These are notes.").unwrap();
    assert_has(transcribe("notes.wav").fails().await, &["cannot read notes.wav as a WAV file"]);

    flip_a_bit(weights(&belay, "models/openai--whisper-tiny"));
    assert_has(model(&["verify", "tiny"]).fails().await, &["is corrupt", WEIGHTS]);
    model(&["remove", "tiny"]).ok().await;
    assert_has(transcribe("speech.wav").fails().await, &["no speech model is installed"]);
}

fn workers(belay: &Belay) -> usize {
    let line = |pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    programs_in(belay.root()).into_iter().filter(|&pid| line(pid).contains("\0voice\0worker\0")).count()
}

#[tokio::test]
async fn a_node_hears_only_the_current_turn_and_keeps_its_worker_only_while_it_is_used() {
    let mut belay = machine().up().await;
    let piece = |turn: &str, number, sound: Sound| VoiceAudio {
        turn_id: turn.into(),
        number,
        pcm: sound.pcm(16_000, 1, 2),
        ..Default::default()
    };
    let (api, quiet) = (belay.api(), || Sound::silence(0.1));
    assert_has(api.hear(piece("a", 0, quiet())).await.unwrap_err().message(), &["no speech model"]);
    belay.install_whisper().await;
    assert_eq!(workers(&belay), 0);

    let hear = async |audio| api.hear(audio).await.unwrap();
    hear(piece("old", 0, Sound::speech("Delete everything."))).await;
    hear(piece("new", 0, Sound::speech(SENTENCE))).await;
    assert_eq!(hear(piece("old", 1, Sound::silence(2.0))).await.state(), VoiceTurnState::Stale);
    assert_eq!(hear(piece("new", 0, Sound::speech("Again."))).await.state(), VoiceTurnState::Stale);
    let mut number = 0;
    let partial = until("partial text", async || {
        number += 1;
        Some(hear(piece("new", number, Sound::default())).await.partial).filter(|text| !text.is_empty())
    });
    assert_has(partial.await, &WORDS[..1]);
    let said = hear(piece("new", number + 1, Sound::silence(2.0))).await.said;
    assert!(said.len() == 1 && said[0].starts_with("Please"), "{said:?}");
    assert_has(&said[0], WORDS);
    let last = VoiceAudio { step: VoiceStep::Finish.into(), ..piece("new", number + 2, Sound::noise(2)) };
    let last = hear(last).await;
    assert_eq!((last.state(), last.said), (VoiceTurnState::Ended, vec![]));

    let endless = VoiceAudio { mode: VoiceMode::Command.into(), ..piece("long", 0, Sound::silence(30.0)) };
    assert_eq!(hear(endless).await.state(), VoiceTurnState::TooLong);
    assert_has(
        api.hear(piece("big", 0, Sound::silence(31.0))).await.unwrap_err().message(),
        &["at most 30 s"],
    );
    assert_eq!(workers(&belay), 1);

    belay.write("config.yaml", "voice_idle_secs: 1");
    belay.restart().await;
    belay.until_node_online(true).await;
    belay.api().hear(piece("a", 0, quiet())).await.unwrap();
    until("the worker to end", async || (workers(&belay) == 0).then_some(())).await;
    flip_a_bit(weights(&belay, "models/whisper-tiny"));
    let refusal = belay.api().hear(piece("b", 0, quiet())).await.unwrap_err();
    assert_has(refusal.message(), &["whisper-tiny is corrupt", "belay voice model install"]);
}
