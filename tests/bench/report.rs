//! Prints the figures as a Markdown table.

use std::{fmt::Display, time::Duration};

#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn push(&mut self, sample: Duration) {
        self.0.push(sample);
    }

    /// In milliseconds, by nearest rank.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
    }
}

impl Extend<Duration> for Samples {
    fn extend<T: IntoIterator<Item = Duration>>(&mut self, samples: T) {
        self.0.extend(samples);
    }
}

pub fn header() {
    println!("| Measure | Claude Code alone | Belay | Added | Goal |\n|---|---|---|---|---|");
}

pub fn beside(measure: &str, percent: usize, alone: &Samples, belay: &Samples, goal: &str) {
    let (alone, belay) = (alone.percentile(percent), belay.percentile(percent));
    println!("| {measure}, p{percent} | {alone:.2} ms | {belay:.2} ms | {:.2} ms | {goal} |", belay - alone);
}

pub fn median(measure: &str, samples: &Samples, goal: &str) {
    figure(&format!("{measure}, p50"), format_args!("{:.2} ms", samples.percentile(50)), goal);
}

pub fn kilobytes(measure: &str, bytes: f64, goal: &str) {
    figure(measure, format_args!("{:.1} kB", bytes / 1000.0), goal);
}

pub fn figure(measure: &str, value: impl Display, goal: &str) {
    println!("| {measure} | | {value} | | {goal} |");
}
