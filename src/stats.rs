//! Rates, their intervals, and comparing them.
