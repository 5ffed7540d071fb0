//! A live model behind the controller, and its recording.
