//! The search for kill points and races.
