use crate::Node;

impl Node {
    /// Whether it has a speech model.
    pub fn hears(&self) -> bool {
        self.inventory.as_ref().is_some_and(|inventory| !inventory.voice_model.is_empty())
    }
}
