//! The web client in Chromium, at phone size: what it loads, and what it holds while it streams.

use std::time::Duration;

use belay_harness::{Belay, Browser, Size, until};
use belay_proto::CreateTask;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::report::{self, Samples, kilobytes};

const EVENTS_A_MINUTE: u32 = 10_000;
const TASKS: usize = 2000;

/// Counts what the page's sockets carry.
const METER: &str = "window.socketBytes = 0; window.WebSocket = class extends WebSocket {
    constructor(url) { super(url); this.addEventListener('message', ({data}) => socketBytes += 2 + (data.byteLength ?? data.size)) }
}";
/// All that has crossed the network, with headers.
const BYTES: &str = "return socketBytes + [...performance.getEntriesByType('navigation'), ...performance.getEntriesByType('resource')]
    .reduce((sum, entry) => sum + entry.transferSize, 0)";
/// Milliseconds from a click on the first argument until the second is drawn.
const OPEN: &str = "const start = performance.now(); document.querySelector(arguments[0]).click();
    return new Promise(done => { const look = () => requestAnimationFrame(() =>
        document.querySelector(arguments[1]) ? setTimeout(() => done(performance.now() - start)) : look()); look() })";
/// Milliseconds from a keystroke in the composer to its frame.
const TYPE: &str = "const start = performance.now(); document.querySelector('[name=message]').focus();
    document.execCommand('insertText', false, 'a');
    return new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start))))";
/// The time between frames while every pane of the board scrolls.
const SCROLL: &str = "const panes = document.querySelectorAll('.page, .board, .board section');
    return (async () => { const frames = []; let last = await new Promise(requestAnimationFrame);
        while (frames.length < 240) { panes.forEach(pane => pane.scrollTop += 60);
            const now = await new Promise(requestAnimationFrame); frames.push(now - last); last = now }
        return frames })()";
/// The WebAssembly module's memory, which the JavaScript heap does not count.
const WASM_MEMORY: &str = "return import(document.querySelector('link[rel=modulepreload]').href)
    .then(app => app.default()).then(wasm => wasm.memory.buffer.byteLength)";

pub async fn run() {
    let belay = crate::machine().up().await;
    belay.add_scripted().await;
    let browser = Browser::new(&belay, Size::Phone).await;
    browser.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": METER})).await;
    loads(&belay, &browser).await;
    let task = streaming(&belay, &browser).await;
    opening(&browser, &task).await;
    let before = number(&browser, BYTES).await;
    sleep(Duration::from_secs(60)).await;
    let idle = number(&browser, BYTES).await - before;
    report::figure("An idle tab's traffic in a minute", format_args!("{idle} bytes"), "≤ 1 kB");
    board(&belay, &browser).await;
}

async fn number(browser: &Browser, script: &str) -> f64 {
    browser.run(script, &[]).await.as_f64().unwrap()
}

fn milliseconds(value: &Value) -> Duration {
    Duration::from_secs_f64(value.as_f64().unwrap() / 1000.0)
}

async fn loads(belay: &Belay, browser: &Browser) {
    browser.open(belay.sign_in_link().strip_prefix(&belay.url()).unwrap()).await;
    browser.find("nav").await;
    kilobytes("The web client's first load", number(browser, BYTES).await, "≤ 700 kB");
    browser.run("return navigator.serviceWorker.ready.then(() => {})", &[]).await;
    browser.open("/").await;
    browser.find("nav").await;
    kilobytes("A repeat load", number(browser, BYTES).await, "from cache");
    let before = number(browser, BYTES).await;
    browser.click("Settings").await;
    browser.find(".settings").await;
    kilobytes("The other screens, when one is first opened", number(browser, BYTES).await - before, "");
}

/// `BELAY_BENCH_MINUTES` shortens the ten minutes.
async fn streaming(belay: &Belay, browser: &Browser) -> String {
    let minutes: u32 = std::env::var("BELAY_BENCH_MINUTES").map_or(10, |given| given.parse().unwrap());
    let paragraph =
        "The cart rounds each **line** before it adds them, so `total` can be a cent off. ".repeat(5);
    let events = minutes * EVENTS_A_MINUTE;
    // A timer runs about a millisecond late.
    let (deltas, pause_ms) = (100, 60_000 / EVENTS_A_MINUTE - 1);
    let step = |kind: &str| json!({kind: paragraph, "chunk": paragraph.len() / deltas, "delay_ms": pause_ms});
    let steps: Vec<_> = [step("think"), step("say")].into_iter().cycle().take(10).collect();
    let task = belay.start_task(r#"{"steps": [{"say": "Ready."}]}"#, None).await;
    browser.open(&format!("/tasks/{task}")).await;
    browser.find(".turn-end").await;

    let (mut typing, mut memory, mut nodes) = (Samples::default(), Vec::new(), 0.0_f64);
    let turns = events as usize / (steps.len() * deltas);
    for turn in 1..=turns {
        belay.cli(&["task", "send", &task, &json!({"steps": steps}).to_string()]).ok().await;
        typing.push(milliseconds(&browser.run(TYPE, &[]).await));
        until("the turn to end", async || {
            sleep(Duration::from_millis(250)).await;
            typing.push(milliseconds(&browser.run(TYPE, &[]).await));
            (belay.task(&task).await["status"] == "ready_for_review").then_some(())
        })
        .await;
        browser.fill("message", "").await;
        nodes = nodes.max(number(browser, "return document.querySelectorAll('*').length").await);
        if turn % (turns / 5) == 0 {
            browser.devtools("HeapProfiler.collectGarbage", json!({})).await;
            let script =
                browser.devtools("Runtime.getHeapUsage", json!({})).await["usedSize"].as_f64().unwrap();
            memory.push(format!("{:.1}", (script + number(browser, WASM_MEMORY).await) / 1e6));
        }
    }
    let measure = format!("Heap after each fifth of {events} events over {minutes} minutes");
    report::figure(&measure, memory.join(", ") + " MB", "flat");
    report::figure("The most elements in the page meanwhile", nodes, "");
    report::figure(
        "A keystroke to its frame meanwhile, p99",
        format_args!("{:.0} ms", typing.percentile(99)),
        "",
    );
    task
}

async fn opening(browser: &Browser, task: &str) {
    let (mut times, mut bytes) = (Samples::default(), 0.0);
    for _ in 0..9 {
        browser.open("/inbox").await;
        let link = format!("a[href$='{task}']");
        browser.find(&link).await;
        let before = number(browser, BYTES).await;
        times.push(milliseconds(&browser.run(OPEN, &[link.into(), ".session .markdown p".into()]).await));
        bytes = number(browser, BYTES).await - before;
    }
    report::median("Opening that transcript", &times, "≤ 300 ms");
    kilobytes("What that loads", bytes, "≤ 80 kB");
}

async fn board(belay: &Belay, browser: &Browser) {
    for number in 0..TASKS {
        let task = CreateTask { title: format!("Task number {number}"), ..Default::default() };
        belay.api().tasks().create(task).await.unwrap();
    }
    browser.resize(Size::Desktop).await;
    browser.open("/settings").await;
    browser.find("nav").await;
    let shown = browser.run(OPEN, &["nav a[href='/']".into(), ".card".into()]).await;
    report::figure("Opening a board of 2,000 tasks", format_args!("{:.0} ms", shown.as_f64().unwrap()), "");
    let mut frames = Samples::default();
    frames.extend(browser.run(SCROLL, &[]).await.as_array().unwrap().iter().map(milliseconds));
    report::figure(
        "A frame while it scrolls, p95",
        format_args!("{:.1} ms", frames.percentile(95)),
        "≤ 17 ms",
    );
}
