//! What a model's tokens cost, for the agent programs that report only how many they used.

/// The tokens of one request. No token is counted under two kinds, and `output` includes reasoning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
    /// All that the model read.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// US dollars for a million tokens of each kind.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
    pub long_prompt: Option<Surcharge>,
}

/// Factors for the whole of a request whose prompt has more than `above` tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Surcharge {
    pub above: u64,
    pub prompt: f64,
    pub output: f64,
}

const OPENAI: Option<Surcharge> = Some(Surcharge { above: 272_000, prompt: 2.0, output: 1.5 });
const GOOGLE: Option<Surcharge> = Some(Surcharge { above: 200_000, prompt: 2.0, output: 1.5 });
const HAIKU: Option<Surcharge> = Some(Surcharge { above: 100_000, prompt: 5.0, output: 5.0 });

impl Price {
    /// The maker's list price in January 2027. A router's prefix (`openai/`) and a snapshot's date are ignored.
    pub fn listed(model: &str) -> Option<Self> {
        let model = model.rsplit('/').next()?.to_ascii_lowercase();
        let ([input, cache_read, cache_write, output], long_prompt) = match undated(&model) {
            "gpt-6.3-astra" | "gpt-6.2-astra" => ([8.0, 0.4, 10.0, 40.0], OPENAI),
            "gpt-6.2-sol" | "gpt-6.1-sol" => ([2.0, 0.1, 2.5, 10.0], OPENAI),
            "gpt-6.1-terra" => ([1.0, 0.05, 1.25, 5.0], OPENAI),
            "gpt-6-astra" => ([10.0, 1.0, 12.5, 50.0], OPENAI),
            "gpt-6-sol" => ([2.0, 0.2, 2.5, 10.0], OPENAI),
            "gpt-6-luna" => ([0.1, 0.01, 0.125, 0.5], OPENAI),
            "gpt-5.6" | "gpt-5.6-sol" => ([4.0, 0.4, 5.0, 20.0], OPENAI),
            "gpt-5.6-terra" => ([2.0, 0.2, 2.5, 12.0], OPENAI),
            "gpt-5.6-luna" => ([0.2, 0.02, 0.25, 1.2], OPENAI),
            "gpt-5.5" => ([5.0, 0.5, 5.0, 30.0], OPENAI),
            "gpt-5.4" => ([2.5, 0.25, 2.5, 15.0], OPENAI),
            "gpt-5.4-mini" => ([0.75, 0.075, 0.75, 4.5], None),
            "gpt-5.4-nano" => ([0.2, 0.02, 0.2, 1.25], None),
            "gpt-5.3-codex" | "gpt-5.3-codex-spark" | "gpt-5.2" => ([1.75, 0.175, 1.75, 14.0], None),
            "gpt-5.1" | "gpt-5" => ([1.25, 0.125, 1.25, 10.0], None),
            "gpt-5-mini" => ([0.25, 0.025, 0.25, 2.0], None),
            "gpt-5-nano" => ([0.05, 0.005, 0.05, 0.4], None),
            "gpt-4.1" | "o3" => ([2.0, 0.5, 2.0, 8.0], None),
            "gpt-4.1-mini" => ([0.4, 0.1, 0.4, 1.6], None),
            "gpt-4o" => ([2.5, 1.25, 2.5, 10.0], None),
            "gpt-4o-mini" => ([0.15, 0.075, 0.15, 0.6], None),

            "claude-fable-5-1" => ([10.0, 0.25, 12.5, 50.0], None),
            "claude-fable-5" => ([10.0, 1.0, 12.5, 50.0], None),
            "claude-opus-5-6" | "claude-opus-5-5" => ([4.0, 0.2, 5.0, 20.0], None),
            "claude-opus-5" | "claude-opus-4-8" | "claude-opus-4-7" | "claude-opus-4-6"
            | "claude-opus-4-5" => ([5.0, 0.5, 6.25, 25.0], None),
            "claude-sonnet-5-6" | "claude-sonnet-5-5" => ([2.0, 0.1, 2.5, 10.0], None),
            "claude-sonnet-5" => ([2.0, 0.2, 2.5, 10.0], None),
            "claude-sonnet-4-6" | "claude-sonnet-4-5" => ([3.0, 0.3, 3.75, 15.0], None),
            "claude-haiku-5-5" => ([0.1, 0.01, 0.125, 0.5], HAIKU),
            "claude-haiku-4-5" => ([1.0, 0.1, 1.25, 5.0], None),

            "gemini-4-argon" => ([2.0, 0.1, 2.0, 10.0], None),
            "gemini-3.8-flash" | "gemini-3.7-flash" | "gemini-3.6-flash" => ([0.75, 0.075, 0.75, 3.75], None),
            "gemini-3.1-pro-preview" => ([2.0, 0.2, 2.0, 12.0], GOOGLE),
            "gemini-2.5-pro" => ([1.25, 0.125, 1.25, 10.0], GOOGLE),
            "gemini-2.5-flash" => ([0.3, 0.03, 0.3, 2.5], None),
            _ => return None,
        };
        Some(Self { input, cache_read, cache_write, output, long_prompt })
    }

    /// In US dollars.
    pub fn of(&self, request: Tokens) -> f64 {
        let surcharge = self.long_prompt.filter(|surcharge| request.prompt() > surcharge.above);
        let prompt = request.input as f64 * self.input
            + request.cache_read as f64 * self.cache_read
            + request.cache_write as f64 * self.cache_write;
        let output = request.output as f64 * self.output;
        surcharge.map_or(prompt + output, |factors| prompt * factors.prompt + output * factors.output) / 1e6
    }
}

impl crate::TurnEnd {
    /// Adds one request to the turn's figures. With no price it adds no cost.
    pub fn count(&mut self, request: Tokens, price: Option<Price>) {
        self.input_tokens = self.input_tokens.saturating_add(request.prompt());
        self.output_tokens = self.output_tokens.saturating_add(request.output);
        self.cost_usd += price.map_or(0.0, |price| price.of(request));
    }
}

/// Drops a final `-2025-08-07` or `-20250929`.
fn undated(model: &str) -> &str {
    let is_date = |rest: &str| rest.len() >= 6 && rest.chars().all(|c| c.is_ascii_digit() || c == '-');
    model.split_once("-20").filter(|(_, rest)| is_date(rest)).map_or(model, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_known_by_any_of_its_names_and_never_by_a_neighbours() {
        for name in ["openai/gpt-5", "GPT-5", "gpt-5-2025-08-07"] {
            assert_eq!(Price::listed(name).map(|price| price.output), Some(10.0), "{name}");
        }
        assert!(Price::listed("claude-sonnet-4-5-20250929").is_some());
        for name in ["", "gpt-5-pro", "gpt-5.9", "gpt-5-20b"] {
            assert_eq!(Price::listed(name), None, "{name}");
        }
    }

    #[test]
    fn cached_tokens_cost_less_and_a_long_prompt_more() {
        let cost = |input, cache_read| {
            Price::listed("gpt-5.5").unwrap().of(Tokens { input, cache_read, cache_write: 0, output: 10_000 })
        };
        assert_eq!([cost(200_000, 0), cost(0, 200_000), cost(100_000, 200_000)], [1.3, 0.4, 1.65]);
    }
}
