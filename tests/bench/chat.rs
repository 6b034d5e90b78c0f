//! From a message to the agent's reply, through `belay chat` and through Telegram, with the scripted agent.

use std::time::{Duration, Instant};

use belay_harness::Telegram;
use serde_json::json;

use crate::report::{self, Samples};

const ROUNDS: usize = 5;
/// A chat takes one message a second, which would otherwise be all that is measured.
const REST: Duration = Duration::from_millis(2200);

fn saying(text: &str, repeat: usize) -> String {
    json!({"steps": [{"say": format!("{text} "), "repeat": repeat}]}).to_string()
}

pub async fn run() {
    let telegram = Telegram::start().await;
    let belay = telegram.serve(crate::machine()).up().await;
    belay.add_scripted().await;
    crate::until_quiet(&belay).await;

    let line = "A line of a long reply, of which there are a thousand.";
    let runs = [
        ("`belay chat`, a new conversation's first reply", None, saying("Hello.", 1)),
        ("`belay chat`, a later reply", Some("-c"), saying("Again.", 1)),
        ("`belay chat`, a reply of 1,000 lines", Some("-c"), saying(line, 1000)),
        ("`belay chat`, the command /status", Some("-c"), "/status".into()),
    ];
    for (measure, flag, text) in runs {
        let mut samples = Samples::default();
        for _ in 0..ROUNDS {
            let began = Instant::now();
            belay.cli(&["chat", &text]).args(flag.as_slice()).ok().await;
            samples.push(began.elapsed());
        }
        report::median(measure, &samples, "");
    }

    let phone = telegram.linked_to(&belay).await;
    phone.say(&saying("Ready.", 1));
    phone.sees("✓ Done").await;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        tokio::time::sleep(REST).await;
        let (began, words) = (Instant::now(), format!("Reply {round}."));
        phone.say(&saying(&words, 1));
        phone.sees(&words).await;
        samples.push(began.elapsed());
    }
    report::median("A Telegram message to the reply's first words", &samples, "");

    tokio::time::sleep(REST).await;
    let began = Instant::now();
    phone.say(&json!({"steps": [{"say": line, "repeat": 300}, {"say": "The end."}]}).to_string());
    phone.sees("The end.").await;
    let seconds = format!("{:.1} s", began.elapsed().as_secs_f64());
    report::figure("A Telegram message to the end of a reply of 16 kB, at one message a second", seconds, "");
    assert_eq!(telegram.faults(), [""; 0]);
}
